import type { ChangeListener } from '../kube/collection.js';
import type { Identity } from '../kube/identity.js';
import type { Wakeup } from '../runtime/wakeup.js';

/** Background work. The manager runs it, never twice at once and never from a stale view, and retries it. */
export interface Controller {
  /** Names the work in the log and in metrics. */
  task: string;
  runsOn: 'leader' | 'everyReplica';
  intervalMs: number;
  /** A longer wait, while only the wakeup could bring work. */
  idleMs?: () => number;
  wakeup?: Wakeup;
  run(): unknown;
  /** Whether there is anything to do. A pass with nothing to do is not counted as a run. */
  isDue?(): boolean;
  /** Called in place of `run` while it may not run, so that it can drop what it was timing. */
  standBy?(): void;
}

export function onLeader(task: string, intervalMs: number, run: () => unknown, isDue?: () => boolean): Controller {
  return { task, runsOn: 'leader', intervalMs, run, isDue };
}

export const onEveryReplica: typeof onLeader = (...work) => ({ ...onLeader(...work), runsOn: 'everyReplica' });

/** One controller for each object of a collection, so that a slow one holds up no other. They share their metrics. */
export interface ControllerPerObject {
  objects: { all(): Iterable<Identity>; onChange(listener: ChangeListener<Identity>): void };
  /** The signal aborts when the object has gone. */
  create(object: Identity, signal: AbortSignal): Controller;
}
