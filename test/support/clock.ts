import { setImmediate as nextTurn } from 'node:timers/promises';

export const EPOCH = Date.parse('2030-01-01T00:00:00Z');

/** Time that passes only when a test says so. */
export class ManualClock {
  private elapsed = 0;
  private readonly timers = new Set<{ at: number; action: () => void }>();

  /** Waits of up to `instantMs` take no time, and end unaided. */
  constructor(private readonly instantMs = -Infinity) {}

  now() {
    return this.elapsed;
  }

  wallTime() {
    return EPOCH + this.elapsed;
  }

  after(milliseconds: number, action: () => void) {
    const timer = { at: this.elapsed + Math.max(0, milliseconds), action };
    this.timers.add(timer);
    if (milliseconds <= this.instantMs) queueMicrotask(() => this.timers.delete(timer) && action());
    return () => void this.timers.delete(timer);
  }

  /** Fires the timers that fall due, in order, and lets the work of each finish before the next. */
  async advance(milliseconds: number) {
    const end = this.elapsed + milliseconds;
    for (;;) {
      await nextTurn();
      const [next] = [...this.timers].filter(({ at }) => at <= end).sort((left, right) => left.at - right.at);
      this.elapsed = next?.at ?? end;
      if (!next) return;
      this.timers.delete(next);
      next.action();
    }
  }
}
