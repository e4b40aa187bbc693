import type { Collection } from '../kube/collection.js';
import type { Clock } from '../runtime/clock.js';
import { entryOf } from '../runtime/maps.js';
import { PodDetail } from '../topology/pod-detail.js';
import { isLeaving, type Pod } from '../topology/pod.js';
import type { Topology } from '../topology/topology.js';
import { Allowance } from './allowance.js';
import { DEFAULT_CURVE, type Curve } from './curve.js';
import { annotatedPod, type AnnotatedPod, type ExitedContainer, type PodExits } from './exits.js';
import type { Policy } from './schema.js';
import { EFFECT_WITHIN_MS, type Loop } from './step.js';
import { tallyOf } from './tally.js';

/** An annotated pod in which a container has exited. Times are on our monotonic clock. */
export interface TrackedPod {
  pod: Pod;
  policy: string | undefined;
  exits: PodExits;
  loops: Map<string, Loop>;
  /** Its last early restart, which decides its place in the node's queue. */
  servedAt: number;
  /** Set by a write, since our copy of the pod is then out of date. News of the pod lifts it. */
  heldUntil: number;
  /** The obstacles that an Event has told of. */
  told?: Set<string>;
}

export interface NodeQueue {
  name: string;
  allowance: Allowance;
  /** The pods with a waiting container. */
  waiting: Set<TrackedPod>;
  /** Nothing can be due before this. */
  visitAt: number;
}

/** The pods whose annotations name one policy. */
export interface Members {
  count: number;
  blocked: Set<TrackedPod>;
}

export interface TrackerOptions {
  topology: Topology;
  policies: Collection<Policy>;
  clock: Clock;
  isLeader: () => boolean;
  onWaiting: () => void;
  onEarlyRestart: (pod: Pod, savedMs: number) => void;
}

// finishedAt is cut down to a whole second.
const ROUNDING_MS = 1000;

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
      if (next) this.list(next, previous !== undefined);
      else if (previous) this.pods.delete(previous.uid);
    });
    topology.nodes.onChange((previous, next) => {
      if (previous && !next && this.queues.get(previous.name)?.waiting.size === 0) this.queues.delete(previous.name);
    });
  }

  /** A value that is missing or bad comes from the policy that the pod names, or else is the default. */
  curveOf({ pod, policy = '', exits }: TrackedPod): Curve {
    return { ...DEFAULT_CURVE, ...this.options.policies.get(pod.namespace, policy)?.spec, ...exits.values };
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
    if (members && --members.count === 0) this.members.delete(`${pod.namespace}/${detail.policy}`);
    const tracked = this.pods.get(pod.uid);
    if (!tracked) return;
    members?.blocked.delete(tracked);
    this.queues.get(pod.node ?? '')?.waiting.delete(tracked);
  }

  private list(pod: Pod, wasKnown: boolean): void {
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
    tracked.loops = new Map(exits.containers.map((each) => [each.name, this.follow(tracked, each, queue, wasKnown)]));
    this.noteObstacles(tracked);
    if (!exits.containers.some(({ isWaiting }) => isWaiting)) return;
    queue.waiting.add(tracked);
    queue.visitAt = -Infinity;
    this.options.onWaiting();
  }

  private queueOf(name: string): NodeQueue {
    return entryOf(this.queues, name, () => ({ name, allowance: new Allowance(), waiting: new Set(), visitAt: 0 }));
  }

  private follow(tracked: TrackedPod, container: ExitedContainer, queue: NodeQueue, wasKnown: boolean): Loop {
    const now = this.options.clock.now();
    const known = tracked.loops.get(container.name);
    const { lastExit, note, restartCount } = container;
    if (known?.resized && restartCount > known.tally.run) {
      const { at, savedMs } = known.resized;
      // Without its note, the resize lost a race with the kubelet's own restart.
      if (note?.run === known.tally.run && now - at < EFFECT_WITHIN_MS) {
        known.blocked = undefined;
        if (savedMs !== undefined) this.options.onEarlyRestart(tracked.pod, savedMs);
      }
      known.resized = undefined;
    }
    if (note && note.run !== known?.container.note?.run && !(wasKnown && this.options.isLeader())) {
      // Another process's restart, which counts against the node's limit should we take over.
      const at = wasKnown ? now : now - Math.max(0, Date.now() - note.writtenAt - ROUNDING_MS);
      queue.allowance.spend(at);
      tracked.servedAt = Math.max(tracked.servedAt, at);
    }

    const tally = tallyOf(known?.tally, container, tracked.exits.startedAt, this.curveOf(tracked).resetSeconds * 1000);
    // The node's clock may differ from ours, so it is trusted only for an exit that we did not see happen.
    const ageMs = wasKnown || !lastExit.finishedAt ? 0 : Math.max(0, Date.now() - lastExit.finishedAt - ROUNDING_MS);
    const loop: Loop =
      known?.tally.run === tally.run
        ? Object.assign(known, { container, tally })
        : { container, tally, seenAt: now, exitedAt: now - ageMs, blocked: known?.blocked };
    if (note?.run === restartCount && container.isWaiting) loop.resized ??= { at: now };
    return loop;
  }
}
