import { setImmediate as nextIteration } from 'node:timers/promises';
import { pause, type Clock } from './clock.js';
import { KeyedLimit } from './concurrency.js';

// What one key may spend at a stretch, so that only lasting work is ever paced.
const BURST_MS = 250;

/** Keeps one namespace's work to a share of the event loop's time. */
export class FairShare {
  /** When each key's spending will have been paid for. */
  private readonly paidAt = new Map<string, number>();
  private readonly lines = new KeyedLimit(1);

  constructor(
    private readonly clock: Clock,
    private readonly share: number,
  ) {}

  /** How long the key must rest before it does more. */
  restMs(key: string): number {
    const owedMs = (this.paidAt.get(key) ?? -Infinity) - this.clock.now();
    if (owedMs < 0) this.paidAt.delete(key);
    return Math.max(0, owedMs - BURST_MS / this.share);
  }

  /** Lets a key's callers go on one at a time and in order, each once the work of the one before is paid for. */
  turn(key: string): Promise<void> {
    return this.lines.run(key, async () => {
      await nextIteration();
      if (this.restMs(key) > 0) await pause(this.clock, this.restMs(key));
    });
  }

  /** Charges the time that the work takes until it returns, which for a promise is its first wait. */
  spend<T>(key: string, work: () => T, untimedMs = 0): T {
    const startedAt = this.clock.now() - untimedMs;
    try {
      return work();
    } finally {
      this.charge(key, startedAt);
    }
  }

  charge(key: string, since: number): void {
    const from = Math.max(this.paidAt.get(key) ?? since, since);
    this.paidAt.set(key, from + (this.clock.now() - since) / this.share);
  }
}
