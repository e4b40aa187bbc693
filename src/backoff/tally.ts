import { KUBELET_LONGEST_MS, KUBELET_RESET_MS, kubeletDelayMs } from './curve.js';
import type { Exit, ExitedContainer } from './exits.js';

/** A container's history, up to the exit of one run. */
export interface Tally {
  run: number;
  /** Since the last run that was long enough to forget them. */
  failures: number;
  /** The last run after which the kubelet's back-off began afresh. */
  freshRun: number;
  finishedAt: number;
}

// For image pulls, a slow kubelet and clocks that differ.
const SLACK_MS = 60_000;

function add(tally: Tally, exit: Exit, resetMs: number): Tally {
  if (exit.run <= tally.run) return tally;
  // Runs that we did not see are taken to have been like this one, unless they took too long to have all been short.
  const unseen = exit.run - tally.run - 1;
  const unseenMs = tally.finishedAt > 0 ? exit.finishedAt - exit.ranMs - tally.finishedAt : 0;
  const missedLongRun = unseen > 0 && unseenMs > (unseen + 1) * (KUBELET_LONGEST_MS + SLACK_MS) + unseen * resetMs;
  const own = exit.isClean ? 0 : 1;
  const earlier = exit.ranMs >= resetMs || missedLongRun ? 0 : tally.failures + unseen * own;
  const freshRun = missedLongRun ? exit.run - 1 : tally.freshRun;
  return {
    run: exit.run,
    failures: earlier + own,
    freshRun: exit.ranMs >= KUBELET_RESET_MS ? exit.run : freshRun,
    finishedAt: exit.finishedAt,
  };
}

/** Brings a tally up to date. With none, it starts from the container's last resize, or else from the pod's start. */
export function tallyOf(
  known: Tally | undefined,
  { earlierExit, lastExit, note }: Pick<ExitedContainer, 'earlierExit' | 'lastExit' | 'note'>,
  podStartedAt: number,
  resetMs: number,
): Tally {
  // A restartCount can fall, when a node loses its containers' records.
  let tally =
    known && known.run <= lastExit.run ? known : { run: -1, failures: 0, freshRun: 0, finishedAt: podStartedAt };
  if (note && note.run <= lastExit.run) {
    if (note.run > tally.run) tally = { ...tally, run: note.run, failures: note.failures, finishedAt: note.writtenAt };
    tally = { ...tally, freshRun: Math.max(tally.freshRun, note.run) };
  }
  if (earlierExit) tally = add(tally, earlierExit, resetMs);
  return add(tally, lastExit, resetMs);
}

/** How long a stock kubelet waits after the tally's last exit. */
export function kubeletWaitMs({ run, freshRun }: Tally): number {
  return kubeletDelayMs(run - freshRun);
}
