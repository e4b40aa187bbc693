import { isDeepStrictEqual } from 'node:util';
import type { Labels } from '../../kube/selector.js';
import { groupBy } from '../../runtime/maps.js';
import type { Fleet } from '../../topology/fleet.js';
import { isFinished, isLeaving, type Pod } from '../../topology/pod.js';
import { isAwaited, type Entry } from '../count/count.js';
import type { EmptyPlace } from '../count/places.js';
import type { Scope } from '../count/scope.js';
import type { Snapshot } from '../count/snapshot.js';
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

type Place = Pick<FleetRoster['served'][number], 'zone' | 'labels' | 'replicaSet'>;

/** Describes places with only the labels that the budget reads, so that most pods of a zone share one. */
function placesOf({ spec }: Budget, fleet: Fleet): (zone: string, labels: Labels, controllerUid?: string) => Place {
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
  const placeOf = placesOf(census.budget, fleet);
  const counted = interchangeable.get(fleet);
  const matters = (pod: Pod | undefined): boolean => counted !== undefined || !pod?.runsToCompletion;
  const isServed = (pod: Pod): boolean => pod.hasBeenReady && !isLeaving(pod);
  const pods = fleet.pods.filter((pod) => census.selects(pod) && matters(pod));
  const groups = groupBy(pods.filter(isServed), (pod) =>
    JSON.stringify(placeOf(census.zoneOf(pod), pod.labels, pod.owner?.uid)),
  );

  const empty: EmptyPlace[] =
    counted?.places.empty ?? awaited.map(({ vacancy }) => ({ vacancy, zone: census.zoneOf(vacancy) }));
  const vacancies = empty
    .filter(({ vacancy }) => census.selects(vacancy) && matters(vacancy.last))
    .map((place) => {
      const {
        zone,
        tiedTo,
        isGuess,
        vacancy: { name, uid, labels, leftAt, controllerUid },
      } = place;
      const replacement = counted?.replacementIn(place);
      const known = {
        ...(leftAt > 0 && { since: new Date(leftAt).toISOString() }),
        ...(replacement && { replacement: replacement.name }),
        ...(replacement && !replacement.node && { isUnscheduled: true }),
        ...(tiedTo && { tiedTo }),
        ...(isGuess && { isGuess }),
      };
      return { pod: name, uid, ...placeOf(zone, labels, controllerUid), ...known };
    });
  const { pods: suspects = [], missing = 0 } = counted?.places.unexplained ?? {};
  const holders = new Set([...empty.map(({ replacement }) => replacement), ...suspects]);
  return {
    ...(fleet.owner && { owner: fleet.owner }),
    served: byText([...groups], ([key]) => key).map(([key, group]) => ({
      ...(JSON.parse(key) as Place),
      pods: listOf(group),
    })),
    vacancies: byText(vacancies, ({ pod, uid }) => pod + uid),
    others: counted ? listOf(pods.filter((pod) => !isServed(pod) && !isFinished(pod) && !holders.has(pod.uid))) : '',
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
