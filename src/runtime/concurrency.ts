import { setImmediate as nextIteration } from 'node:timers/promises';
import { within, type Clock } from './clock.js';
import { entryOf } from './maps.js';

/** Works through the items a few at a time. A failure stops nothing; the first one is thrown at the end. */
export async function forEachSettled<T>(
  items: Iterable<T>,
  atOnce: number,
  work: (item: T) => Promise<unknown>,
): Promise<void> {
  const queue = [...items].values();
  const failures: unknown[] = [];
  const worker = async (): Promise<void> => {
    for (const item of queue) await work(item).catch((error: unknown) => failures.push(error));
  };
  await Promise.all(Array.from({ length: atOnce }, worker));
  if (failures.length > 0) throw failures[0];
}

/** Lets a few tasks of each key run at once, and queues the rest. */
export class KeyedLimit {
  private readonly lines = new Map<string, { running: number; waiting: (() => void)[] }>();

  constructor(private readonly atOnce: number) {}

  async run<T>(key: string, task: () => Promise<T>): Promise<T> {
    const line = entryOf(this.lines, key, () => ({ running: 0, waiting: [] }));
    if (line.running < this.atOnce) line.running++;
    else await new Promise<void>((resolve) => line.waiting.push(resolve));
    try {
      return await task();
    } finally {
      const next = line.waiting.shift();
      if (next) next();
      else if (--line.running === 0) this.lines.delete(key);
    }
  }
}

let lastIteration = Promise.resolve();

/** Waits for an iteration of the event loop that no other caller shares. With `setImmediate`, all that wait wake in one. */
export function ownIteration(): Promise<void> {
  return (lastIteration = lastIteration.then(() => nextIteration()));
}

const KEYS_AT_ONCE = 4;
const PATIENCE_MS = 200;

/** A controller's passes over namespaces. One that is slow is left to finish, and is passed over until it has. */
export class Passes {
  private readonly busy = new Set<string>();
  private readonly failures: unknown[] = [];

  constructor(private readonly clock: Clock) {}

  /** Throws the first failure since the last pass. */
  async over(keys: Iterable<string>, work: (key: string) => Promise<unknown> | undefined): Promise<void> {
    await forEachSettled(keys, KEYS_AT_ONCE, async (key) => {
      const started = this.busy.has(key) ? undefined : work(key);
      if (!started) return;
      this.busy.add(key);
      const ended = started.catch((error: unknown) => this.failures.push(error)).finally(() => this.busy.delete(key));
      await within(this.clock, PATIENCE_MS, ended, () => undefined);
    });
    if (this.failures.length > 0) throw this.failures.splice(0)[0];
  }
}
