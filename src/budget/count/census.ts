import { resolveShare } from '../../kube/int-or-percent.js';
import { labelValue, matches, type Labels } from '../../kube/selector.js';
import { entryOf } from '../../runtime/maps.js';
import { naturally } from '../../runtime/text.js';
import { outageOf, type Outage } from '../../topology/availability.js';
import type { Fleet, UncountedFleet, UnknownFleet } from '../../topology/fleet.js';
import { isReleased, type Pod } from '../../topology/pod.js';
import type { Topology } from '../../topology/topology.js';
import { isUnknown, unknownZone, UNLABELLED, zoneBy, type Placed, type Zone } from '../../topology/zone.js';
import type { CheckWait } from '../check.js';
import type { Copies } from '../copies.js';
import type { Budget } from '../schema.js';
import type { WindowState } from '../windows.js';
import type { Meter } from './limits.js';

// An owner may want two billion pods. So many missing ones, each a zone of its own, block evictions well enough.
export const MOST_MISSING_NAMED = 50;

export type LossCause = Outage['cause'] | 'Approved' | 'Missing' | 'Replacing' | 'CatchingUp';

/** An unavailable pod. */
export interface Loss {
  pod: string;
  cause: LossCause;
  /** On the cluster's clock. */
  since?: number;
  /** An eviction that we approved took an available pod. No tolerance covers that. */
  isByEviction?: boolean;
}

/** What a `maxUnavailable` comes to in a zone of this many pods, for budgets and rollouts alike. */
export function zoneLimit(maxUnavailable: number | string, pods: number, zone?: Zone): number {
  // The pod being judged is in the zone, even if the view has not seen it yet.
  const limit = resolveShare(maxUnavailable, Math.max(1, pods), 'up');
  // These may be in any zones. With a mistyped topologyKey, they are all the pods there are.
  return zone === UNLABELLED ? Math.min(1, limit) : limit;
}

interface ZoneCount {
  /** The pods that belong here. One that is missing has no value. */
  expected: Map<string, Pod | undefined>;
  losses: Map<string, Loss>;
}

/** A ledger's entry about one budget, or one partition of it. */
interface BudgetKey {
  budget?: string;
  partition?: string;
}

/**
 * What one budget sees in each zone. A pod is counted once in a zone, however often it is named. With a
 * `partitionKey` this holds the totals, and the rule is applied to its parts.
 */
export class Census {
  readonly unknownFleets: UnknownFleet[];
  /** Counted as they stand, so a missing pod goes unnoticed. */
  readonly uncountedFleets: UncountedFleet[] = [];
  /** Zones that the ledger holds for their `settleSeconds` or checks, each with the time of its recovery. */
  readonly settling = new Map<Zone, number | undefined>();
  /** Whether any pod is selected, counted or not. */
  selectsPods = false;
  /** With `expectedPods`: how many there are in fact. */
  podsFound?: number;
  /** Why the checks or the windows let no zone open, and where the copies are. It is the same for every partition. */
  checks: { wait?: CheckWait; window?: WindowState; copies?: Copies[] };
  /** The owners of its pods, in all partitions. */
  fleets: readonly Fleet[];
  /** Set while it is being filled. */
  meter?: Meter;
  private readonly counts = new Map<Zone, ZoneCount>();
  private disrupted?: Set<Zone>;
  private sums?: { expected: number; available: number };
  private hasUnnamed = false;
  private readonly partitions = new Map<string, Census>();
  /** Losses of pods whose labels are not known, which count in every partition. */
  private readonly sharedLosses: [Zone, Loss][] = [];

  constructor(
    readonly budget: Budget,
    private readonly topology: Topology,
    readonly partition?: string,
    whole?: Census,
  ) {
    this.checks = whole?.checks ?? {};
    this.fleets = whole?.fleets ?? [];
    this.meter = whole?.meter;
    this.hasUnnamed = whole?.hasUnnamed ?? false;
    this.unknownFleets = whole?.unknownFleets ?? [];
    for (const [zone, loss] of whole?.sharedLosses ?? []) this.charge(zone, loss);
  }

  /** The censuses that the rule applies to. */
  parts(): Census[] {
    return this.splitKey() ? [...this.partitions.values()] : [this];
  }

  partOf({ labels }: { labels: Labels }): Census {
    const key = this.splitKey();
    return key ? this.partNamed(labelValue(labels, key)) : this;
  }

  partNamed(value = ''): Census {
    if (!this.splitKey()) return this;
    return this.partitions.get(value) ?? new Census(this.budget, this.topology, value, this);
  }

  /** A census that can be charged without changing this one. `isRecovered` leaves out all that is amiss. */
  copy(isRecovered = false): Census {
    const copy = new Census(this.budget, this.topology, this.partition);
    for (const [zone, { expected, losses }] of this.counts)
      copy.counts.set(zone, { expected, losses: new Map(isRecovered ? [] : losses) });
    for (const [value, part] of this.partitions) copy.partitions.set(value, part.copy(isRecovered));
    copy.checks = isRecovered ? { copies: this.checks.copies } : this.checks;
    copy.fleets = this.fleets;
    if (isRecovered) return copy;
    copy.unknownFleets.push(...this.unknownFleets);
    copy.sharedLosses.push(...this.sharedLosses);
    copy.hasUnnamed = this.hasUnnamed;
    for (const [zone, recoveredAt] of this.settling) copy.settling.set(zone, recoveredAt);
    return copy;
  }

  /** Ends the metering, so that asking about it later cannot fail. */
  complete(): void {
    for (const census of [this, ...this.partitions.values()]) census.meter = undefined;
  }

  holdForSettling(partition: string | undefined, zone: Zone, recoveredAt: number | undefined): void {
    this.kept(this.partNamed(partition)).settling.set(zone, recoveredAt);
  }

  key(): BudgetKey & { budget: string } {
    return { budget: this.budget.name, ...(this.partition !== undefined && { partition: this.partition }) };
  }

  isSubjectOf({ budget, partition }: BudgetKey): boolean {
    return budget === this.budget.name && partition === this.partition;
  }

  selects({ labels }: { labels: Labels }): boolean {
    return matches(this.budget.spec.selector, labels);
  }

  knownZoneOf(placed: Placed | undefined): Zone | undefined {
    return placed && zoneBy(this.topology, this.budget.spec, placed);
  }

  zoneOf(placed: Placed & { name: string }, predecessor?: Placed): Zone {
    return this.knownZoneOf(placed) ?? this.knownZoneOf(predecessor) ?? unknownZone(placed.name);
  }

  /** Counts a pod that exists. Without a node it takes the zone of the pod that it replaces. */
  countPod(pod: Pod, predecessor?: Placed): void {
    const zone = this.zoneOf(pod, predecessor);
    this.meter?.add(1);
    this.countOf(zone).expected.set(pod.name, pod);
    const outage = outageOf(this.topology, pod);
    if (outage) this.addLoss(zone, { pod: pod.name, ...outage });
    // Until its release is taken back, it could leave without us.
    else if (this.budget.spec.backstop && isReleased(pod))
      this.addLoss(zone, { pod: pod.name, cause: 'Approved', isByEviction: true });
    if (this.splitKey()) this.kept(this.partOf(pod)).countPod(pod, predecessor);
  }

  /** Counts a pod that should exist. */
  countAbsent(zone: Zone, loss: Loss, labels?: Labels): void {
    for (const census of labels ? [this, this.kept(this.partOf({ labels }))] : [this]) {
      const { expected } = census.countOf(zone);
      if (!expected.has(loss.pod)) expected.set(loss.pod, undefined);
    }
    this.charge(zone, loss, labels);
  }

  /** Counts an owner's missing pods of which nothing is known. */
  countMissing(ownerName: string, count: number, labels?: Labels): void {
    for (let index = 1; index <= Math.min(count, MOST_MISSING_NAMED); index++) {
      const pod = `pod ${index} of ${ownerName}`;
      this.countAbsent(this.zoneOf({ name: pod, labels }), { pod, cause: 'Missing' }, labels);
    }
    if (count > MOST_MISSING_NAMED) this.countUnnamed(ownerName, count - MOST_MISSING_NAMED);
  }

  /** Stands for an owner's missing pods beyond those that are named. */
  countUnnamed(ownerName: string, count: number): void {
    for (const census of [this, ...this.partitions.values()]) census.hasUnnamed = true;
    const pod = `${count} more of ${ownerName}`;
    this.countAbsent(unknownZone(pod), { pod, cause: 'Missing' });
  }

  /** Adds a loss without raising the zone's expected pods, and so never raises a percentage limit. */
  charge(zone: Zone, loss: Loss, labels?: Labels): void {
    this.addLoss(zone, loss);
    if (!this.splitKey()) return;
    if (!labels) this.sharedLosses.push([zone, loss]);
    for (const part of labels ? [this.kept(this.partOf({ labels }))] : this.parts()) part.addLoss(zone, loss);
  }

  zones(): Zone[] {
    return [...this.counts.keys()].sort(naturally);
  }

  disruptedZones(): ReadonlySet<Zone> {
    if (this.disrupted) return this.disrupted;
    const zones = [...this.counts.keys()].filter((zone) => this.lossesIn(zone).size > 0);
    return (this.disrupted = new Set(this.budget.spec.toleratedUnavailable ? this.beyondTolerance(zones) : zones));
  }

  /** Over all zones. A loss counts even if its pod is not among the expected ones. */
  totals(): { expected: number; available: number } {
    if (this.sums) return this.sums;
    const totals = (this.sums = { expected: 0, available: 0 });
    for (const { expected, losses } of this.counts.values()) {
      totals.expected += expected.size;
      totals.available += Math.max(0, expected.size - losses.size);
    }
    return totals;
  }

  /** As `totals`, for the pods with these names. */
  totalsOf(isAmong: (pod: string) => boolean): { expected: number; available: number } {
    const expected = [...this.counts.values()].flatMap((count) => [...count.expected.keys()].filter(isAmong)).length;
    return { expected, available: expected - this.losses().filter(({ pod }) => isAmong(pod)).length };
  }

  expectedIn(zone: Zone): number {
    return this.counts.get(zone)?.expected.size ?? 0;
  }

  podsIn(zone: Zone): Pod[] {
    return [...(this.counts.get(zone)?.expected.values() ?? [])].filter((pod) => pod !== undefined);
  }

  healthyIn(zone: Zone): number {
    return this.podsIn(zone).filter((pod) => !this.lossesIn(zone).has(pod.name)).length;
  }

  lossesIn(zone: Zone): ReadonlyMap<string, Loss> {
    return this.counts.get(zone)?.losses ?? new Map<string, Loss>();
  }

  losses(zones: Iterable<Zone> = this.counts.keys()): Loss[] {
    return [...zones].flatMap((zone) => [...this.lossesIn(zone).values()]);
  }

  pods(): Pod[] {
    return this.zones().flatMap((zone) => this.podsIn(zone));
  }

  /** The pods that are no loss. */
  healthyPods(): Pod[] {
    return this.zones().flatMap((zone) => this.podsIn(zone).filter(({ name }) => !this.lossesIn(zone).has(name)));
  }

  /** Whether an eviction has taken a pod from the zone that is not back yet. */
  isBeingDrained(zone: Zone): boolean {
    for (const { isByEviction } of this.lossesIn(zone).values()) if (isByEviction) return true;
    return false;
  }

  limitOf(zone: Zone): number {
    return zoneLimit(this.budget.spec.maxUnavailable, this.expectedIn(zone), zone);
  }

  /** A loss of unknown zone may be in any, so such losses are tolerated only if every zone could take them all. */
  private beyondTolerance(zones: readonly Zone[]): Zone[] {
    const { toleratedUnavailable = 0 } = this.budget.spec;
    const slackIn = (zone: Zone): number =>
      resolveShare(toleratedUnavailable, this.expectedIn(zone), 'down') - this.lossesIn(zone).size;
    const known = [...this.counts.keys()].filter((zone) => !isUnknown(zone));
    const isHit = (zone: Zone): boolean => this.isBeingDrained(zone);
    const unknown = this.hasUnnamed ? Infinity : zones.filter(isUnknown).length;
    const fitsAnywhere =
      known.length > 0 && known.every((zone) => isHit(zone) || slackIn(zone) < 0 || slackIn(zone) >= unknown);
    return zones.filter((zone) => isHit(zone) || (isUnknown(zone) ? !fitsAnywhere : slackIn(zone) < 0));
  }

  private kept(part: Census): Census {
    if (part === this || this.partitions.get(part.partition ?? '') === part) return part;
    this.meter?.add(0, 1);
    this.partitions.set(part.partition ?? '', part);
    return part;
  }

  private splitKey(): string | undefined {
    return this.partition === undefined ? this.budget.spec.partitionKey : undefined;
  }

  private addLoss(zone: Zone, loss: Loss): void {
    const { expected, losses } = this.countOf(zone);
    const known = losses.get(loss.pod);
    if (!known && !expected.get(loss.pod)) this.meter?.add(1);
    if (!known) losses.set(loss.pod, loss);
    else if (loss.isByEviction)
      losses.set(loss.pod, { pod: known.pod, cause: known.cause, since: known.since, isByEviction: true });
  }

  private countOf(zone: Zone): ZoneCount {
    this.disrupted = this.sums = undefined;
    return entryOf(this.counts, zone, () => ({ expected: new Map(), losses: new Map() }));
  }
}
