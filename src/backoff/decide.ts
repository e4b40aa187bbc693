// The rule: a waiting container is restarted once its curve's delay and the administrator's floor have both passed.
import { failureDelayMs, type Curve } from './curve.js';
import type { ExitedContainer, PodExits } from './exits.js';
import { kubeletWaitMs, type History } from './history.js';
import type { Obstacle } from './obstacle.js';
import { oneByteMore, type MemoryChange, oneByteLess } from './resize.js';

/** One container that has exited, and what we did about it. Times are on our monotonic clock. */
export interface CrashLoop {
  container: ExitedContainer;
  history: History;
  /** When we learned of its last exit. */
  seenAt: number;
  /** The same, unless it had exited before we first saw the pod. */
  exitedAt: number;
  /** The resize that answered that exit. `savedMs` is there if this process sent it. */
  resized?: { at: number; savedMs?: number };
  /** The API server would not let it step down, as at a LimitRange's minimum. */
  stepsUp?: boolean;
  /** The last obstacle met. No resize is sent before `until`. */
  blocked?: { obstacle: Obstacle; until: number };
}

export type Step =
  { kind: 'wait'; until: number } | { kind: 'resize'; change: MemoryChange } | { kind: 'blocked'; obstacle: Obstacle };

/** A resize takes effect in about a second. This leaves time for a busy node and an image pull. */
export const EFFECT_WITHIN_MS = 20_000;
// How far a container's status can trail what a busy kubelet is doing to it.
const STATUS_LAG_MS = 3000;
// Waiting longer costs nothing where the kubelet has no delay to shorten.
const FIRST_RESTART_MS = 6000;
// Beside a longer run, one second saved matters little.
const BRIEF_RUN_MS = 10_000;

function dueAt({ container, history, seenAt, exitedAt }: CrashLoop, curve: Curve, floorMs: number): number {
  const delayMs = container.lastExit.isClean ? curve.cleanExitSeconds * 1000 : failureDelayMs(curve, history.failures);
  // The kubelet's first restart has no delay, so the container is likely starting again already.
  const isKubeletsTurn = kubeletWaitMs(history) === 0 && !container.isSurelyBackingOff;
  // A resize then readies the next restart, which the kubelet makes as soon as it sees the exit and not on its next
  // pass, a second later. Each later resize does the same. That suits only a container that wants no delay at all.
  const { isClean, ranMs } = container.lastExit;
  const isRecycling = isClean && ranMs < BRIEF_RUN_MS && delayMs === 0 && floorMs === 0;
  const graceMs = isKubeletsTurn && !isRecycling ? FIRST_RESTART_MS : 0;
  return Math.max(exitedAt + delayMs, seenAt + Math.max(floorMs, graceMs));
}

function evidentObstacle(pod: PodExits): Obstacle | undefined {
  if (pod.isBestEffort) return { reason: 'BestEffort' };
  if (pod.pendingResize === undefined) return undefined;
  return { reason: pod.isResizeInfeasible ? 'ResizeInfeasible' : 'ResizePending', detail: pod.pendingResize };
}

export function nextStep(loop: CrashLoop, pod: PodExits, curve: Curve, floorMs: number, now: number): Step {
  const { container, history, resized, blocked } = loop;
  if (!container.isWaiting) return { kind: 'wait', until: Infinity };
  const until = resized ? resized.at + EFFECT_WITHIN_MS : dueAt(loop, curve, floorMs);
  if (now < until) return { kind: 'wait', until };

  const remembered = blocked && now < blocked.until ? blocked.obstacle : undefined;
  const obstacle = evidentObstacle(pod) ?? (resized ? ({ reason: 'NoEffect' } as const) : remembered);
  if (obstacle) return { kind: 'blocked', obstacle };

  const mayBeStarting = now > loop.exitedAt + kubeletWaitMs(history) - STATUS_LAG_MS;
  if (container.restartsOnResize && mayBeStarting) return { kind: 'wait', until: Infinity };
  // A kubelet that has just started knows of no back-off, and its status needs time to show the new run.
  const surelyDownAt = container.isSurelyBackingOff ? 0 : loop.seenAt + STATUS_LAG_MS;
  if (container.restartsOnResize && now < surelyDownAt) return { kind: 'wait', until: surelyDownAt };
  const change =
    (loop.stepsUp ? undefined : oneByteLess(container.memory, pod.isGuaranteed)) ?? oneByteMore(container.memory);
  if (change) return { kind: 'resize', change };
  return { kind: 'blocked', obstacle: { reason: 'ResizeRefused', detail: 'its memory is out of range' } };
}
