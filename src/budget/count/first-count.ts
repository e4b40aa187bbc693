// A budget's first count of an owner's interchangeable pods: from the stored roster, or from nothing.
import { isAtLeast } from '../../kube/identity.js';
import type { Pod } from '../../topology/pod.js';
import { namesIn, type FleetRoster } from '../roster.js';
import { countByZone, mayReplace, type OwnedPods } from './owned-pods.js';
import { keepOpen } from './unseen-departures.js';
import type { OpenVacancy, OwnerMemory } from './vacancy.js';

export interface StoredRoster {
  roster: FleetRoster;
  podsVersion: string;
  /** How many of the selected pods are Ready now. */
  ready: number;
}

/** A roster lists a failed spare among `others` as well. */
export function storedSpares({ served, others }: FleetRoster): OwnerMemory['failedSpares'] {
  const everReady = new Set(served.flatMap(({ pods }) => namesIn(pods)));
  return new Set(namesIn(others).filter((name) => everReady.has(name)));
}

/** The vacancies that the roster does not show to be filled, each with the replacement that it names. */
function stillOpen(open: OpenVacancy[], { roster, podsVersion, ready }: StoredRoster, owned: OwnedPods): OpenVacancy[] {
  const recorded = new Map(roster.vacancies.map((vacancy) => [vacancy.pod, vacancy]));
  const wasThere = new Set(roster.served.flatMap(({ pods }) => namesIn(pods)));
  const others = new Set(namesIn(roster.others));
  const uids = new Map([...owned.everReady, ...owned.starting].map(({ name, uid }) => [name, uid]));
  const dated = roster.vacancies.map(({ since, replacement = '' }) => (since ? replacement : ''));
  const unrelated = new Set([...dated, ...others].map((name) => uids.get(name)));
  // With as many Ready as before, the pods that left meanwhile were replaced, whatever else is pending.
  const hasLostNone = !roster.isIncomplete && ready >= wasThere.size + recorded.size;
  return open.flatMap((vacancy) => {
    const { name, last, reservation, leftAt } = vacancy;
    if (leftAt === 0) vacancy.unrelated = unrelated;
    const entry = recorded.get(name);
    if (entry) {
      const { zone, tiedTo: waitsFor, isGuess: leftUnseen, replacement = '' } = entry;
      return { ...vacancy, zone, waitsFor, leftUnseen, replacement: uids.get(replacement) };
    }
    if (hasLostNone && !reservation) return [];
    const version = reservation?.podVersion ?? last?.resourceVersion;
    const isOlder = version !== undefined && isAtLeast(podsVersion, version);
    return wasThere.has(name) || !(isOlder || (others.has(name) && !reservation)) ? vacancy : [];
  });
}

/** Where it cannot be told whether a pod is a replacement or an addition, it is taken for a replacement. */
export function firstCount(
  vacated: OpenVacancy[],
  owned: OwnedPods,
  order: number,
  storedRoster?: StoredRoster,
): OwnerMemory {
  const roster = storedRoster?.roster;
  let open = storedRoster ? stillOpen(vacated, storedRoster, owned) : vacated;
  const known = new Set([roster?.others ?? '', ...(roster?.served.map(({ pods }) => pods) ?? [])].flatMap(namesIn));
  const taken = new Set(open.map(({ replacement }) => replacement));
  const strangers = (pods: Pod[]): Pod[] => pods.filter(({ name, uid }) => !known.has(name) && !taken.has(uid));
  const isHome = (vacancy: OpenVacancy, pod: Pod): boolean => owned.zoneOf(pod) === vacancy.zone;
  const lastReadyAt = strangers(owned.everReady).reduce((last, { createdAt }) => Math.max(last, createdAt), -1);
  const recorded = new Set(roster?.vacancies.map(({ uid }) => uid));
  const latestFirst = open
    .toReversed()
    .sort((one, other) => Number(recorded.has(one.uid)) - Number(recorded.has(other.uid)));
  const pair = (pods: Pod[], fits: (vacancy: OpenVacancy, pod: Pod) => boolean): void => {
    const free = new Set(strangers(pods));
    for (const vacancy of latestFirst) {
      if (vacancy.replacement || vacancy.waitsFor) continue;
      for (const pod of free) {
        if (!mayReplace(pod, vacancy, owned) || !fits(vacancy, pod)) continue;
        // If a Ready pod may have filled the vacancy, this one may stand for a loss that nobody saw.
        vacancy.mayBeFilled = !roster && !isHome(vacancy, pod) && vacancy.leftAt <= lastReadyAt;
        taken.add((vacancy.replacement = pod.uid));
        free.delete(pod);
        break;
      }
    }
  };
  const starting = strangers(owned.starting);
  if (roster) pair(owned.everReady, isHome);
  pair(owned.starting, isHome);
  const gained = new Set(strangers(owned.everReady).map((pod) => owned.zoneOf(pod)));
  for (const vacancy of roster ? open : [])
    vacancy.leftUnseen ||=
      (!vacancy.replacement || gained.has(vacancy.zone)) && !vacancy.waitsFor && !vacancy.reservation;
  pair(owned.starting, () => true);

  const ready = strangers(owned.everReady);
  let unclaimed = ready.length;
  open = open.filter((vacancy) => {
    if (vacancy.replacement || vacancy.waitsFor) return true;
    const isPlausible = owned.missing > 0 || starting.some((pod) => mayReplace(pod, vacancy, owned));
    const isRivalled = ready.some((pod) => mayReplace(pod, vacancy, owned));
    vacancy.mayBeFilled = isRivalled && vacancy.reservation !== undefined;
    if (!isRivalled || (vacancy.reservation ? isPlausible : owned.missing > 0)) return true;
    // Each Ready pod makes up for one that left unseen, though nothing tells for which.
    if (vacancy.leftUnseen && unclaimed-- > 0) keepOpen(vacancy);
    return vacancy.leftUnseen;
  });
  const isComplete = roster && !roster.isIncomplete;
  const pods = isComplete ? [] : strangers(owned.starting).map(({ uid }) => uid);
  const doubted = open.flatMap(({ mayBeFilled, replacement }) => (mayBeFilled && replacement) || []);
  const filled = new Set(owned.everReady.map(({ uid }) => uid));
  const unfilled = open.filter(
    ({ replacement = '', leftUnseen, waitsFor }) => !filled.has(replacement) && !(leftUnseen && waitsFor),
  );
  const zones = [...owned.everReady.map((pod) => owned.zoneOf(pod)), ...unfilled.map(({ zone }) => zone)];
  const waiting = new Set(roster?.vacancies.map(({ isUnscheduled, replacement }) => isUnscheduled && replacement));
  const unscheduled = [...owned.everReady, ...owned.starting].filter(({ name }) => waiting.has(name));
  return {
    open,
    unscheduled: new Set(unscheduled.map(({ uid }) => uid)),
    unexplained: { pods: [...pods, ...doubted], missing: isComplete ? 0 : owned.missing },
    order,
    filled: [],
    beforeRollout: countByZone(zones),
  };
}
