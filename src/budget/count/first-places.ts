// A budget's first look at an owner's interchangeable pods: from the stored roster, or from nothing.
import { isAtLeast } from '../../kube/identity.js';
import type { Pod } from '../../topology/pod.js';
import { namesIn, type FleetRoster } from '../roster.js';
import { setAside } from './guesses.js';
import { countByZone, mayReplace, type EmptyPlace, type Muster, type Places } from './places.js';

export interface Recollection {
  roster: FleetRoster;
  podsVersion: string;
}

/** The places that the roster does not show to be filled, each with the replacement that it names. */
function stillEmpty(empty: EmptyPlace[], { roster, podsVersion }: Recollection, muster: Muster): EmptyPlace[] {
  const recorded = new Map(roster.vacancies.map((vacancy) => [vacancy.pod, vacancy]));
  const served = new Set(roster.served.flatMap(({ pods }) => namesIn(pods)));
  const others = new Set(namesIn(roster.others));
  const uids = new Map([...muster.served, ...muster.starting].map(({ name, uid }) => [name, uid]));
  const unrelated = new Set(roster.vacancies.map(({ since, replacement = '' }) => since && uids.get(replacement)));
  return empty.flatMap((place) => {
    const { name, last, reservation, leftAt } = place.vacancy;
    if (leftAt === 0) place.unrelated = unrelated;
    const entry = recorded.get(name);
    if (entry) {
      const { zone, tiedTo, isGuess, replacement = '' } = entry;
      return { ...place, zone, tiedTo, isGuess, replacement: uids.get(replacement) };
    }
    const version = reservation?.podVersion ?? last?.resourceVersion;
    const isOlder = version !== undefined && isAtLeast(podsVersion, version);
    return served.has(name) || !(isOlder || (others.has(name) && !reservation)) ? place : [];
  });
}

/** Where it cannot be told whether a pod is a replacement or an addition, it is taken for a replacement. */
export function firstPlaces(vacated: EmptyPlace[], muster: Muster, order: number, recollection?: Recollection): Places {
  const roster = recollection?.roster;
  let empty = recollection ? stillEmpty(vacated, recollection, muster) : vacated;
  const known = new Set([roster?.others ?? '', ...(roster?.served.map(({ pods }) => pods) ?? [])].flatMap(namesIn));
  const taken = new Set(empty.map(({ replacement }) => replacement));
  const strangers = (pods: Pod[]): Pod[] => pods.filter(({ name, uid }) => !known.has(name) && !taken.has(uid));
  const isHome = (place: EmptyPlace, pod: Pod): boolean => muster.zoneOf(pod) === place.zone;
  const lastServedAt = strangers(muster.served).reduce((last, { createdAt }) => Math.max(last, createdAt), -1);
  const pair = (pods: Pod[], fits: (place: EmptyPlace, pod: Pod) => boolean): void => {
    const free = new Set(strangers(pods));
    for (const place of empty.toReversed()) {
      if (place.replacement || place.tiedTo) continue;
      for (const pod of free) {
        if (!mayReplace(pod, place.vacancy, muster) || !fits(place, pod)) continue;
        // If a Ready pod may have filled the place, this one may stand for a loss that nobody saw.
        place.isUnsure = !roster && !isHome(place, pod) && place.vacancy.leftAt <= lastServedAt;
        taken.add((place.replacement = pod.uid));
        free.delete(pod);
        break;
      }
    }
  };
  const starting = strangers(muster.starting);
  if (roster) pair(muster.served, isHome);
  pair(muster.starting, isHome);
  const gained = new Set(strangers(muster.served).map((pod) => muster.zoneOf(pod)));
  for (const place of roster ? empty : [])
    place.isGuess ||= (!place.replacement || gained.has(place.zone)) && !place.tiedTo && !place.vacancy.reservation;
  pair(muster.starting, () => true);

  const ready = strangers(muster.served);
  let unclaimed = ready.length;
  empty = empty.filter((place) => {
    const { vacancy, replacement } = place;
    if (replacement || place.tiedTo) return true;
    const isPlausible = muster.missing > 0 || starting.some((pod) => mayReplace(pod, vacancy, muster));
    const isRivalled = ready.some((pod) => mayReplace(pod, vacancy, muster));
    place.isUnsure = isRivalled && vacancy.reservation !== undefined;
    if (!isRivalled || (vacancy.reservation ? isPlausible : muster.missing > 0)) return true;
    // Each Ready pod accounts for one guess, though nothing tells for which.
    if (place.isGuess && unclaimed-- > 0) setAside(place);
    return place.isGuess;
  });
  const isComplete = roster && !roster.isIncomplete;
  const pods = isComplete ? [] : strangers(muster.starting).map(({ uid }) => uid);
  const doubted = empty.flatMap(({ isUnsure, replacement }) => (isUnsure && replacement) || []);
  const filled = new Set(muster.served.map(({ uid }) => uid));
  const unfilled = empty.filter(
    ({ replacement = '', isGuess, tiedTo }) => !filled.has(replacement) && !(isGuess && tiedTo),
  );
  const zones = [...muster.served.map((pod) => muster.zoneOf(pod)), ...unfilled.map(({ zone }) => zone)];
  const waiting = new Set(roster?.vacancies.map(({ isUnscheduled, replacement }) => isUnscheduled && replacement));
  const unscheduled = [...muster.served, ...muster.starting].filter(({ name }) => waiting.has(name));
  return {
    empty,
    unscheduled: new Set(unscheduled.map(({ uid }) => uid)),
    unexplained: { pods: [...pods, ...doubted], missing: isComplete ? 0 : muster.missing },
    order,
    filled: [],
    beforeRollout: countByZone(zones),
  };
}
