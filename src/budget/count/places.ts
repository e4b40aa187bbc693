// What one budget remembers of one owner's interchangeable pods, from each snapshot to the next.
import type { InterchangeableFleet } from '../../topology/fleet.js';
import { isLeaving, type Pod } from '../../topology/pod.js';
import type { Zone } from '../../topology/zone.js';
import type { Vacancy } from './vacancy.js';

export type PodsByUid = ReadonlyMap<string | undefined, Pod>;

/** The place of a pod that had served, until another has taken it up. */
export interface EmptyPlace {
  vacancy: Vacancy;
  zone: Zone;
  /** The UID of the pod that is starting in this place. */
  replacement?: string;
  /** Either this place or that of the pod with this UID is a loss, so both stay empty until that one is filled. */
  tiedTo?: string;
  /** It may have been filled before this process started, so it explains no shortfall. */
  isUnsure?: boolean;
  /** No process saw whether it was lost, replaced or scaled away, so it stays while another guess is a loss. */
  isGuess?: boolean;
  /** Where nobody saw its pod leave: the UIDs of pods that are known to replace others. */
  unrelated?: ReadonlySet<string | undefined>;
  /** A rollout emptied it, so any new pod may fill it, in any zone. */
  isRolled?: boolean;
  /** Only a smaller count of wanted pods says that it is not needed, and that count may be out of date. */
  isUnconfirmed?: boolean;
}

export interface Places {
  empty: EmptyPlace[];
  /** Pods that were already missing or starting when counting began. */
  unexplained: { pods: string[]; missing: number };
  /** The topology's `order` up to which every change is in. */
  order: number;
  /** The UIDs of pods whose places were filled of late, since their reservations may arrive later, or linger. */
  filled: string[];
  /** How many places each zone had before the rollout that is under way. */
  beforeRollout: ReadonlyMap<Zone, number>;
  /** At a first look: the UIDs of the replacements that had no node when the roster was stored. */
  unscheduled?: ReadonlySet<string | undefined>;
  /** Whether a custom owner's scale counts only the selected pods, once that is known, and what it last wanted. */
  membership?: { isSelectedOnly?: boolean; wanted: number };
}

/** An owner's pods at one moment. */
export interface Muster {
  fleet: Pick<InterchangeableFleet, 'wanted' | 'replicaSets' | 'readAtOrder'>;
  /** Pods that have been Ready. Each holds a place in its own zone. */
  served: Pod[];
  /** Pods that have never been Ready. Each is a replacement, an addition or a surge pod. */
  starting: Pod[];
  /** How many more served pods the owner wants, and each of its ReplicaSets. */
  shortfall: number;
  shortfallOf: ReadonlyMap<string | undefined, number>;
  /** Wanted pods that do not exist. */
  missing: number;
  zoneOf(pod: Pod): Zone | undefined;
  isHoldingOn(vacancy: Vacancy): boolean;
}

export function musterOf(
  fleet: Muster['fleet'] & { pods: readonly Pod[] },
  sight: Pick<Muster, 'zoneOf' | 'isHoldingOn'>,
): Muster {
  const served: Pod[] = [];
  const starting: Pod[] = [];
  const shortfallOf = new Map<string | undefined, number>(fleet.replicaSets.map(({ uid, wanted }) => [uid, wanted]));
  for (const pod of fleet.pods) {
    if (isLeaving(pod)) continue;
    (pod.hasBeenReady ? served : starting).push(pod);
    const left = shortfallOf.get(pod.owner?.uid);
    if (left && pod.hasBeenReady) shortfallOf.set(pod.owner?.uid, left - 1);
  }
  const shortfall = Math.max(0, fleet.wanted - served.length);
  return {
    ...sight,
    fleet,
    served,
    starting,
    shortfall,
    shortfallOf,
    missing: Math.max(0, shortfall - starting.length),
  };
}

/** Whether the pod could be this vacancy's replacement. While its ReplicaSet is short, another's pod is only a spare. */
export function mayReplace(pod: Pod, { leftAt, controllerUid }: Vacancy, { shortfallOf }: Muster): boolean {
  return pod.createdAt >= leftAt && (!shortfallOf.get(controllerUid) || pod.owner?.uid === controllerUid);
}

export function isCreatedAfter(pod: Pod, { vacancy, unrelated }: EmptyPlace): boolean {
  // The order of one that was recalled from a status says only when this process read of it.
  const order = vacancy.node === undefined ? 0 : (vacancy.order ?? 0);
  return pod.createdOrder > order && pod.createdAt >= vacancy.leftAt && !unrelated?.has(pod.uid);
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
  before: Places['membership'],
): NonNullable<Places['membership']> {
  const { wanted, pods, replicaSets } = fleet;
  if (before?.isSelectedOnly !== undefined) return { ...before, wanted };
  if (replicaSets.length > 0 || selected.length === pods.length) return { wanted };
  if (before && wanted < before.wanted) return { isSelectedOnly: false, wanted };
  const served = selected.filter((pod) => pod.hasBeenReady && !isLeaving(pod)).length;
  return served + evicted >= wanted ? { isSelectedOnly: true, wanted } : { wanted };
}
