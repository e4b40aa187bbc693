import { KUBELET_LONGEST_MS, KUBELET_RESET_MS, kubeletDelayMs } from './curve.js';
import type { Exit, ExitedContainer } from './exits.js';

/** A container's history, up to the exit of one run. */
export interface History {
  run: number;
  /** Since the last run that was long enough to forget them. */
  failures: number;
  /** The last run after which the kubelet's back-off began afresh. */
  freshRun: number;
  finishedAt: number;
}

// For image pulls, a slow kubelet and clocks that differ.
const SLACK_MS = 60_000;

function add(history: History, exit: Exit, resetMs: number): History {
  if (exit.run <= history.run) return history;
  // Runs that we did not see are taken to have been like this one, unless they took too long to have all been short.
  const unseen = exit.run - history.run - 1;
  const unseenMs = history.finishedAt > 0 ? exit.finishedAt - exit.ranMs - history.finishedAt : 0;
  const missedLongRun = unseen > 0 && unseenMs > (unseen + 1) * (KUBELET_LONGEST_MS + SLACK_MS) + unseen * resetMs;
  const own = exit.isClean ? 0 : 1;
  const earlier = exit.ranMs >= resetMs || missedLongRun ? 0 : history.failures + unseen * own;
  const freshRun = missedLongRun ? exit.run - 1 : history.freshRun;
  return {
    run: exit.run,
    failures: earlier + own,
    freshRun: exit.ranMs >= KUBELET_RESET_MS ? exit.run : freshRun,
    finishedAt: exit.finishedAt,
  };
}

/** Brings a history up to date. With none, it starts from the container's last resize, or else from the pod's start. */
export function historyOf(
  known: History | undefined,
  { earlierExit, lastExit, record }: Pick<ExitedContainer, 'earlierExit' | 'lastExit' | 'record'>,
  podStartedAt: number,
  resetMs: number,
): History {
  // A restartCount can fall, when a node loses its containers' records.
  let history =
    known && known.run <= lastExit.run ? known : { run: -1, failures: 0, freshRun: 0, finishedAt: podStartedAt };
  if (record && record.run <= lastExit.run) {
    if (record.run > history.run)
      history = { ...history, run: record.run, failures: record.failures, finishedAt: record.writtenAt };
    history = { ...history, freshRun: Math.max(history.freshRun, record.run) };
  }
  if (earlierExit) history = add(history, earlierExit, resetMs);
  return add(history, lastExit, resetMs);
}

/** How long a stock kubelet waits after the history's last exit. */
export function kubeletWaitMs({ run, freshRun }: History): number {
  return kubeletDelayMs(run - freshRun);
}
