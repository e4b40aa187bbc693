import type { Logger } from 'pino';
import { pause, type Clock } from './clock.js';
import { messageOf } from './errors.js';
import type { Wakeup } from './wakeup.js';

export interface Repetition {
  /** Names the work in the log. */
  task: string;
  intervalMs: number;
  /** A longer wait, for a loop that has nothing to do until it is woken. */
  idleMs?: () => number;
  wakeup?: Wakeup;
  signal: AbortSignal;
  log: Logger;
  clock: Clock;
}

/** Wraps a step, to count and time its runs. */
export type Instrument = (step: () => unknown) => () => unknown;

const LONGEST_RETRY_MS = 2000;

/** Runs the step until the signal aborts, never two at once. A failed step is logged and tried again more slowly. */
export async function repeat(
  { task, intervalMs, idleMs, wakeup, signal, log, clock }: Repetition,
  step: () => unknown,
): Promise<void> {
  let waitMs = intervalMs;
  let lastError: string | undefined;
  while (!signal.aborted) {
    try {
      await step();
      waitMs = Math.max(intervalMs, idleMs?.() ?? 0);
      lastError = undefined;
    } catch (error) {
      const message = messageOf(error);
      if (!signal.aborted && message !== lastError) log.warn({ task, error: message }, 'task failed; retrying');
      lastError = message;
      waitMs = Math.max(intervalMs, Math.min(waitMs * 2, LONGEST_RETRY_MS));
    }
    await (wakeup ? wakeup.wait(clock, waitMs, signal) : pause(clock, waitMs, signal));
  }
}
