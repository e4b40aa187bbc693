// Which new pod replaces which. A pod that replaces nothing is an addition or a surge pod, and is no loss.
import type { Pod } from '../../topology/pod.js';
import { setAside } from './guesses.js';
import { isCreatedAfter, mayReplace, type EmptyPlace, type Muster, type Places, type PodsByUid } from './places.js';

// A controller creates the replacements of pods that left this close together in no particular order.
const TOGETHER_MS = 10_000;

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

/** Takes out one place for a replacement that has been Ready: its own, or one that it could as well have filled. */
function fill(place: EmptyPlace, ready: Pod, empty: Set<EmptyPlace>, pods: PodsByUid, muster: Muster): void {
  const zone = muster.zoneOf(ready);
  const others = zone === place.zone ? [] : [...empty].filter((other) => other.zone !== place.zone && !other.tiedTo);
  const rivals = others.filter((other) => isCreatedAfter(ready, other) && mayReplace(ready, other.vacancy, muster));
  const isMineToo = ({ replacement }: EmptyPlace): boolean => {
    const theirs = pods.get(replacement);
    return !theirs || (isCreatedAfter(theirs, place) && mayReplace(theirs, place.vacancy, muster));
  };
  // Where it could replace either pod, the zone that it landed in is the one that is whole again.
  const homes = rivals.filter((other) => other.zone === zone);
  const home = homes.findLast(isMineToo) ?? homes.at(-1);
  place.replacement = home && isMineToo(home) ? home.replacement : undefined;
  const rival = home ?? rivals.find((other) => couldSwap(place, other, pods));

  if (place.isGuess || rival?.isGuess) {
    // If the guess was wrong, the pod made up for another loss, and the other guesses must wait for that one too.
    for (const other of empty)
      other.isGuess ||= other === place || other === rival || (other.zone === zone && !other.tiedTo);
  }
  if (home || zone === place.zone) empty.delete(home ?? place);
  else if (place.isGuess) {
    const whole = [...empty].find((other) => other.isGuess && other.zone === zone && other.tiedTo);
    if (whole) empty.delete(whole);
    setAside(place);
  } else if (rival) place.tiedTo = rival.vacancy.uid;
  else empty.delete(place);
}

/** Takes out the places whose replacements have been Ready. */
export function fillPlaces(places: Places, pods: PodsByUid, muster: Muster): void {
  const empty = new Set(places.empty);
  for (const place of places.empty) {
    for (let pod; empty.has(place) && (pod = pods.get(place.replacement))?.hasBeenReady;) {
      fill(place, pod, empty, pods, muster);
    }
  }
  places.empty = [...empty];
}

/** Takes out the places that were tied to one that has been filled. Guesses are left to `tieGuesses`. */
export function untie(places: Places): void {
  for (let before = -1; before !== places.empty.length;) {
    before = places.empty.length;
    const uids = new Set(places.empty.map(({ vacancy }) => vacancy.uid));
    places.empty = places.empty.filter(({ tiedTo, isGuess }) => !tiedTo || isGuess || uids.has(tiedTo));
  }
}
