import NodeCache from 'node-cache';
import { evict } from '../kube/eviction.js';
import type { Pod } from '../topology/pod.js';
import type { BackoffContext } from './context.js';
import { RateLimiter } from './rate-limiter.js';
import type { TrackedPod } from './tracker.js';

const RETRY_MS = 10_000;
const OWNER_MEMORY_SECONDS = 3600;
const KUBELET_DELAY = "Until then the kubelet's own delay applies";

/** Evicts the pods that cannot be restarted in place and ask for it, through the eviction API and so the budgets. */
export class Evictor {
  private readonly limiter = new RateLimiter();
  /** Each with the version of the pod that was found blocked. */
  private readonly candidates = new Map<TrackedPod, Pod>();
  private readonly refusedAt = new WeakMap<TrackedPod, number>();
  /** When each owner last had a turn. A replacement is a new pod, so turns go by owner. */
  private readonly turns = new NodeCache({ stdTTL: OWNER_MEMORY_SECONDS, useClones: false });

  constructor(private readonly context: BackoffContext) {}

  /** Takes a pod whose restart is due and blocked. Gives a sentence on what becomes of it. */
  consider(tracked: TrackedPod): string {
    const { tracker, settings } = this.context;
    if (tracker.curveOf(tracked).fallback !== 'Evict') return KUBELET_DELAY;
    if (!tracked.pod.owner) return `${KUBELET_DELAY}: the pod has no controller to replace it, so it is not evicted`;
    if (settings().evictionsPerMinute === 0) return `${KUBELET_DELAY}: the chart's backoff.evictionsPerMinute is 0`;
    this.candidates.set(tracked, tracked.pod);
    return 'The pod will be evicted instead';
  }

  async run(): Promise<void> {
    const { clock, topology, settings } = this.context;
    const now = clock.now();
    let first: { tracked: TrackedPod; turnAt: number } | undefined;
    for (const [tracked, pod] of this.candidates) {
      // A pod that has changed is offered again if it is still blocked.
      if (topology.pods.get(pod.namespace, pod.name) !== pod || this.context.tracker.isOrphaned(tracked))
        this.candidates.delete(tracked);
      else if (now >= (this.refusedAt.get(tracked) ?? -Infinity) + RETRY_MS) {
        const turnAt = this.turns.get<number>(`owner:${pod.owner?.uid}`) ?? -Infinity;
        if (!first || turnAt < first.turnAt) first = { tracked, turnAt };
      }
    }
    if (first && now >= this.limiter.nextAt(settings().evictionsPerMinute)) await this.evict(first.tracked);
  }

  standBy(): void {
    this.candidates.clear();
  }

  close(): void {
    this.turns.close();
  }

  private async evict(tracked: TrackedPod): Promise<void> {
    const { client, clock, reporter } = this.context;
    const { pod } = tracked;
    const { uid, resourceVersion } = pod;
    this.candidates.delete(tracked);
    this.turns.set(`owner:${pod.owner?.uid}`, clock.now());
    const answer = await evict(client, pod, { preconditions: { uid, resourceVersion } });
    // An eviction with no answer may have been made.
    if (answer.result === 'evicted' || answer.result === 'unanswered') this.limiter.spend(clock.now());
    if (answer.result === 'evicted') reporter.evicted(pod);
    if (!('message' in answer)) return;
    this.refusedAt.set(tracked, clock.now());
    if (answer.result === 'unanswered') throw new Error(answer.message);
    reporter.evictionRefused(pod, answer.message);
  }
}
