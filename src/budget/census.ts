import { resolveShare } from '../kube/int-or-percent.js';
import { matches, type Labels } from '../kube/selector.js';
import { entryOf } from '../runtime/maps.js';
import { naturally } from '../runtime/text.js';
import type { UncountedFleet, UnknownFleet } from '../topology/fleet.js';
import { isTerminating, type Pod } from '../topology/pod.js';
import type { Topology } from '../topology/topology.js';
import type { Budget } from './schema.js';
import { unknownZone, zoneOf, type Placed, type Zone } from './zone.js';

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

/** What one budget sees in each zone. A pod is counted once in a zone, however often it is named. */
export class Census {
  readonly unknownFleets: UnknownFleet[] = [];
  /** Counted as they stand, so a missing pod goes unnoticed. */
  readonly uncountedFleets: UncountedFleet[] = [];
  private readonly counts = new Map<Zone, ZoneCount>();
  private readonly disrupted = new Set<Zone>();

  constructor(
    readonly budget: Budget,
    private readonly topology: Topology,
  ) {}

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
    if (loss) this.charge(zone, loss);
  }

  /** Counts a pod that should exist. */
  countAbsent(zone: Zone, loss: Loss): void {
    const { expected } = this.countOf(zone);
    if (!expected.has(loss.pod)) expected.set(loss.pod, undefined);
    this.charge(zone, loss);
  }

  /** Adds a loss without raising the zone's expected pods, and so never raises a percentage limit. */
  charge(zone: Zone, loss: Loss): void {
    const { losses } = this.countOf(zone);
    if (!losses.has(loss.pod)) losses.set(loss.pod, loss);
    this.disrupted.add(zone);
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
