import { resolveShare } from '../../kube/int-or-percent.js';
import { labelValue, matches, type Labels } from '../../kube/selector.js';
import { entryOf } from '../../runtime/maps.js';
import { naturally } from '../../runtime/text.js';
import type { UncountedFleet, UnknownFleet } from '../../topology/fleet.js';
import { isTerminating, type Pod } from '../../topology/pod.js';
import type { Topology } from '../../topology/topology.js';
import { unknownZone, zoneOf, type Placed, type Zone } from '../../topology/zone.js';
import type { Budget } from '../schema.js';

// An owner may want two billion pods. So many missing ones, each a zone of its own, block evictions well enough.
export const MOST_MISSING_NAMED = 50;

export type LossCause = 'NotReady' | 'Unscheduled' | 'Terminating' | 'NodeLost' | 'Approved' | 'Missing' | 'Replacing';

/** An unavailable pod. */
export interface Loss {
  pod: string;
  cause: LossCause;
  /** On the cluster's clock. */
  since?: number;
}

interface ZoneCount {
  /** The pods that belong here. One that is missing has no value. */
  expected: Map<string, Pod | undefined>;
  losses: Map<string, Loss>;
}

/** A ledger's entry about one budget, or one partition of it. */
interface BudgetKey {
  budget: string;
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
  /** Zones that the ledger holds until their `settleSeconds` have passed, each with the time of its recovery. */
  readonly settling = new Map<Zone, number | undefined>();
  private readonly counts = new Map<Zone, ZoneCount>();
  private readonly disrupted = new Set<Zone>();
  private readonly partitions = new Map<string, Census>();
  /** Losses of pods whose labels are not known, which count in every partition. */
  private readonly sharedLosses: [Zone, Loss][] = [];

  constructor(
    readonly budget: Budget,
    private readonly topology: Topology,
    readonly partition?: string,
    whole?: Census,
  ) {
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
    return entryOf(this.partitions, value, () => new Census(this.budget, this.topology, value, this));
  }

  key(): BudgetKey {
    return { budget: this.budget.name, ...(this.partition !== undefined && { partition: this.partition }) };
  }

  isSubjectOf({ budget, partition }: BudgetKey): boolean {
    return budget === this.budget.name && partition === this.partition;
  }

  selects({ labels }: { labels: Labels }): boolean {
    return matches(this.budget.spec.selector, labels);
  }

  knownZoneOf(placed: Placed | undefined): Zone | undefined {
    return placed && zoneOf(this.topology, this.budget.spec.topologyKey, placed);
  }

  zoneOf(placed: Placed & { name: string }, predecessor?: Placed): Zone {
    return this.knownZoneOf(placed) ?? this.knownZoneOf(predecessor) ?? unknownZone(placed.name);
  }

  /** Counts a pod that exists. Without a node it takes the zone of the pod that it replaces. */
  countPod(pod: Pod, predecessor?: Placed): void {
    const zone = this.zoneOf(pod, predecessor);
    this.countOf(zone).expected.set(pod.name, pod);
    const loss = this.lossOf(pod);
    if (loss) this.addLoss(zone, loss);
    if (this.splitKey()) this.partOf(pod).countPod(pod, predecessor);
  }

  /** Counts a pod that should exist. */
  countAbsent(zone: Zone, loss: Loss, labels?: Labels): void {
    for (const census of labels ? [this, this.partOf({ labels })] : [this]) {
      const { expected } = census.countOf(zone);
      if (!expected.has(loss.pod)) expected.set(loss.pod, undefined);
    }
    this.charge(zone, loss, labels);
  }

  /** Stands for an owner's missing pods beyond those that are named. */
  countUnnamed(ownerName: string, count: number): void {
    const pod = `${count} more of ${ownerName}`;
    this.countAbsent(unknownZone(pod), { pod, cause: 'Missing' });
  }

  /** Adds a loss without raising the zone's expected pods, and so never raises a percentage limit. */
  charge(zone: Zone, loss: Loss, labels?: Labels): void {
    this.addLoss(zone, loss);
    if (!this.splitKey()) return;
    if (!labels) this.sharedLosses.push([zone, loss]);
    for (const part of labels ? [this.partOf({ labels })] : this.parts()) part.addLoss(zone, loss);
  }

  zones(): Zone[] {
    return [...this.counts.keys()].sort(naturally);
  }

  disruptedZones(): ReadonlySet<Zone> {
    return this.disrupted;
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

  limitOf(zone: Zone): number {
    // The pod being judged is in the zone, even if the view has not seen it yet.
    return resolveShare(this.budget.spec.maxUnavailable, Math.max(1, this.expectedIn(zone)), 'up');
  }

  private splitKey(): string | undefined {
    return this.partition === undefined ? this.budget.spec.partitionKey : undefined;
  }

  private addLoss(zone: Zone, loss: Loss): void {
    const { losses } = this.countOf(zone);
    if (!losses.has(loss.pod)) losses.set(loss.pod, loss);
    this.disrupted.add(zone);
  }

  private countOf(zone: Zone): ZoneCount {
    return entryOf(this.counts, zone, () => ({ expected: new Map(), losses: new Map() }));
  }

  private lossOf(pod: Pod): Loss | undefined {
    if (isTerminating(pod)) return { pod: pod.name, cause: 'Terminating', since: pod.terminatingSince };
    if (pod.node === undefined) return { pod: pod.name, cause: 'Unscheduled', since: pod.createdAt };
    if (!pod.ready) return { pod: pod.name, cause: 'NotReady', since: pod.readyChangedAt };
    // A pod keeps its last status for a while after its node has gone.
    const node = this.topology.nodes.named(pod.node);
    return !node || node.isDown ? { pod: pod.name, cause: 'NodeLost' } : undefined;
  }
}
