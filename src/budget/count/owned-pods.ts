import type { InterchangeableFleet } from '../../topology/fleet.js';
import { isLeaving, type Pod } from '../../topology/pod.js';
import type { Zone } from '../../topology/zone.js';
import type { OpenVacancy, OwnerMemory, Vacancy } from './vacancy.js';

export type PodsByUid = ReadonlyMap<string | undefined, Pod>;

/** An owner's pods at one moment. */
export interface OwnedPods {
  fleet: Pick<InterchangeableFleet, 'wanted' | 'replicaSets' | 'readAtOrder'>;
  /** Pods that have been Ready. Each belongs to the zone of its node. */
  everReady: Pod[];
  /** Pods that have never been Ready. Each is a replacement, an addition or a surge pod. */
  starting: Pod[];
  /** How many the owner wants beyond those that have been Ready, and the same for each of its ReplicaSets. */
  shortfall: number;
  shortfallOf: ReadonlyMap<string | undefined, number>;
  /** Wanted pods that do not exist. */
  missing: number;
  zoneOf(pod: Pod): Zone | undefined;
  isHoldingOn(vacancy: Vacancy): boolean;
}

export function ownedPodsOf(
  fleet: OwnedPods['fleet'] & { pods: readonly Pod[] },
  lookups: Pick<OwnedPods, 'zoneOf' | 'isHoldingOn'>,
  failedSpares?: ReadonlySet<string>,
): OwnedPods {
  const everReady: Pod[] = [];
  const starting: Pod[] = [];
  const shortfallOf = new Map<string | undefined, number>(fleet.replicaSets.map(({ uid, wanted }) => [uid, wanted]));
  for (const each of fleet.pods) {
    if (isLeaving(each)) continue;
    const pod = !each.ready && failedSpares?.has(each.name) ? { ...each, hasBeenReady: false } : each;
    (pod.hasBeenReady ? everReady : starting).push(pod);
    const left = shortfallOf.get(pod.owner?.uid);
    if (left && pod.hasBeenReady) shortfallOf.set(pod.owner?.uid, left - 1);
  }
  const shortfall = Math.max(0, fleet.wanted - everReady.length);
  const missing = Math.max(0, shortfall - starting.length);
  return { fleet, everReady, starting, shortfall, shortfallOf, missing, ...lookups };
}

/** Whether the pod could be this vacancy's replacement. While its ReplicaSet is short, another's pod is only a spare. */
export function mayReplace(pod: Pod, { leftAt, controllerUid }: Vacancy, { shortfallOf }: OwnedPods): boolean {
  return pod.createdAt >= leftAt && (!shortfallOf.get(controllerUid) || pod.owner?.uid === controllerUid);
}

export function isCreatedAfter(pod: Pod, vacancy: OpenVacancy): boolean {
  // The order of one that was recalled from a status says only when this process read of it.
  const order = vacancy.node === undefined ? 0 : (vacancy.order ?? 0);
  return pod.createdOrder > order && pod.createdAt >= vacancy.leftAt && !vacancy.unrelated?.has(pod.uid);
}

export function countByZone(zones: Iterable<Zone | undefined>): Map<Zone, number> {
  const counts = new Map<Zone, number>();
  for (const zone of zones) if (zone !== undefined) counts.set(zone, (counts.get(zone) ?? 0) + 1);
  return counts;
}

/**
 * An operator may own helper pods beside the members that its scale counts. Where the selected pods alone make up the
 * scale, the rest are helpers and can stand in for none. After a scale-down that could be chance.
 */
export function membershipOf(
  fleet: InterchangeableFleet,
  selected: readonly Pod[],
  evicted: number,
  before: OwnerMemory['membership'],
): NonNullable<OwnerMemory['membership']> {
  const { wanted, pods, replicaSets } = fleet;
  if (before?.isSelectedOnly !== undefined) return { ...before, wanted };
  if (replicaSets.length > 0 || selected.length === pods.length) return { wanted };
  if (before && wanted < before.wanted) return { isSelectedOnly: false, wanted };
  const everReady = selected.filter((pod) => pod.hasBeenReady && !isLeaving(pod)).length;
  return everReady + evicted >= wanted ? { isSelectedOnly: true, wanted } : { wanted };
}
