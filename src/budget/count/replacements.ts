// Which new pod replaces which. A pod that replaces nothing is an addition or a surge pod, and is no loss.
import type { Pod } from '../../topology/pod.js';
import { mayReplace, type EmptyPlace, type Muster, type Places } from './places.js';

type PodsByUid = ReadonlyMap<string | undefined, Pod>;

// A controller creates the replacements of pods that left this close together in no particular order.
const TOGETHER_MS = 10_000;

function isCreatedAfter(pod: Pod, { vacancy, unrelated }: EmptyPlace): boolean {
  // The order of one that was recalled from a status says only when this process read of it.
  const order = vacancy.node === undefined ? 0 : (vacancy.order ?? 0);
  return pod.createdOrder > order && pod.createdAt >= vacancy.leftAt && !unrelated?.has(pod.uid);
}

/** On a full cluster, the room that a pod leaves goes to whichever pod has waited longest. */
function takesRoomOf(pod: Pod, place: EmptyPlace, pods: PodsByUid, muster: Muster): boolean {
  const { vacancy, zone, replacement } = place;
  return (
    pods.get(replacement)?.node === undefined &&
    muster.zoneOf(pod) === zone &&
    pod.boundOrder > (vacancy.order ?? 0) &&
    mayReplace(pod, { ...vacancy, leftAt: 0 }, muster)
  );
}

/** Gives each pod created since the last snapshot the place that was emptied last before it, if one is waiting. */
export function assignReplacements(places: Places, pods: PodsByUid, muster: Muster): void {
  const { unexplained } = places;
  const empty = places.empty.filter(({ tiedTo }) => !tiedTo);
  for (const place of empty) if (!pods.has(place.replacement)) place.replacement = undefined;
  const taken = new Set([...empty.map(({ replacement }) => replacement), ...unexplained.pods]);
  const news = [...pods.values()].filter((pod) => pod.boundOrder > places.order && !taken.has(pod.uid));

  for (const pod of news.sort((left, right) => left.createdOrder - right.createdOrder)) {
    const isNew = pod.createdOrder > places.order;
    const isWaiting = (place: EmptyPlace): boolean =>
      !place.replacement && isCreatedAfter(pod, place) && mayReplace(pod, place.vacancy, muster);
    const place = (isNew && empty.findLast(isWaiting)) || empty.find((each) => takesRoomOf(pod, each, pods, muster));
    if (place) place.replacement = pod.uid;
    else if (isNew && unexplained.missing > 0) {
      unexplained.missing--;
      unexplained.pods.push(pod.uid);
    }
  }
}

/** Whether the other place's replacement, which is not Ready, could as well be this one's. */
function couldSwap(place: EmptyPlace, other: EmptyPlace, pods: PodsByUid): boolean {
  const theirs = pods.get(other.replacement);
  if (place.isRolled || other.isRolled) return false;
  if (theirs) return !theirs.hasBeenReady && isCreatedAfter(theirs, place);
  return other.vacancy.reservation !== undefined || Math.abs(other.vacancy.leftAt - place.vacancy.leftAt) < TOGETHER_MS;
}

/** Takes out the places whose replacements have been Ready. */
export function fillPlaces(places: Places, pods: PodsByUid, muster: Muster): void {
  const empty = new Set(places.empty);
  for (const place of places.empty) {
    for (let pod; empty.has(place) && (pod = pods.get(place.replacement))?.hasBeenReady;) {
      const ready = pod;
      const zone = muster.zoneOf(ready);
      const isRival = (other: EmptyPlace): boolean =>
        other.zone !== place.zone &&
        !other.tiedTo &&
        isCreatedAfter(ready, other) &&
        mayReplace(ready, other.vacancy, muster);
      const rivals = zone === place.zone ? [] : [...empty].filter(isRival);
      // Where it could replace either pod, the zone that it landed in is the one that is whole again.
      const homes = rivals.filter((other) => other.zone === zone);
      const isMineToo = ({ replacement }: EmptyPlace): boolean => {
        const theirs = pods.get(replacement);
        return !theirs || (isCreatedAfter(theirs, place) && mayReplace(theirs, place.vacancy, muster));
      };
      const home = homes.findLast(isMineToo) ?? homes.at(-1);
      place.replacement = home && isMineToo(home) ? home.replacement : undefined;
      place.tiedTo = home ? undefined : rivals.find((other) => couldSwap(place, other, pods))?.vacancy.uid;
      if (!place.tiedTo) empty.delete(home ?? place);
    }
  }
  places.empty = [...empty];
}

/** Takes out the places that were tied to one that has been filled. */
export function untie(places: Places): void {
  for (let before = -1; before !== places.empty.length;) {
    before = places.empty.length;
    const uids = new Set(places.empty.map(({ vacancy }) => vacancy.uid));
    const guesses = places.empty.filter(({ isGuess, tiedTo }) => isGuess && !tiedTo);
    for (const place of places.empty) {
      if (!place.isGuess || !place.tiedTo || uids.has(place.tiedTo)) continue;
      // A guess waits for the last of its kind, unless one of those already holds its zone.
      if (!guesses.some(({ zone }) => zone === place.zone)) place.tiedTo = guesses[0]?.vacancy.uid ?? place.tiedTo;
    }
    places.empty = places.empty.filter(({ tiedTo }) => !tiedTo || uids.has(tiedTo));
  }
}
