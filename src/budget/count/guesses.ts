// After an outage, the count shows how many of the pods that left are losses, but not which.
import { countByZone, type EmptyPlace } from './places.js';

/** Keeps this zone disrupted: we cannot tell which pod was replaced. */
export function setAside(place: EmptyPlace, tiedTo = place.vacancy.uid): EmptyPlace {
  return Object.assign(place, { tiedTo, replacement: undefined, isRolled: false, isUnconfirmed: false });
}

/** Each zone keeps as many of its guesses as there are losses among them all. Changes `kept` to that. */
export function tieGuesses(places: readonly EmptyPlace[], kept: Set<EmptyPlace>): void {
  const guesses = places.filter(({ isGuess }) => isGuess);
  const isLost = (place: EmptyPlace): boolean => kept.has(place) && !place.tiedTo && !place.isUnconfirmed;
  const lost = guesses.filter(isLost);
  const keptIn = countByZone(lost.map(({ zone }) => zone));
  // Even where all are losses, nothing tells whose replacement is whose.
  let isAmbiguous = new Set(lost.filter(({ vacancy }) => vacancy.leftAt === 0).map(({ zone }) => zone)).size > 1;
  for (const place of guesses.filter((guess) => !isLost(guess))) {
    const inZone = keptIn.get(place.zone) ?? 0;
    if (inZone < lost.length) {
      keptIn.set(place.zone, inZone + 1);
      kept.add(setAside(place, lost[0]?.vacancy.uid));
      isAmbiguous = true;
    } else if (place.tiedTo) kept.delete(place);
  }
  for (const place of guesses) {
    place.isGuess = isAmbiguous;
    // `placeRolled` would move it to one zone of several that may be short.
    if (isAmbiguous) place.isRolled = false;
  }
}
