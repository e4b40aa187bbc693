import { isAtLeast, newest } from '../../kube/identity.js';
import { isAvailable } from '../../topology/availability.js';
import type { UnknownFleet } from '../../topology/fleet.js';
import type { OwnerSize } from '../../topology/owner-reader.js';
import { isLeaving, type Pod } from '../../topology/pod.js';
import { zoneOf } from '../../topology/zone.js';
import { coverOf, covers, keyOf } from '../count/openings.js';
import { holdsAfterRecovery, withDisruption } from '../count/settling.js';
import { pruned, type Snapshot } from '../count/snapshot.js';
import { MOST_LEDGER_BYTES, supersedes, type LedgerSpec, type Opening, type Reservation } from '../ledger.js';
import type { Ahead, JudgeView } from './ahead.js';
import { recordOfCopies } from './copies.js';
import { askOf, judges, type Eviction } from './eviction.js';
import { failSafe } from './fail-safe.js';
import { judge } from './judge.js';
import { overrideOf } from './override.js';
import { closureOf, isBudgeted, isGoverned, zoneUnder } from './policies.js';
import { scaleDownOf } from './scale-down.js';
import { verdictOf, type Judgement, type Verdict } from './verdict.js';

export interface LivePod {
  pod: Pod;
  serverTime: number;
}

export type LiveOwner = OwnerSize & { uid: string };

/** An eviction whose pod was read live after the ledger was. */
export interface Candidate extends LivePod {
  eviction: Eviction;
  liveOwner?: LiveOwner;
  unreadFleet?: UnknownFleet;
}

export interface Decision {
  candidate: Candidate;
  verdict: Verdict;
}

function isSame(one: Omit<Opening, 'pods'>, other: Omit<Opening, 'pods'>): boolean {
  return one.zone === other.zone && keyOf(one) === keyOf(other);
}

/** Decides a group of evictions in order, each counting for the next, and builds the one write that records them. */
export class ApprovalRound {
  private readonly snapshot: Snapshot;
  private spec: LedgerSpec;
  private bytes: number;
  private hasApprovals = false;

  constructor(
    private readonly view: JudgeView,
    namespace: string,
    private readonly ahead: Ahead,
    private readonly newId: () => string,
  ) {
    this.snapshot = ahead.snapshot(namespace);
    this.spec = pruned(this.snapshot);
    this.bytes = Buffer.byteLength(JSON.stringify(this.spec));
  }

  /** What must be written before any of the verdicts holds, if anything. */
  toWrite(): LedgerSpec | undefined {
    return this.hasApprovals ? this.spec : undefined;
  }

  decide(read: Candidate): Verdict {
    // The view may have seen it turn Ready since it was read.
    const cached = this.view.topology.pods.get(read.pod.namespace, read.pod.name);
    const hasRecovered =
      cached?.uid === read.pod.uid && cached.ready && !isAtLeast(read.pod.resourceVersion, cached.resourceVersion);
    const candidate = hasRecovered ? { ...read, pod: cached } : read;
    const { pod, eviction, liveOwner, unreadFleet, serverTime } = candidate;
    const { view, snapshot, ahead } = this;
    const judgement = judge(view, pod, { ahead, liveOwner, unreadFleet, canOverlap: false, ...askOf(eviction) });
    const hasBudget = isBudgeted(view, pod);
    const approval = snapshot.excess ? 'NotEnforced' : pod.ready ? 'WithinBudget' : 'PodUnhealthy';
    const verdict = verdictOf(judgement, hasBudget ? approval : 'NotSelected');
    if (judgement.obstacles.length > 0 || snapshot.excess) return verdict;
    const opened = this.openedBy(candidate, judgement, hasBudget);
    if (!hasBudget && opened.length === 0) return verdict;

    const isHeld = scaleDownOf({ view, snapshot, ahead, pod, liveOwner }) === 'held';
    const reservation = { ...this.reservationFor(candidate), ...(isHeld && { heldScaleDown: true }) };
    const kept = this.spec.reservations.filter((old) => !supersedes(reservation, old));
    const isRetry = kept.length < this.spec.reservations.length;
    const begun = opened.filter((opening) => !this.spec.openings?.includes(opening));
    const bytes = this.bytes + Buffer.byteLength(JSON.stringify(isRetry ? begun : [reservation, ...begun]));
    if (!isRetry && bytes > MOST_LEDGER_BYTES)
      return failSafe(view, eviction, 'LedgerFull', `${kept.length} earlier evictions are not made good yet`, pod);
    if (eviction.isDryRun) return verdict;

    this.bytes = bytes;
    this.hasApprovals = true;
    this.spec = { ...this.spec, reservations: [...kept, reservation] };
    for (const opening of begun)
      this.spec.openings = [...(this.spec.openings ?? []).filter((old) => !isSame(old, opening)), opening];
    ahead.add(pod, judgement, serverTime);
    for (const census of judgement.censuses) {
      const [part, zone] = [ahead.counted(census).partOf(pod), census.zoneOf(pod)];
      // The zone has had its chance.
      this.spec.turns = this.spec.turns.filter((turn) => !part.isSubjectOf(turn) || turn.zone !== zone);
      if (holdsAfterRecovery(part.budget) && part.disruptedZones().has(zone))
        this.spec.recoveries = withDisruption(this.spec.recoveries, part, zone, this.newId());
    }
    return verdict;
  }

  /** The openings that this approval begins or carries on. An override, or a pod that was down, has none. */
  private openedBy({ pod, eviction }: Candidate, judgement: Judgement, hasBudget: boolean): Opening[] {
    const { view } = this;
    if (judgement.override || overrideOf(view, pod)?.passesPolicies || !isAvailable(view.topology, pod)) return [];
    const policies = this.ahead.policies(pod.namespace).filter(({ spec }) => spec.windows?.length);
    const open = (key: Omit<Opening, 'pods'>, inZone: () => Pod[]): Opening => {
      const known = this.spec.openings?.find((each) => isSame(each, key) && covers(each, pod));
      if (known) return known;
      const closed = policies.filter((policy) => closureOf(view, policy, zoneUnder(view, policy, pod)));
      const closedPolicies = closed.length > 0 ? closed.map(({ name }) => name) : undefined;
      return { ...key, pods: coverOf([pod, ...inZone()]), closedPolicies };
    };
    if (hasBudget) {
      return judgement.censuses
        .filter(({ budget }) => judges(budget, eviction.deletedBy))
        .filter(({ budget }) => !judgement.warnings.some((warning) => warning.budget === budget))
        .map((census) => [census.partOf(pod), census.zoneOf(pod)] as const)
        .map(([part, zone]) => open({ zone, ...part.key() }, () => part.podsIn(zone)));
    }
    const { owner, pods } = this.snapshot.fleets.of(pod.owner);
    return policies
      .filter((policy) => owner && isGoverned(policy, pod))
      .map((policy) => {
        const zone = zoneUnder(view, policy, pod);
        return open({ owner: owner?.uid, zone }, () => pods.filter((peer) => zoneUnder(view, policy, peer) === zone));
      });
  }

  private reservationFor(candidate: Candidate): Reservation {
    const { pod, serverTime } = candidate;
    const censuses = this.snapshot.censuses.filter((census) => census.selects(pod));
    const keys = censuses.map(({ budget }) => budget.spec.topologyKey);
    const zones = keys.map((key) => [key, zoneOf(this.view.topology, key, pod)] as const);
    const owner = this.ownerRecord(candidate);
    // Evicting a replacement that is not Ready yet must not erase who caused the loss.
    const isAlreadyOurs = this.spec.reservations.some(
      ({ name, wasUnavailable }) => name === pod.name && !wasUnavailable,
    );
    return {
      approval: this.newId(),
      approvedAt: new Date(serverTime).toISOString(),
      requestedBy: candidate.eviction.requestedBy,
      name: pod.name,
      uid: pod.uid,
      podVersion: pod.resourceVersion,
      budgetVersion: newest(censuses.map(({ budget }) => budget.resourceVersion)),
      labels: pod.labels,
      hadBeenReady: pod.hasBeenReady,
      ...(!isAvailable(this.view.topology, pod) && !isAlreadyOurs && { wasUnavailable: true }),
      node: pod.node,
      zones: Object.fromEntries(zones.flatMap(([key, zone]) => (zone ? [[key, zone]] : []))),
      copies: this.bytes < MOST_LEDGER_BYTES / 2 ? recordOfCopies(censuses, pod) : undefined,
      owner,
      controllerUid: pod.owner?.uid === owner?.uid ? undefined : pod.owner?.uid,
    };
  }

  private ownerRecord({ pod, liveOwner }: Candidate): Reservation['owner'] {
    const fleet = this.snapshot.fleets.of(pod.owner);
    if (!fleet.owner || fleet.kind === 'unknown') return fleet.owner;
    if (fleet.kind !== 'uncounted') {
      const { generation, wanted, firstOrdinal } = liveOwner?.uid === fleet.owner.uid ? liveOwner : fleet;
      return { generation, wanted, ...fleet.owner, ...(firstOrdinal > 0 && { firstOrdinal }) };
    }
    // Such an owner is taken to want as many pods as it had before the evictions began.
    const earlier = this.spec.reservations.map(({ owner }) => (owner?.uid === pod.owner?.uid && owner?.wanted) || 0);
    return { ...fleet.owner, wanted: Math.max(1, fleet.pods.filter((peer) => !isLeaving(peer)).length, ...earlier) };
  }
}
