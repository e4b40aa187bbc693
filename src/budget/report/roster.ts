import { isDeepStrictEqual } from 'node:util';
import type { Labels } from '../../kube/selector.js';
import { groupBy } from '../../runtime/maps.js';
import type { Fleet } from '../../topology/fleet.js';
import { isFinished, isLeaving, type Pod } from '../../topology/pod.js';
import { isAwaited, type Entry } from '../count/count.js';
import type { Scope } from '../count/scope.js';
import type { Snapshot } from '../count/snapshot.js';
import type { OpenVacancy } from '../count/vacancy.js';
import type { FleetRoster, Roster } from '../roster.js';
import { rosterOf, type Budget } from '../schema.js';

// About 4,000 pods. An owner that does not fit is left out, and a new process then counts it cautiously.
const MOST_BYTES = 128 * 1024;

function byText<T>(items: T[], textOf: (item: T) => string): T[] {
  return items.sort((left, right) => (textOf(left) < textOf(right) ? -1 : 1));
}

function listOf(pods: readonly Pod[]): string {
  return pods
    .map(({ name }) => name)
    .sort()
    .join(' ');
}

type Location = Pick<FleetRoster['served'][number], 'zone' | 'labels' | 'replicaSet'>;

/** Describes pods with only the labels that the budget reads, so that most pods of a zone share one. */
function describer({ spec }: Budget, fleet: Fleet): (zone: string, labels: Labels, controllerUid?: string) => Location {
  const { matchLabels = {}, matchExpressions = [] } = spec.selector;
  const keys = [
    ...Object.keys(matchLabels),
    ...matchExpressions.map(({ key }) => key),
    spec.partitionKey ?? '',
    spec.zoneLabel ?? '',
  ];
  const replicaSets = new Map(
    fleet.kind === 'interchangeable' ? fleet.replicaSets.map(({ uid, name }) => [uid, name]) : [],
  );
  return (zone, all, controllerUid = '') => {
    const labels = Object.fromEntries(keys.flatMap((key) => (Object.hasOwn(all, key) ? [[key, all[key] ?? '']] : [])));
    const replicaSet = replicaSets.get(controllerUid);
    return { zone, labels, ...(replicaSet && { replicaSet }) };
  };
}

function fleetRoster({ census, interchangeable }: Scope, fleet: Fleet, awaited: readonly Entry[]): FleetRoster {
  const describe = describer(census.budget, fleet);
  const counted = interchangeable.get(fleet);
  const matters = (pod: Pod | undefined): boolean => counted !== undefined || !pod?.runsToCompletion;
  const isEverReady = (pod: Pod): boolean => pod.hasBeenReady && !isLeaving(pod);
  const isOther = (pod: Pod): boolean => !isEverReady(pod) || !!counted?.memory.failedSpares?.has(pod.name);
  const pods = fleet.pods.filter((pod) => census.selects(pod) && matters(pod));
  const groups = groupBy(pods.filter(isEverReady), (pod) =>
    JSON.stringify(describe(census.zoneOf(pod), pod.labels, pod.owner?.uid)),
  );

  const open: OpenVacancy[] =
    counted?.memory.open ?? awaited.map(({ vacancy }) => ({ ...vacancy, zone: census.zoneOf(vacancy) }));
  const vacancies = open
    .filter((vacancy) => census.selects(vacancy) && matters(vacancy.last))
    .map((vacancy) => {
      const { name, uid, zone, labels, leftAt, controllerUid, waitsFor, leftUnseen } = vacancy;
      const replacement = counted?.replacementIn(vacancy);
      const known = {
        ...(leftAt > 0 && { since: new Date(leftAt).toISOString() }),
        ...(replacement && { replacement: replacement.name }),
        ...(replacement && !replacement.node && { isUnscheduled: true }),
        ...(waitsFor && { tiedTo: waitsFor }),
        ...(leftUnseen && { isGuess: true }),
      };
      return { pod: name, uid, ...describe(zone, labels, controllerUid), ...known };
    });
  const { pods: suspects = [], missing = 0 } = counted?.memory.unexplained ?? {};
  const holders = new Set([...open.map(({ replacement }) => replacement), ...suspects]);
  return {
    ...(fleet.owner && { owner: fleet.owner }),
    served: byText([...groups], ([key]) => key).map(([key, group]) => ({
      ...(JSON.parse(key) as Location),
      pods: listOf(group),
    })),
    vacancies: byText(vacancies, ({ pod, uid }) => pod + uid),
    others: counted ? listOf(pods.filter((pod) => isOther(pod) && !isFinished(pod) && !holders.has(pod.uid))) : '',
    ...(suspects.length + missing > 0 && { isIncomplete: true }),
  };
}

/** The stored roster itself if that is still true, so that an idle budget is never rewritten. */
export function nextRoster(scope: Scope, { entries, podsVersion }: Snapshot): Roster {
  const stored = rosterOf(scope.census.budget);
  const awaited = groupBy(entries.filter(isAwaited), ({ fleet }) => fleet);
  let bytes = 0;
  const fleets = byText([...scope.fleets], ({ owner }) => owner?.uid ?? '').flatMap((fleet) => {
    const entry =
      fleet.kind === 'unknown'
        ? stored?.fleets.find(({ owner }) => owner?.uid === fleet.owner.uid)
        : fleetRoster(scope, fleet, awaited.get(fleet) ?? []);
    if (!entry || (fleet.kind !== 'interchangeable' && entry.served.length + entry.vacancies.length === 0)) return [];
    const size = JSON.stringify(entry).length;
    if (bytes + size > MOST_BYTES) return [];
    bytes += size;
    return entry;
  });
  return stored && isDeepStrictEqual(stored.fleets, fleets)
    ? stored
    : { basis: scope.memory.basis, podsVersion, fleets };
}
