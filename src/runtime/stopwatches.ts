import type { Clock } from './clock.js';
import { entryOf } from './maps.js';

/** Times how long things have been the case, for a loop that looks at each of them on every pass. */
export class Stopwatches {
  private current = new Map<string, number>();
  private previous = new Map<string, number>();

  constructor(private readonly clock: Clock) {}

  /** Milliseconds since the key was first read. */
  read(key: string): number {
    const now = this.clock.now();
    return now - entryOf(this.current, key, () => this.previous.get(key) ?? now);
  }

  /** Ends a pass. A key that was not read in it starts from zero next time. */
  dropUnread(): void {
    this.previous = this.current;
    this.current = new Map();
  }
}
