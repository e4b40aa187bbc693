import { entryOf } from '../../runtime/maps.js';
import { Fleets } from '../../topology/fleet.js';
import type { OwnerReading } from '../../topology/owner-reader.js';
import type { Pod } from '../../topology/pod.js';
import type { Candidate, LiveOwner } from '../policy/approval-round.js';
import { isHarmless, type Eviction } from '../policy/decide.js';
import { overrideOf } from '../policy/override.js';
import type { Pass } from '../policy/verdict.js';
import { isBudgeted } from '../state/policies.js';
import type { BudgetState } from '../state/state.js';

/** The live reads of one round. They must start after the round has taken its version of the ledger. */
export class LiveReads {
  readonly fleets: Fleets;
  private readonly owners = new Map<string, Promise<OwnerReading>>();

  constructor(
    private readonly state: BudgetState,
    private readonly namespace: string,
  ) {
    this.fleets = new Fleets(state.topology, state.scales, namespace);
  }

  /** What a round needs to judge the eviction, or why it need not. */
  async read(eviction: Eviction): Promise<Candidate | Pass> {
    const cached = this.state.topology.pods.get(this.namespace, eviction.name);
    // The owner must be read when the pod is known to exist. For a cached pod that is now, so the round shares one read.
    const earlyOwner = cached && isBudgeted(this.state, cached) ? this.ownerOf(cached, this.owners) : undefined;
    earlyOwner?.catch(() => undefined);
    const live = await this.state.api.readPod(this.namespace, eviction.name);
    if (!live || isHarmless(live.pod, eviction)) return 'PodGone';
    if (!isBudgeted(this.state, live.pod)) return 'NotSelected';

    const isCached = cached?.uid === live.pod.uid && cached.owner?.uid === live.pod.owner?.uid;
    const liveOwner = await ((isCached ? earlyOwner : undefined) ?? this.ownerOf(live.pod, new Map()));
    const pod = { ...live.pod, hasBeenReady: live.pod.hasBeenReady || (isCached && cached.hasBeenReady) };
    return {
      eviction,
      pod,
      serverTime: live.serverTime,
      liveOwner,
      override: overrideOf(this.state, pod, this.state.clock.wallTime()),
    };
  }

  private async ownerOf(pod: Pod, shared: Map<string, Promise<OwnerReading>>): Promise<LiveOwner | undefined> {
    const fleet = this.fleets.of(pod.owner);
    if (fleet.kind === 'uncounted' || (fleet.kind === 'unknown' && typeof fleet.cause === 'object')) return undefined;
    const { owner } = fleet;
    const reading = await entryOf(shared, owner.uid, () => this.state.api.readOwner(this.namespace, owner));
    return typeof reading === 'object' ? { ...reading, uid: owner.uid } : undefined;
  }
}
