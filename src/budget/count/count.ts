// Fills a budget's census from the owners in its scope.
import { groupBy } from '../../runtime/maps.js';
import { isWantedBy, type Fleet, type NamedFleet } from '../../topology/fleet.js';
import { isFinished, isLeaving, type Pod } from '../../topology/pod.js';
import { labelsOfMember } from '../../topology/workload.js';
import { MOST_MISSING_NAMED, type Census } from './census.js';
import type { Scope } from './scope.js';
import { wasSurplus, type Evidence, type VacancyPhase } from './vacancy-phase.js';
import { lossOf, type Vacancy } from './vacancy.js';

export interface Entry {
  vacancy: Vacancy;
  fleet: Fleet;
  phase: VacancyPhase;
}

export function isAwaited({ phase }: Entry): boolean {
  return phase === 'open' || phase === 'doubtful';
}

function locatedByName(vacancies: readonly Vacancy[]): Map<string, Vacancy> {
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
    census.countAbsent(census.zoneOf(vacancy), lossOf(vacancy), vacancy.labels);
  }
}

function* wantedNames({ members, owner, firstOrdinal, wanted }: NamedFleet): Generator<string> {
  if (members) yield* members.keys();
  else for (let index = 0; index < wanted; index++) yield `${owner.name}-${firstOrdinal + index}`;
}

function countNamed(census: Census, fleet: NamedFleet, awaited: readonly Vacancy[], evidence: Evidence): void {
  const predecessors = locatedByName(awaited);
  const named = new Set<string>();
  let unplaced = 0;
  for (const name of wantedNames(fleet)) {
    if (unplaced >= MOST_MISSING_NAMED) break;
    named.add(name);
    const pod = evidence.podNamed(name);
    const predecessor = predecessors.get(name);
    if (pod) {
      if (census.selects(pod)) census.countPod(pod, predecessor);
      continue;
    }
    if (!predecessor) unplaced++;
    const labels = predecessor?.labels ?? fleet.members?.get(name) ?? labelsOfMember(fleet, name);
    const loss = { pod: name, cause: 'Missing', since: predecessor?.leftAt } as const;
    if (census.selects({ labels })) census.countAbsent(census.zoneOf({ name, labels }, predecessor), loss, labels);
  }
  // A list of members is polled, so it may lack the newest.
  // Surplus pods serve on while an ordered scale-down waits for a wanted one.
  const isHeld =
    fleet.isOrdered &&
    fleet.pods.filter((pod) => named.has(pod.name) && evidence.isAvailable(pod)).length < fleet.wanted;
  const isCounted = (pod: Pod): boolean =>
    isWantedBy(fleet, pod.name) || ((fleet.members !== undefined || isHeld) && !isLeaving(pod));
  const beyond = fleet.pods.filter((pod) => !named.has(pod.name) && isCounted(pod));
  for (const pod of beyond) if (census.selects(pod)) census.countPod(pod, predecessors.get(pod.name));
  const unnamed = fleet.wanted - named.size - beyond.filter((pod) => isWantedBy(fleet, pod.name)).length;
  if (unnamed > 0) census.countUnnamed(fleet.owner.name, unnamed);
  countReserved(census, awaited);
}

/** A pod that has finished counts only while its vacancy is awaited, since it may linger long after it mattered. */
function countAsTheyStand({ census, expected }: Scope, pods: readonly Pod[], awaited: readonly Vacancy[]): void {
  const predecessors = locatedByName(awaited);
  for (const vacancy of expected?.pods.memory.open ?? []) {
    predecessors.set(expected?.pods.replacementIn(vacancy)?.name ?? vacancy.name, vacancy);
  }
  const names = new Set(awaited.map(({ name }) => name));
  for (const pod of pods) {
    if (census.selects(pod) && (!isFinished(pod) || names.has(pod.name)))
      census.countPod(pod, predecessors.get(pod.name));
  }
  countReserved(census, awaited);
}

function countFleet(scope: Scope, fleet: Fleet, awaited: readonly Vacancy[], evidence: Evidence): void {
  const { census, expected } = scope;
  const isServing = (pod: Pod): boolean => !isLeaving(pod) && census.selects(pod);
  switch (fleet.kind) {
    case 'named':
      return countNamed(census, fleet, awaited, evidence);
    case 'interchangeable':
      return scope.interchangeable.get(fleet)?.count(census, fleet.owner.name);
    case 'uncounted': {
      const { owner, pods, isUnserved } = fleet;
      if (!expected && pods.some(isServing)) {
        if (owner && isUnserved) census.unknownFleets.push({ kind: 'unknown', owner, pods, cause: 'unserved' });
        else census.uncountedFleets.push(fleet);
      }
      return countAsTheyStand(scope, pods, awaited);
    }
    case 'unknown': {
      // The pods of a deleted owner leave as in a scale-down.
      const pods = fleet.cause === 'absent' ? fleet.pods.filter((pod) => !isLeaving(pod)) : fleet.pods;
      if (fleet.cause !== 'absent' || pods.some(isServing)) census.unknownFleets.push(fleet);
      return countAsTheyStand(scope, pods, awaited);
    }
  }
}

/** Adds the pods that `expectedPods` says are missing. */
function countExpected(census: Census, { pods, counted }: NonNullable<Scope['expected']>): void {
  const { everReady, starting, missing } = pods.owned;
  const unreplaced = pods.memory.open.filter(({ replacement, waitsFor }) => !replacement && !waitsFor);
  pods.countVacancies(census);
  census.countMissing('expectedPods', missing - unreplaced.length);
  const evicted = unreplaced.filter(({ reservation }) => reservation).length;
  census.podsFound = counted + everReady.length + starting.length + Math.min(missing, evicted);
}

/** An approval counts in full until the view shows what became of it. */
function chargeApproval(census: Census, { vacancy, fleet, phase }: Entry, evidence: Evidence): void {
  const { reservation } = vacancy;
  const namesake = evidence.podNamed(vacancy.name);
  const pod = namesake?.uid === vacancy.uid ? namesake : undefined;
  if (!reservation || (!census.selects(vacancy) && !(pod && census.selects(pod)))) return;
  // An unscheduled pod is already charged as the replacement that it is.
  if (pod && pod.node === undefined && vacancy.node === undefined) return;
  if (fleet.kind === 'named' && !isWantedBy(fleet, vacancy.name) && phase === 'inFlight' && wasSurplus(reservation))
    return;
  const loss = { ...lossOf(vacancy), cause: 'Approved' as const };
  // It may have recovered since.
  if (pod && evidence.isAvailable(pod)) loss.isByEviction = true;
  // The two differ if the node has been relabelled since the approval.
  for (const zone of new Set([census.zoneOf(vacancy, pod), census.knownZoneOf(pod)])) {
    if (zone) census.charge(zone, loss, vacancy.labels);
  }
}

export function count(scope: Scope, entries: readonly Entry[], evidence: Evidence): void {
  const { census, fleets, expected } = scope;
  const awaited = groupBy(entries.filter(isAwaited), ({ fleet }) => fleet);
  for (const fleet of fleets)
    countFleet(scope, fleet, awaited.get(fleet)?.map(({ vacancy }) => vacancy) ?? [], evidence);
  if (expected) countExpected(census, expected);
  for (const entry of entries)
    if (!isAwaited(entry) && entry.phase !== 'settled') chargeApproval(census, entry, evidence);
  census.selectsPods =
    [...fleets].some(({ pods }) => pods.some((pod) => !isFinished(pod) && census.selects(pod))) ||
    entries.some((entry) => isAwaited(entry) && census.selects(entry.vacancy));
}
