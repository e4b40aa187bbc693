// Fills a budget's census from the owners in its scope.
import type { Fleet, NamedFleet } from '../topology/fleet.js';
import { isLeaving, type Pod } from '../topology/pod.js';
import { wantsPod } from '../topology/workload.js';
import type { Census } from './census.js';
import { MOST_MISSING_NAMED } from './pool.js';
import type { Scope } from './scope.js';
import { wasSurplus, type Evidence, type Standing } from './standing.js';
import type { Vacancy } from './vacancy.js';

export interface Entry {
  vacancy: Vacancy;
  fleet: Fleet;
  standing: Standing;
}

function isAwaited({ standing }: Entry): boolean {
  return standing === 'open' || standing === 'doubtful';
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
  const end = fleet.firstOrdinal + Math.min(fleet.wanted, fleet.pods.length + MOST_MISSING_NAMED);
  for (let ordinal = fleet.firstOrdinal; ordinal < end; ordinal++) {
    const name = `${fleet.owner.name}-${ordinal}`;
    const pod = evidence.podNamed(name);
    const predecessor = predecessors.get(name);
    if (pod) {
      if (census.selects(pod)) census.countPod(pod, predecessor);
      continue;
    }
    const labels = predecessor?.labels ?? {
      ...fleet.templateLabels,
      'statefulset.kubernetes.io/pod-name': name,
      'apps.kubernetes.io/pod-index': `${ordinal}`,
    };
    if (!census.selects({ labels })) continue;
    census.countAbsent(
      census.zoneOf({ name }, predecessor),
      {
        pod: name,
        cause: 'Missing',
        since: predecessor?.leftAt,
      },
      labels,
    );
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
      return evidence.poolOf(fleet).count(census, awaited);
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
function chargeApproval(census: Census, { vacancy, fleet, standing }: Entry, evidence: Evidence): void {
  const namesake = evidence.podNamed(vacancy.name);
  const pod = namesake?.uid === vacancy.uid ? namesake : undefined;
  if (!census.selects(vacancy) && !(pod && census.selects(pod))) return;
  // An unscheduled pod is already charged as the replacement that it is.
  if (pod && pod.node === undefined && vacancy.node === undefined) return;
  const isSurplus = fleet.kind === 'named' && !wantsPod(fleet, vacancy.name) && standing === 'inFlight';
  if (isSurplus && vacancy.reservation && wasSurplus(vacancy.reservation)) return;
  census.charge(
    census.zoneOf(vacancy, pod),
    { pod: vacancy.name, cause: 'Approved', since: vacancy.leftAt },
    vacancy.labels,
  );
}

export function count(census: Census, { fleets, pool }: Scope, entries: readonly Entry[], evidence: Evidence): void {
  const awaited = entries.filter(isAwaited);
  const vacanciesOf = (belongs: (entry: Entry) => boolean): Vacancy[] =>
    awaited.filter(belongs).map(({ vacancy }) => vacancy);

  for (const fleet of fleets) {
    if (pool && fleet.kind === 'uncounted') continue;
    const vacancies = vacanciesOf((entry) => entry.fleet === fleet);
    countFleet(census, fleet, vacancies, evidence);
  }
  const pooled = vacanciesOf(({ fleet, vacancy }) => fleet.kind === 'uncounted' && census.selects(vacancy));
  pool?.count(
    census,
    pooled.filter((vacancy) => !pool.hasFilled(vacancy)),
  );
  for (const entry of entries)
    if (!isAwaited(entry) && entry.standing !== 'settled') chargeApproval(census, entry, evidence);
}
