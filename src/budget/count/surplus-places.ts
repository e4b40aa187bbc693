// Places that their owner no longer wants filled: after a scale-down, or as a rollout moves on.
import { groupBy } from '../../runtime/maps.js';
import { tieGuesses } from './guesses.js';
import { countByZone, type EmptyPlace, type Muster, type Places } from './places.js';

/** Places that a pod is starting in come first, then approved evictions, then the newest. */
function byPriority(places: readonly EmptyPlace[]): EmptyPlace[] {
  const rank = ({ vacancy, replacement }: EmptyPlace): number => (replacement ? 2 : 0) + (vacancy.reservation ? 1 : 0);
  return places.toReversed().sort((left, right) => rank(right) - rank(left));
}

/** Whether a place beyond the shortfall must stay all the same. */
function outlasts(place: EmptyPlace, muster: Muster): boolean {
  const { fleet, served } = muster;
  const { reservation, order = 0 } = place.vacancy;
  if (!reservation) return (place.isUnconfirmed = order > fleet.readAtOrder);
  const wantedThen = reservation.owner?.wanted ?? 0;
  if (wantedThen > fleet.wanted) return (place.isUnconfirmed = served.length < wantedThen);
  // A spare is no replacement while the evicted pod is still shutting down.
  return muster.isHoldingOn(place.vacancy);
}

/** The controllers that are scaling down, and have yet to choose which of their unready pods to keep. */
function undecidedControllers({ empty }: Places, { fleet, served, starting }: Muster): Set<string | undefined> {
  if (empty.length === 0) return new Set();
  const undecided = [...groupBy([...served, ...starting], ({ owner }) => owner?.uid)].filter(([uid, pods]) => {
    const { wanted } = fleet.replicaSets.find((set) => set.uid === uid) ?? fleet;
    return pods.length > wanted && pods.filter(({ ready }) => ready).length < wanted;
  });
  return new Set(undecided.map(([uid]) => uid));
}

/** Keeps no more empty places than the owner is short of. Gives the shortfall that none of them explains. */
export function dropSurplus(places: Places, muster: Muster): number {
  const { fleet, shortfall, shortfallOf } = muster;
  const leftIn = new Map(shortfallOf);
  let left = shortfall;
  const kept = new Set(places.empty.filter(({ tiedTo }) => tiedTo));
  const keep = (place: EmptyPlace): void => {
    kept.add(place);
    if (place.isUnsure) return;
    left--;
    leftIn.set(place.vacancy.controllerUid, (leftIn.get(place.vacancy.controllerUid) ?? 0) - 1);
  };
  // The newest ReplicaSet may be short of surge pods, but an older one only of pods that it had.
  const newest = Math.max(...fleet.replicaSets.map(({ rolloutRevision }) => rolloutRevision));
  const older = fleet.replicaSets.filter(({ rolloutRevision }) => rolloutRevision < newest);
  const startingIn = groupBy(muster.starting, ({ owner }) => owner?.uid);
  const isLeftToSurge = ({ replacement, vacancy: { controllerUid } }: EmptyPlace): boolean =>
    !replacement &&
    shortfall === 0 &&
    !older.some(({ uid }) => uid === controllerUid) &&
    startingIn.get(controllerUid)?.length === shortfallOf.get(controllerUid);
  const undecided = undecidedControllers(places, muster);
  const candidates = byPriority(places.empty.filter(({ tiedTo }) => !tiedTo));
  for (const place of candidates) {
    place.isUnconfirmed = false;
    if ((leftIn.get(place.vacancy.controllerUid) ?? 0) > 0 && !isLeftToSurge(place)) keep(place);
    else if (place.replacement && undecided.has(place.vacancy.controllerUid)) keep(place);
    place.isRolled = !kept.has(place) && !place.vacancy.reservation && fleet.replicaSets.length > 1;
  }
  // Nothing tells which of several evictions a scale-down has made pointless, so each zone keeps up to the shortfall.
  const keptIn = countByZone([...kept].map(({ zone }) => zone));
  const otherLosses = candidates.filter((place) => kept.has(place) && place.replacement && !place.vacancy.reservation);
  for (const place of candidates.filter((candidate) => !kept.has(candidate))) {
    const inZone = keptIn.get(place.zone) ?? 0;
    if (place.vacancy.reservation ? inZone < shortfall - otherLosses.length : left > 0) keep(place);
    else if (outlasts(place, muster)) kept.add(place);
    if (kept.has(place)) keptIn.set(place.zone, inZone + 1);
  }
  tieGuesses(places.empty, kept);
  places.empty = places.empty.filter((place) => kept.has(place));

  return Math.max(
    0,
    left,
    older.reduce((sum, { uid }) => sum + Math.max(0, leftIn.get(uid) ?? 0), 0),
  );
}

/** A rollout moves places between zones, so those that it has emptied are charged to the zones that it left short. */
export function placeRolled(places: Places, muster: Muster): void {
  const rolled = new Set(places.empty.filter(({ isRolled }) => isRolled));
  const others = places.empty.filter((place) => !rolled.has(place) && !place.tiedTo).map(({ zone }) => zone);
  const held = countByZone([...muster.served.map((pod) => muster.zoneOf(pod)), ...others]);
  const withPods = new Set(muster.served.map(({ owner }) => owner?.uid));
  const inUse = muster.fleet.replicaSets.filter(({ uid, wanted }) => wanted > 0 || withPods.has(uid));
  const isRolling = rolled.size > 0 || inUse.length > 1;
  if (!isRolling) places.beforeRollout = held;

  const short = new Map([...places.beforeRollout].map(([zone, count]) => [zone, count - (held.get(zone) ?? 0)]));
  const byZone = groupBy(rolled, ({ zone }) => zone);
  const likeliest = [
    ...muster.starting.map((pod) => muster.zoneOf(pod) ?? ''),
    ...[...rolled].map(({ zone }) => zone),
    ...[...short].flatMap(([zone, count]) => Array<string>(Math.max(0, count)).fill(zone)),
  ];
  const chosen = likeliest.filter((zone) => (short.get(zone) ?? 0) > 0 && short.set(zone, (short.get(zone) ?? 0) - 1));
  const unclaimed = chosen.slice(0, rolled.size).filter((zone) => {
    const place = byZone.get(zone)?.pop();
    return !place || !rolled.delete(place);
  });
  for (const place of rolled) place.zone = unclaimed.pop() ?? place.zone;
}
