import type { Collection } from '../kube/collection.js';
import type { Clock } from '../runtime/clock.js';
import { entryOf } from '../runtime/maps.js';
import { PodDetail } from '../topology/pod-detail.js';
import { isLeaving, type Pod } from '../topology/pod.js';
import type { Topology } from '../topology/topology.js';
import { DEFAULT_CURVE, type Curve } from './curve.js';
import { EFFECT_WITHIN_MS, type CrashLoop } from './decide.js';
import { annotatedPod, type AnnotatedPod, type ExitedContainer, type PodExits } from './exits.js';
import { historyOf } from './history.js';
import { withProbeKills } from './probe-kills.js';
import { RateLimiter } from './rate-limiter.js';
import type { Policy } from './schema.js';

/** An annotated pod in which a container has exited. Times are on our monotonic clock. */
export interface TrackedPod {
  pod: Pod;
  policy: string | undefined;
  exits: PodExits;
  loops: Map<string, CrashLoop>;
  /** Its last early restart, which decides its place in the node's queue. */
  servedAt: number;
  /** Set by a write, since our copy of the pod is then out of date. News of the pod lifts it. */
  heldUntil: number;
  /** Resizes in a row that failed for no lasting reason. */
  failedResizes?: number;
  /** The containers that a probe is known to have killed. */
  probeKilled?: Set<string>;
  /** The obstacles that an Event has told of. */
  told?: Set<string>;
}

export interface NodeQueue {
  name: string;
  limiter: RateLimiter;
  /** The pods with a waiting container. */
  waiting: Set<TrackedPod>;
  /** Nothing can be due before this. */
  visitAt: number;
}

/** The pods whose annotations name one policy. */
export interface Members {
  count: number;
  blocked: Set<TrackedPod>;
  /** When a node's limit last held back a restart of one of them. */
  limitedAt?: number;
}

export interface TrackerOptions {
  topology: Topology;
  policies: Collection<Policy>;
  clock: Clock;
  isLeader: () => boolean;
  onWaiting: () => void;
  onEarlyRestart: (pod: Pod, savedMs: number) => void;
}

/** The least time that has passed since a timestamp, which is cut down to a whole second. */
function ageOf(timestamp: number, clock: Clock): number {
  return Math.max(0, clock.wallTime() - timestamp - 1000);
}

/** Follows the exits of annotated pods. Every replica does, so that a new leader carries on where the last stopped. */
export class Tracker {
  readonly queues = new Map<string, NodeQueue>();
  private readonly details: PodDetail<AnnotatedPod>;
  private readonly pods = new Map<string, TrackedPod>();
  private readonly members = new Map<string, Members>();

  constructor(private readonly options: TrackerOptions) {
    const { topology } = options;
    this.details = new PodDetail(topology, annotatedPod);
    topology.pods.onChange((previous, next) => {
      if (previous) this.unlist(previous);
      if (next) this.list(next, previous);
      else if (previous) {
        this.pods.delete(previous.uid);
        this.dropQueueIfGone(previous.node ?? '');
      }
      const key = previous && `${previous.namespace}/${this.details.of(previous)?.policy}`;
      if (key && this.members.get(key)?.count === 0) this.members.delete(key);
    });
    topology.nodes.onChange((previous, next) => {
      if (previous && !next) this.dropQueueIfGone(previous.name);
    });
  }

  /** A value that is missing or bad comes from the policy that the pod names, or else is the default. */
  curveOf({ pod, policy = '', exits }: TrackedPod): Curve {
    return { ...DEFAULT_CURVE, ...this.options.policies.get(pod.namespace, policy)?.spec, ...exits.values };
  }

  /** A pod that names a policy gets early restarts only for as long as that exists. */
  isOrphaned({ pod, policy }: TrackedPod): boolean {
    return policy !== undefined && !this.options.policies.get(pod.namespace, policy);
  }

  isAnnotated(pod: Pod): boolean {
    return this.details.of(pod) !== undefined;
  }

  noteLimited({ pod, policy }: TrackedPod): void {
    const members = this.membersOf(pod.namespace, policy);
    if (members) members.limitedAt = this.options.clock.now();
  }

  /** Makes a failure of the container's last exit, and of later ones like it. */
  noteProbeKill(tracked: TrackedPod, name: string): void {
    (tracked.probeKilled ??= new Set()).add(name);
    const loop = tracked.loops.get(name);
    if (!loop?.container.lastExit.mayBeProbeKill) return;
    loop.container = withProbeKills(loop.container);
    loop.history = { ...loop.history, failures: loop.history.failures + 1 };
  }

  membersOf(namespace: string, policy: string | undefined): Members | undefined {
    return policy === undefined ? undefined : this.members.get(`${namespace}/${policy}`);
  }

  /** Call it after changing what blocks one of the pod's containers. */
  noteObstacles(tracked: TrackedPod): void {
    const blocked = this.membersOf(tracked.pod.namespace, tracked.policy)?.blocked;
    const isBlocked = [...tracked.loops.values()].some((loop) => loop.blocked);
    if (isBlocked && this.pods.get(tracked.pod.uid) === tracked) blocked?.add(tracked);
    else blocked?.delete(tracked);
  }

  private unlist(pod: Pod): void {
    const detail = this.details.of(pod);
    if (!detail || isLeaving(pod)) return;
    const members = this.membersOf(pod.namespace, detail.policy);
    if (members) members.count--;
    const tracked = this.pods.get(pod.uid);
    if (!tracked) return;
    members?.blocked.delete(tracked);
    this.queues.get(pod.node ?? '')?.waiting.delete(tracked);
  }

  private list(pod: Pod, previous: Pod | undefined): void {
    const { policy, exits } = (isLeaving(pod) ? undefined : this.details.of(pod)) ?? {};
    if (policy !== undefined) {
      entryOf(this.members, `${pod.namespace}/${policy}`, () => ({ count: 0, blocked: new Set() })).count++;
    }
    if (!exits || pod.node === undefined) {
      this.pods.delete(pod.uid);
      return;
    }
    const news = { pod, policy, exits, heldUntil: -Infinity };
    const tracked = entryOf(this.pods, pod.uid, () => ({ ...news, loops: new Map(), servedAt: -Infinity }));
    Object.assign(tracked, news);
    const queue = this.queueOf(pod.node);
    const wasWatched = previous !== undefined && this.details.of(previous) !== undefined;
    for (const container of exits.containers) this.adoptRestart(tracked, container, queue, previous === undefined);
    tracked.loops = new Map(exits.containers.map((each) => [each.name, this.follow(tracked, each, wasWatched)]));
    this.noteObstacles(tracked);
    if (!exits.containers.some(({ isWaiting }) => isWaiting)) return;
    queue.waiting.add(tracked);
    queue.visitAt = -Infinity;
    this.options.onWaiting();
  }

  private queueOf(name: string): NodeQueue {
    return entryOf(this.queues, name, () => ({ name, limiter: new RateLimiter(), waiting: new Set(), visitAt: 0 }));
  }

  /** A node's limiter outlives its pods, and goes with the node. */
  private dropQueueIfGone(name: string): void {
    if (!this.options.topology.nodes.named(name) && this.queues.get(name)?.waiting.size === 0) this.queues.delete(name);
  }

  /** Counts another process's restart against the node's limit, in case we take over. */
  private adoptRestart(tracked: TrackedPod, { name, record }: ExitedContainer, queue: NodeQueue, isNew: boolean): void {
    const isKnown = record?.run === tracked.loops.get(name)?.container.record?.run;
    if (!record || isKnown || (!isNew && this.options.isLeader())) return;
    const at = this.options.clock.now() - (isNew ? ageOf(record.writtenAt, this.options.clock) : 0);
    queue.limiter.spend(at);
    tracked.servedAt = Math.max(tracked.servedAt, at);
  }

  private confirmRestart(pod: Pod, loop: CrashLoop, { restartCount, record }: ExitedContainer): void {
    if (!loop.resized || restartCount <= loop.history.run) return;
    const { at, savedMs } = loop.resized;
    loop.resized = undefined;
    // Without its record, the resize lost a race with the kubelet's own restart.
    if (record?.run !== loop.history.run || this.options.clock.now() - at >= EFFECT_WITHIN_MS) return;
    loop.blocked = undefined;
    if (savedMs !== undefined) this.options.onEarlyRestart(pod, savedMs);
  }

  private follow(tracked: TrackedPod, seen: ExitedContainer, wasWatched: boolean): CrashLoop {
    const container = tracked.probeKilled?.has(seen.name) ? withProbeKills(seen) : seen;
    const now = this.options.clock.now();
    const known = tracked.loops.get(container.name);
    if (known) this.confirmRestart(tracked.pod, known, container);

    const resetMs = this.curveOf(tracked).resetSeconds * 1000;
    const history = historyOf(known?.history, container, tracked.exits.startedAt, resetMs);
    // The node's clock may differ from ours, so it is trusted only for an exit that we did not see happen.
    const { finishedAt } = container.lastExit;
    const exitedAt = wasWatched || !finishedAt ? now : now - ageOf(finishedAt, this.options.clock);
    const loop: CrashLoop =
      known?.history.run === history.run
        ? Object.assign(known, { container, history })
        : { container, history, seenAt: now, exitedAt, blocked: known?.blocked, stepsUp: known?.stepsUp };
    if (container.record?.run === container.restartCount && container.isWaiting) loop.resized ??= { at: now };
    return loop;
  }
}
