// Fills a budget's census from the owners in its scope.
import { groupBy } from '../../runtime/maps.js';
import type { Fleet, NamedFleet } from '../../topology/fleet.js';
import { isLeaving, type Pod } from '../../topology/pod.js';
import { labelsOfMember, ordinalOf, wantsPod } from '../../topology/workload.js';
import { MOST_MISSING_NAMED, type Census } from './census.js';
import type { InterchangeablePods } from './interchangeable-pods.js';
import type { Scope } from './scope.js';
import { wasSurplus, type Evidence, type VacancyPhase } from './vacancy-phase.js';
import type { Vacancy } from './vacancy.js';

export interface Entry {
  vacancy: Vacancy;
  fleet: Fleet;
  phase: VacancyPhase;
}

function isAwaited({ phase }: Entry): boolean {
  return phase === 'open' || phase === 'doubtful';
}

function lastPlacesByName(vacancies: readonly Vacancy[]): Map<string, Vacancy> {
  return new Map(
    vacancies
      .filter(({ node, zones = {} }) => node !== undefined || Object.keys(zones).length > 0)
      .map((vacancy) => [vacancy.name, vacancy]),
  );
}

// A reservation holds its zone until the loss is made good, even if the replacement lands in another.
function countReserved(census: Census, awaited: readonly Vacancy[]): void {
  for (const vacancy of awaited) {
    if (!vacancy.reservation || vacancy.node === undefined || !census.selects(vacancy)) continue;
    census.countAbsent(
      census.zoneOf(vacancy),
      { pod: vacancy.name, cause: 'Replacing', since: vacancy.leftAt },
      vacancy.labels,
    );
  }
}

function countNamed(census: Census, fleet: NamedFleet, awaited: readonly Vacancy[], evidence: Evidence): void {
  const predecessors = lastPlacesByName(awaited);
  const end = fleet.firstOrdinal + fleet.wanted;
  let unplaced = 0;
  let ordinal = fleet.firstOrdinal;
  for (; ordinal < end && unplaced < MOST_MISSING_NAMED; ordinal++) {
    const name = `${fleet.owner.name}-${ordinal}`;
    const pod = evidence.podNamed(name);
    const predecessor = predecessors.get(name);
    if (pod) {
      if (census.selects(pod)) census.countPod(pod, predecessor);
      continue;
    }
    if (!predecessor) unplaced++;
    const labels = predecessor?.labels ?? labelsOfMember(fleet, name);
    const loss = { pod: name, cause: 'Missing', since: predecessor?.leftAt } as const;
    if (census.selects({ labels })) census.countAbsent(census.zoneOf({ name }, predecessor), loss, labels);
  }
  if (ordinal < end) {
    const beyond = fleet.pods.filter(({ name }) => ordinalOf(name) >= ordinal && ordinalOf(name) < end);
    for (const pod of beyond) if (census.selects(pod)) census.countPod(pod, predecessors.get(pod.name));
    if (end - ordinal > beyond.length) census.countUnnamed(fleet.owner.name, end - ordinal - beyond.length);
  }
  countReserved(census, awaited);
}

function countAsTheyStand(census: Census, pods: readonly Pod[], awaited: readonly Vacancy[]): void {
  const predecessors = lastPlacesByName(awaited);
  for (const pod of pods) if (census.selects(pod)) census.countPod(pod, predecessors.get(pod.name));
  countReserved(census, awaited);
}

// Such pods linger, unready, long after their work is over.
function hasRunItsCourse({ phase, owner }: Pod): boolean {
  return phase === 'Succeeded' || (phase === 'Failed' && owner?.kind === 'Job');
}

function countFleet(census: Census, fleet: Fleet, awaited: readonly Vacancy[], evidence: Evidence): void {
  switch (fleet.kind) {
    case 'named':
      return countNamed(census, fleet, awaited, evidence);
    case 'interchangeable':
      return evidence.podsOf(fleet).count(census, awaited);
    case 'uncounted': {
      const pods = fleet.pods.filter((pod) => !hasRunItsCourse(pod));
      if (pods.some((pod) => census.selects(pod))) census.uncountedFleets.push(fleet);
      return countAsTheyStand(census, pods, awaited);
    }
    case 'unknown': {
      // The pods of a deleted owner leave as in a scale-down.
      const pods = fleet.cause === 'absent' ? fleet.pods.filter((pod) => !isLeaving(pod)) : fleet.pods;
      if (fleet.cause !== 'absent' || pods.some((pod) => census.selects(pod))) census.unknownFleets.push(fleet);
      return countAsTheyStand(census, pods, awaited);
    }
  }
}

/** An approval counts in full until the view shows what became of it. */
function chargeApproval(census: Census, { vacancy, fleet, phase }: Entry, evidence: Evidence): void {
  const namesake = evidence.podNamed(vacancy.name);
  const pod = namesake?.uid === vacancy.uid ? namesake : undefined;
  if (!census.selects(vacancy) && !(pod && census.selects(pod))) return;
  // An unscheduled pod is already charged as the replacement that it is.
  if (pod && pod.node === undefined && vacancy.node === undefined) return;
  const isSurplus = fleet.kind === 'named' && !wantsPod(fleet, vacancy.name) && phase === 'inFlight';
  if (isSurplus && vacancy.reservation && wasSurplus(vacancy.reservation)) return;
  // The two differ if the node has been relabelled since the approval.
  for (const zone of new Set([census.zoneOf(vacancy, pod), census.knownZoneOf(pod)])) {
    if (zone) census.charge(zone, { pod: vacancy.name, cause: 'Approved', since: vacancy.leftAt }, vacancy.labels);
  }
}

export function count(census: Census, { fleets, group }: Scope, entries: readonly Entry[], evidence: Evidence): void {
  const awaited = groupBy(entries.filter(isAwaited), ({ fleet }) =>
    group && fleet.kind === 'uncounted' ? group : fleet,
  );
  const vacanciesOf = (key: Fleet | InterchangeablePods): Vacancy[] =>
    awaited.get(key)?.map(({ vacancy }) => vacancy) ?? [];

  for (const fleet of fleets) {
    if (!group || fleet.kind !== 'uncounted') countFleet(census, fleet, vacanciesOf(fleet), evidence);
  }
  group?.count(
    census,
    vacanciesOf(group).filter((vacancy) => census.selects(vacancy) && !group.hasFilled(vacancy)),
  );
  for (const entry of entries) {
    if (!isAwaited(entry) && entry.phase !== 'settled') chargeApproval(census, entry, evidence);
  }
}
