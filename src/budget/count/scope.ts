// One budget's owners at one moment, worked out from the view and from what the last snapshot remembered.
import { isAtLeast } from '../../kube/identity.js';
import { groupBy } from '../../runtime/maps.js';
import { isAvailable } from '../../topology/availability.js';
import type { Fleet, Fleets } from '../../topology/fleet.js';
import { isLeaving } from '../../topology/pod.js';
import type { Topology } from '../../topology/topology.js';
import { basisOf } from '../roster.js';
import { rosterOf, type Budget } from '../schema.js';
import { Census } from './census.js';
import { storedSpares } from './first-count.js';
import { InterchangeablePods } from './interchangeable-pods.js';
import { Meter } from './limits.js';
import { fleetsOf, splitByCount } from './owners.js';
import { membershipOf, ownedPodsOf, type OwnedPods } from './owned-pods.js';
import { isByEviction, type OpenVacancy, type OwnerMemory, type Vacancy } from './vacancy.js';

/** What a budget's next snapshot needs of this one. */
export interface Memory {
  basis: string;
  /** The topology's `order` at this snapshot. */
  order: number;
  /** By the owner's UID. The pods that `expectedPods` stands for have none. */
  byOwner: ReadonlyMap<string | undefined, OwnerMemory>;
  owners: ReadonlySet<string | undefined>;
}

export interface Scope {
  census: Census;
  fleets: Set<Fleet>;
  interchangeable: Map<Fleet, InterchangeablePods>;
  /** With `expectedPods`: the selected pods whose owners give no count, taken together. */
  expected?: { pods: InterchangeablePods; counted: number };
  memory: Memory;
  meter: Meter;
}

export interface FleetVacancy {
  vacancy: Vacancy;
  fleet: Fleet;
}

const NO_HISTORY = { open: [], unexplained: { pods: [], missing: 0 }, filled: [], beforeRollout: new Map() };

export function scopeOf(
  budget: Budget,
  topology: Topology,
  all: Fleets,
  vacancies: readonly FleetVacancy[],
  remembered: Memory | undefined,
  whole: Meter,
): Scope {
  const { namespace, spec } = budget;
  const { order } = topology;
  const census = new Census(budget, topology);
  const meter = (census.meter = new Meter(whole));
  const basis = basisOf(spec);
  const before = remembered?.basis === basis ? remembered : undefined;
  const roster = rosterOf(budget);
  const stored = new Map(roster?.fleets.map((fleet) => [fleet.owner?.uid, fleet]));
  const former = vacancies.filter(({ vacancy }) => census.selects(vacancy)).map(({ fleet }) => fleet);
  const fleets = fleetsOf(budget, topology, all, former);
  census.fleets = [...fleets];
  // An owner is gone through whole, however few of its pods are selected.
  for (const { owner, pods } of fleets) meter.add(owner ? (1 + pods.length) / 20 : 0);

  const remains = ({ name, uid }: Vacancy): boolean => topology.pods.get(namespace, name)?.uid === uid;
  const hasLeft = ({ vacancy }: FleetVacancy): boolean => {
    const pod = topology.pods.get(namespace, vacancy.name);
    if (pod?.uid === vacancy.uid) return isLeaving(pod);
    return vacancy.order !== undefined || isAtLeast(topology.pods.version, vacancy.reservation?.podVersion ?? '');
  };
  const left = groupBy(
    vacancies.filter((each) => each.vacancy.hadBeenReady && hasLeft(each)),
    ({ fleet }) => fleet,
  );
  const vacatedIn = (fleet: Fleet): OpenVacancy[] =>
    left.get(fleet)?.map(({ vacancy }) => ({ ...vacancy, zone: census.zoneOf(vacancy) })) ?? [];
  const lookups: Pick<OwnedPods, 'zoneOf' | 'isHoldingOn'> = {
    zoneOf: (pod) => census.knownZoneOf(pod),
    isHoldingOn: (vacancy) =>
      isByEviction(vacancy) && remains(vacancy) && !topology.nodes.named(vacancy.node ?? '')?.isDown,
  };

  const byOwner = new Map<string | undefined, OwnerMemory>();
  const interchangeable = new Map<Fleet, InterchangeablePods>();
  for (const fleet of fleets) {
    const uid = fleet.owner?.uid;
    let last = uid === undefined ? undefined : before?.byOwner.get(uid);
    // All of a new owner's history is known.
    const isNew = before && !last && !stored.has(uid) && !before.owners.has(uid);
    if (isNew && fleet.pods.every(({ createdOrder }) => createdOrder > before.order))
      last = { ...NO_HISTORY, order: before.order };
    // An owner whose count cannot be read just now keeps its history.
    if (last && fleet.kind === 'unknown') byOwner.set(uid, last);
    if (fleet.kind !== 'interchangeable') continue;
    const entry = stored.get(uid);
    const selected = fleet.pods.filter((pod) => census.selects(pod));
    const ready = selected.filter((pod) => isAvailable(topology, pod)).length;
    const storedRoster = entry && roster && { roster: entry, podsVersion: roster.podsVersion, ready };
    const evicted = vacatedIn(fleet).filter((vacancy) => vacancy.reservation && census.selects(vacancy)).length;
    const membership = membershipOf(fleet, selected, evicted, last?.membership);
    const members = membership.isSelectedOnly ? { ...fleet, pods: selected } : fleet;
    const failedSpares = last ? last.failedSpares : entry && storedSpares(entry);
    const history = { memory: last, storedRoster, vacated: vacatedIn(fleet), order, failedSpares };
    const pods = new InterchangeablePods(ownedPodsOf(members, lookups, failedSpares), history);
    interchangeable.set(fleet, pods);
    byOwner.set(uid, { ...pods.memory, membership });
  }
  const memory = { basis, order, byOwner, owners: new Set([...fleets].map(({ owner }) => owner?.uid)) };
  if (spec.expectedPods === undefined) return { census, fleets, interchangeable, memory, meter };

  const { counted, uncounted } = splitByCount(budget, fleets);
  const wanted = Math.max(0, spec.expectedPods - counted);
  const vacated = [...fleets].flatMap((fleet) => (fleet.kind === 'uncounted' ? vacatedIn(fleet) : []));
  const pods = new InterchangeablePods(
    ownedPodsOf({ wanted, pods: uncounted, replicaSets: [], readAtOrder: Infinity }, lookups),
    { memory: before?.byOwner.get(undefined), vacated: vacated.filter((vacancy) => census.selects(vacancy)), order },
  );
  byOwner.set(undefined, pods.memory);
  return { census, fleets, interchangeable, expected: { pods, counted }, memory, meter };
}
