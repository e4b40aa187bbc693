import { pause, type Clock } from './clock.js';

/** Lets a change cut a loop's wait short. A ring while the loop is at work ends its next wait at once. */
export class Wakeup {
  private bell = new AbortController();

  ring(): void {
    this.bell.abort('rung');
  }

  async wait(clock: Clock, milliseconds: number, signal: AbortSignal): Promise<void> {
    await pause(clock, milliseconds, signal, this.bell.signal);
    if (this.bell.signal.aborted) this.bell = new AbortController();
  }
}
