import { isMeantToFinish } from '../checkpoint/marks.js';
import { canRun, TRIED_MS } from './container-starts.js';
import { excludesOriginal } from './copy.js';
import type { Checkpoint, State } from './format.js';
import type { RawPod } from './pod.js';

export interface Limits {
  activateMs: number;
  /** 0 for none. */
  maxAgeMs: number;
}

export interface Entry {
  checkpoint: Checkpoint;
  /** Set while the copy is a static pod. */
  activatedAt?: number;
}

export interface Contender extends Entry {
  /** The checkpoints of the pod's predecessors and successors, which would want the same ports and files. */
  rivals: Entry[];
}

export interface Situation extends Contender {
  now: number;
  boot: string;
  /** The original or its replacement, if the API shows one. */
  heir?: RawPod;
  /** Why a replacement does not stay up, as `faultOf` gives it. */
  fault?: 'clash' | 'own' | 'none';
  /** How long each of these has been so. Undefined if it is not so now. */
  apiUpMs?: number;
  runningMs?: number;
  /** The original is down, and so is the API or every other pod of its controller. */
  strandedMs?: number;
}

export type Step = 'activate' | 'handBack' | 'expire' | 'refuseAsTooOld' | 'wait';

const SETTLE_MS = 5000;
// The kubelet rejects the original if it hears of it before the copy has gone.
const HURRIED_SETTLE_MS = 2000;
// Long enough for a copy of the scheduler or the controller manager to win its Lease and bring a replacement about.
const SCHEDULING_MS = 25_000;
const STEADY_MS = 30_000;
const FIRST_TRIAL_MS = 60_000;
// More than the kubelet's longest back-off.
const LONGEST_TRIAL_MS = 360_000;
const LONGEST_STAY_MS = 3_600_000;

/** A time in the future means that the clock was set back, and holds nothing up. */
export function isWithin(milliseconds: number, time: number | undefined, now: number): boolean {
  return time !== undefined && now - time > -1000 && now - time < milliseconds;
}

/** After a hand-back the original has some time to itself, even if the API went with the copy. A reboot ends it. */
function isOnTrial({ handedBackAt, failedHandBacks, boot }: State, situation: Situation): boolean {
  const trialMs = Math.min(FIRST_TRIAL_MS * 2 ** failedHandBacks, LONGEST_TRIAL_MS);
  return boot === situation.boot && isWithin(trialMs, handedBackAt, situation.now);
}

/** Each hand-back that failed doubles the time until the next, so a broken original costs ever less. */
function leastStayMs({ failedHandBacks }: State): number {
  return failedHandBacks === 0 ? 0 : Math.min(FIRST_TRIAL_MS * 2 ** failedHandBacks, LONGEST_STAY_MS);
}

function isTooOld({ state }: Checkpoint, now: number, { maxAgeMs }: Limits): boolean {
  return maxAgeMs > 0 && now - state.confirmedAt > maxAgeMs;
}

function whileActive(situation: Situation, activatedAt: number, limits: Limits): Step {
  const { checkpoint, now, heir, apiUpMs = 0, runningMs = 0 } = situation;
  const { state } = checkpoint;
  // Age stops a copy from starting, not from running. But the kubelet starts one that was active at power-off.
  if (isTooOld(checkpoint, now, limits) && state.boot !== situation.boot) return 'expire';
  if (runningMs >= STEADY_MS) return 'handBack';
  const isInTheWay = excludesOriginal(checkpoint.manifest);
  if (apiUpMs < (isInTheWay ? HURRIED_SETTLE_MS : SETTLE_MS)) return 'wait';
  if (state.standing === 'retired') return 'handBack';
  if (isWithin(leastStayMs(state), activatedAt, now)) return 'wait';
  // A replacement that has never stayed up must show that only the copy is in its way.
  const isReplaced = state.standing === 'departed';
  if (isReplaced && !heir) return isInTheWay && !isWithin(SCHEDULING_MS, activatedAt, now) ? 'handBack' : 'wait';
  if (!isInTheWay && (situation.fault ?? 'clash') !== 'clash') return 'wait';
  const mayGo = runningMs >= TRIED_MS || isInTheWay || (heir && canRun(heir, activatedAt, now, apiUpMs));
  return mayGo ? 'handBack' : 'wait';
}

function whileDormant(situation: Situation, limits: Limits): Step {
  const { checkpoint, rivals, now, strandedMs } = situation;
  const { state } = checkpoint;
  if (state.standing === 'retired' || strandedMs === undefined || strandedMs < limits.activateMs) return 'wait';
  if (isMeantToFinish(checkpoint.manifest.spec)) return 'wait';
  if (isTooOld(checkpoint, now, limits)) return 'refuseAsTooOld';
  if (isOnTrial(state, situation)) return 'wait';
  const mustGiveWay = rivals.some(
    (rival) =>
      rival.activatedAt !== undefined ||
      isOnTrial(rival.checkpoint.state, situation) ||
      // In a rollout, the version that is known to work comes first.
      (!state.wasReady && rival.checkpoint.state.standing === 'departed' && !isTooOld(rival.checkpoint, now, limits)),
  );
  return mustGiveWay ? 'wait' : 'activate';
}

/**
 * What to do with one checkpoint's copy. It starts once the pod has been stranded for `activateMs`, and goes once the
 * kubelet can run the original with no API. A hand-back after which the original does not come up brings it back.
 */
export function decide(situation: Situation, limits: Limits): Step {
  const { activatedAt } = situation;
  return activatedAt === undefined ? whileDormant(situation, limits) : whileActive(situation, activatedAt, limits);
}

/** Two replicas that the API places on the node together are no rivals. */
export function areRivals(one: Checkpoint, other: Checkpoint): boolean {
  const areBothPlaced = one.state.standing === 'placed' && other.state.standing === 'placed';
  return one.uid !== other.uid && one.lineage !== undefined && one.lineage === other.lineage && !areBothPlaced;
}
