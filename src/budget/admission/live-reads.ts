import { within } from '../../runtime/clock.js';
import { entryOf } from '../../runtime/maps.js';
import { Fleets, type UnknownFleet } from '../../topology/fleet.js';
import type { OwnerReading } from '../../topology/owner-reader.js';
import type { Pod } from '../../topology/pod.js';
import type { Candidate, LivePod } from '../policy/approval-round.js';
import { isHarmless, type Eviction } from '../policy/eviction.js';
import { overrideOf } from '../policy/override.js';
import type { Pass } from '../policy/verdict.js';
import { isBudgeted } from '../policy/policies.js';
import { MOST_LISTED } from '../state/client.js';
import type { BudgetState } from '../state/state.js';

// An override is charged better with the owner's size, but must pass without it.
const OVERRIDE_PATIENCE_MS = 500;
// A pod in a list costs a fraction of a call of its own.
const LISTED_PER_READ = 6;

type OwnerRead = Pick<Candidate, 'liveOwner' | 'unreadFleet'>;

/** An earlier round read the owner while this very pod existed, which is all that the read must show. */
function keptOwner({ uid, owner }: Pod, earlier?: Candidate): Promise<OwnerRead> | undefined {
  const isSame = earlier?.liveOwner && earlier.pod.uid === uid && earlier.pod.owner?.uid === owner?.uid;
  return isSame ? Promise.resolve({ liveOwner: earlier.liveOwner }) : undefined;
}

/** The live reads of one round. They must start after the round has taken its version of the ledger. */
export class LiveReads {
  readonly fleets: Fleets;
  private owners = new Map<string, Promise<OwnerReading>>();
  private list?: Promise<Map<string, LivePod>>;
  private unread = 1;

  constructor(
    private readonly state: BudgetState,
    private readonly namespace: string,
  ) {
    this.fleets = new Fleets(state.topology, state.scales, namespace);
  }

  /** Begins the reads of this many pods. They share no answer with earlier ones, which may predate their requests. */
  begin(unread: number): void {
    [this.unread, this.owners, this.list] = [unread, new Map(), undefined];
  }

  /** What a round needs to judge the eviction, or why it need not. */
  async read(eviction: Eviction, earlier?: Candidate): Promise<Candidate | Pass> {
    const cached = this.state.topology.pods.get(this.namespace, eviction.name);
    // The owner must be read when the pod is known to exist. For a cached pod that is now, so the round shares one read.
    const earlyOwner =
      cached && isBudgeted(this.state, cached)
        ? (keptOwner(cached, earlier) ?? this.ownerOf(cached, this.owners))
        : undefined;
    earlyOwner?.catch(() => undefined);
    const live = await this.readPod(eviction.name);
    if (!live || isHarmless(live.pod, eviction)) return 'PodGone';
    if (!isBudgeted(this.state, live.pod))
      return this.state.hasRules(this.namespace, live.pod.labels) ? { eviction, ...live } : 'NotSelected';

    const isCached = cached?.uid === live.pod.uid && cached.owner?.uid === live.pod.owner?.uid;
    const ownerRead = (isCached ? earlyOwner : undefined) ?? this.ownerOf(live.pod, new Map());
    const pod = { ...live.pod, hasBeenReady: live.pod.hasBeenReady || (isCached && cached.hasBeenReady) };
    const { clock } = this.state;
    const override = overrideOf(this.state, pod);
    const unread = (): OwnerRead => ({});
    const owner = await (override ? within(clock, OVERRIDE_PATIENCE_MS, ownerRead.catch(unread), unread) : ownerRead);
    return { eviction, pod, serverTime: live.serverTime, ...owner };
  }

  private async readPod(name: string): Promise<LivePod | undefined> {
    const { api, topology } = this.state;
    const retries = { callerRetries: true };
    const most = Math.min(MOST_LISTED, (this.unread - 1) * LISTED_PER_READ);
    if (most > 0 && topology.pods.in(this.namespace).size <= most)
      this.list ??= api.listPods?.(this.namespace, retries);
    return (this.list && (await this.list).get(name)) ?? api.readPod(this.namespace, name, retries);
  }

  private async ownerOf(pod: Pod, shared: Map<string, Promise<OwnerReading>>): Promise<OwnerRead> {
    const fleet = this.fleets.of(pod.owner);
    if (fleet.kind === 'uncounted') return {};
    const { owner } = fleet;
    if (fleet.kind === 'unknown' && !(await this.isAnswering(fleet))) return { unreadFleet: fleet };
    const reading = await entryOf(shared, owner.uid, () => this.state.api.readOwner(this.namespace, owner));
    return typeof reading === 'object' ? { liveOwner: { uid: owner.uid, ...reading } } : {};
  }

  /** An owner that fails or hangs is kept off the connections that the namespace's approvals share. */
  private async isAnswering({ owner, cause }: UnknownFleet): Promise<boolean> {
    if (cause !== 'pending') return typeof cause === 'string';
    const { scales } = this.state;
    await scales.lookUpBriefly(this.namespace, [owner]);
    return scales.of(this.namespace, owner) !== 'pending';
  }
}
