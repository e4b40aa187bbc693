import { isAtLeast, newest } from '../../kube/identity.js';
import { isAvailable } from '../../topology/availability.js';
import type { UnknownFleet } from '../../topology/fleet.js';
import type { OwnerSize } from '../../topology/owner-reader.js';
import { isLeaving, type Pod } from '../../topology/pod.js';
import { isUnknown } from '../../topology/zone.js';
import { holdsAfterRecovery, withDisruption } from '../count/settling.js';
import { pruned, type Snapshot, type View } from '../count/snapshot.js';
import { MOST_LEDGER_BYTES, supersedes, type LedgerSpec, type Reservation } from '../ledger.js';
import { decide, failSafe, scaleDownOf, termsOf, type Case, type Eviction } from './decide.js';
import { isApproval, type Verdict } from './verdict.js';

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
  override?: string;
}

export interface Decision {
  candidate: Candidate;
  verdict: Verdict;
}

/** Decides a group of evictions in order, each counting for the next, and builds the one write that records them. */
export class ApprovalRound {
  /** With the approvals so far. A census is copied before its first charge. */
  private readonly snapshot: Snapshot;
  private readonly justApproved: Reservation[];
  private spec: LedgerSpec;
  private bytes: number;
  private hasApprovals = false;

  constructor(
    private readonly view: View,
    private readonly given: Snapshot,
    justApproved: readonly Reservation[],
    private readonly newId: () => string,
  ) {
    this.snapshot = { ...given, censuses: [...given.censuses] };
    this.justApproved = [...justApproved];
    this.spec = pruned(given);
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
    const { pod, eviction, liveOwner, unreadFleet, override } = candidate;
    const { snapshot, justApproved } = this;
    if (snapshot.excess) return failSafe(this.view, eviction, pod, 'OverLimit', snapshot.excess, override);
    const evidence: Case = {
      ...termsOf(this.view, eviction),
      snapshot,
      pod,
      liveOwner,
      unreadFleet,
      justApproved,
      override,
    };
    const verdict = decide(evidence);
    if (!isApproval(verdict)) return verdict;

    const scaleDown = scaleDownOf(evidence);
    const reservation = { ...this.reservationFor(candidate), ...(scaleDown === 'held' && { heldScaleDown: true }) };
    const kept = this.spec.reservations.filter((old) => !supersedes(reservation, old));
    const isRetry = kept.length < this.spec.reservations.length;
    const bytes = this.bytes + (isRetry ? 0 : Buffer.byteLength(JSON.stringify(reservation)) + 1);
    if (!isRetry && bytes > MOST_LEDGER_BYTES) {
      return failSafe(
        this.view,
        eviction,
        pod,
        'LedgerFull',
        `${kept.length} earlier evictions are not made good yet`,
        override,
      );
    }
    if (eviction.isDryRun) return verdict;

    this.bytes = bytes;
    this.hasApprovals = true;
    this.spec = { ...this.spec, reservations: [...kept, reservation] };
    if (!isRetry) justApproved.push(reservation);
    if (pod.node !== undefined && scaleDown !== 'underWay') this.charge(candidate, !reservation.wasUnavailable);
    return verdict;
  }

  private charge({ pod, serverTime }: Candidate, isByEviction: boolean): void {
    const { censuses } = this.snapshot;
    for (const [index, current] of censuses.entries()) {
      if (!current.selects(pod)) continue;
      const census = (censuses[index] = current === this.given.censuses[index] ? current.copy() : current);
      const zone = census.zoneOf(pod);
      census.charge(zone, { pod: pod.name, cause: 'Approved', since: serverTime, isByEviction }, pod.labels);
      const part = census.partOf(pod);
      // The zone has had its chance.
      this.spec.turns = this.spec.turns.filter((turn) => !part.isSubjectOf(turn) || turn.zone !== zone);
      if (holdsAfterRecovery(part.budget) && part.disruptedZones().has(zone))
        this.spec.recoveries = withDisruption(this.spec.recoveries, part, zone, this.newId());
    }
  }

  private reservationFor(candidate: Candidate): Reservation {
    const { pod, serverTime } = candidate;
    const censuses = this.snapshot.censuses.filter((census) => census.selects(pod));
    const zones = censuses.map((census) => [census.budget.spec.topologyKey, census.zoneOf(pod)] as const);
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
      zones: Object.fromEntries(zones.filter(([, zone]) => !isUnknown(zone))),
      owner,
      controllerUid: pod.owner?.uid === owner?.uid ? undefined : pod.owner?.uid,
    };
  }

  private ownerRecord({ pod, liveOwner }: Candidate): Reservation['owner'] {
    const fleet = this.snapshot.fleets.of(pod.owner);
    if (!fleet.owner || fleet.kind === 'unknown') return fleet.owner;
    if (fleet.kind !== 'uncounted') {
      const { generation, wanted, firstOrdinal } = liveOwner?.uid === fleet.owner.uid ? liveOwner : fleet;
      return { ...fleet.owner, generation, wanted, ...(firstOrdinal > 0 && { firstOrdinal }) };
    }
    // Such an owner is taken to want as many pods as it had before the evictions began.
    const earlier = this.spec.reservations.map(({ owner }) => (owner?.uid === pod.owner?.uid && owner?.wanted) || 0);
    return { ...fleet.owner, wanted: Math.max(1, fleet.pods.filter((peer) => !isLeaving(peer)).length, ...earlier) };
  }
}
