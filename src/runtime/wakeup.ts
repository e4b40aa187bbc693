import type { Clock } from './clock.js';

/** Lets a change cut a loop's wait short. A ring while the loop is at work ends its next wait at once. */
export class Wakeup {
  private hasRung = false;
  private wake?: () => void;

  ring(): void {
    this.hasRung = true;
    this.wake?.();
  }

  async wait(clock: Clock, milliseconds: number, signal: AbortSignal): Promise<void> {
    if (!this.hasRung && !signal.aborted) {
      await new Promise<void>((resolve) => {
        const callOff = clock.after(milliseconds, () => wake());
        const wake = (): void => {
          callOff();
          signal.removeEventListener('abort', wake);
          resolve();
        };
        signal.addEventListener('abort', wake);
        this.wake = wake;
      });
    }
    this.hasRung = false;
  }
}
