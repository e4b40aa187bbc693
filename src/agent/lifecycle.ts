import { isMarked, isMeantToFinish, optsOut } from '../checkpoint/marks.js';
import { isWithin, type Contender } from './decide.js';
import { type Demand } from './demand.js';
import type { Checkpoint, State } from './format.js';
import { isLive, lineageOf, type NodePod, hasStayedUp } from './pod.js';

// A copy that is shutting down can still answer the original's probes.
const HANDOVER_MS = 20_000;
const LONGEST_CONFIRMATION_GAP_MS = 3_600_000;

/** An heir needs no mark: a pod that is made just after an outage misses the webhook. */
export function isWanted({ raw }: NodePod, markKeys: readonly string[], isHeir = false): boolean {
  const annotations = raw.metadata?.annotations ?? {};
  const asks = isMarked(annotations, markKeys) || (isHeir && !optsOut(annotations, markKeys));
  return asks && isLive(raw) && !isMeantToFinish(raw.spec);
}

export function inherits(
  { uid, raw }: NodePod,
  checkpoints: ReadonlyMap<string, Checkpoint>,
  pods: readonly NodePod[],
): boolean {
  const own = checkpoints.get(uid);
  const lineage = lineageOf(raw);
  if (own) return own.state.isInherited === true;
  // An agent that was away finds the predecessor gone and the successor proven in one look.
  const hasJustGone = (each: Checkpoint): boolean =>
    each.state.standing === 'placed' && each.state.wasReady && heirOf(each, pods)?.uid !== each.uid;
  return [...checkpoints.values()].some(
    (each) => lineage && each.lineage === lineage && (each.state.standing === 'departed' || hasJustGone(each)),
  );
}

/** The pod that should run in the copy's place: the original, or else its replacement, marked or not. */
export function heirOf({ uid, lineage }: Checkpoint, pods: readonly NodePod[]): NodePod | undefined {
  const live = pods.filter(({ raw }) => isLive(raw));
  return live.find((pod) => pod.uid === uid) ?? live.find(({ raw }) => lineage && lineageOf(raw) === lineage);
}

function isContested(entry: Contender, now: number): boolean {
  return [entry, ...entry.rivals].some(
    (each) => each.activatedAt !== undefined || isWithin(HANDOVER_MS, each.checkpoint.state.handedBackAt, now),
  );
}

/** Whether every container has started with the newest data, and stayed Ready on it. */
export function hasOutgrownFallback(entry: Contender, pods: readonly NodePod[], { now, proofMs = 0 }: Terms): boolean {
  const { uid, fallback } = entry.checkpoint;
  const pod = pods.find((each) => each.uid === uid)?.raw;
  if (!fallback || !pod || !hasStayedUp(pod, proofMs, now) || isContested(entry, now)) return false;
  const starts = pod.status?.containerStatuses?.map(({ state }) => Date.parse(state?.running?.startedAt ?? ''));
  // A status gives whole seconds.
  return starts?.every((startedAt) => startedAt + 1000 > fallback.outdatedAt) ?? false;
}

interface Terms {
  now: number;
  markKeys: readonly string[];
  maxAgeMs: number;
  /** How long a replacement must have stayed up. */
  proofMs?: number;
  demand?: Demand;
}

/**
 * A checkpoint's state, in the light of the pods that a reachable API places on the node. A pod that has been Ready, and
 * that a controller will replace, is `departed` until a successor has stayed Ready for `proofMs` with no copy about.
 * A deleted bare pod, an opted-out pod and a replaced one are `retired`.
 */
export function stateAfter(
  entry: Contender,
  pods: readonly NodePod[],
  { now, markKeys, maxAgeMs, proofMs = 0, demand }: Terms,
): State {
  const { checkpoint } = entry;
  const { state } = checkpoint;
  const heir = heirOf(checkpoint, pods);
  const isFirst =
    heir?.uid === checkpoint.uid && !entry.rivals.some((rival) => rival.checkpoint.state.standing === 'departed');
  const isProven = !!heir && hasStayedUp(heir.raw, isFirst ? 0 : proofMs, now) && !isContested(entry, now);

  if (heir?.uid !== checkpoint.uid) {
    // A rollout of the only API server deletes its pod first, and only the copy can bring the replacement about.
    const isAwaited =
      checkpoint.lineage && state.wasReady && state.standing !== 'retired' && !isProven && demand !== 'met';
    return { ...state, standing: isAwaited ? 'departed' : 'retired' };
  }
  if (!isWanted(heir, markKeys, state.isInherited)) return { ...state, standing: 'retired' };

  const gapMs = Math.min(maxAgeMs / 10, LONGEST_CONFIRMATION_GAP_MS);
  const confirmedAt = maxAgeMs > 0 && !isWithin(gapMs, state.confirmedAt, now) ? now : state.confirmedAt;
  const placed: State = { ...state, standing: 'placed', confirmedAt };
  return isProven ? { ...placed, wasReady: true, handedBackAt: undefined, failedHandBacks: 0 } : placed;
}
