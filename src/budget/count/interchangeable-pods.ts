import type { Pod } from '../../topology/pod.js';
import type { Census } from './census.js';
import { uncrossReplacements } from './crossed-replacements.js';
import { firstPlaces, type Recollection } from './first-places.js';
import type { EmptyPlace, Muster, Places } from './places.js';
import { assignReplacements, fillPlaces, untie } from './replacements.js';
import { dropSurplus, placeRolled } from './surplus-places.js';
import { lossOf, type Vacancy } from './vacancy.js';

const MOST_FILLED_REMEMBERED = 256;

export interface History {
  /** As of the last snapshot, or else as stored. With neither, every gap counts as a loss. */
  places?: Places;
  recollection?: Recollection;
  /** The owner's pods that had served and have left, oldest first. */
  vacated: EmptyPlace[];
  order: number;
}

/** The last snapshot's places, with the pods that have left since. */
function carriedOver(before: Places, vacated: readonly EmptyPlace[]): Places {
  const current = new Map(vacated.map((place) => [place.vacancy.uid, place]));
  const empty = before.empty.map((place) => {
    const { uid, order } = place.vacancy;
    const vacancy = current.get(uid)?.vacancy ?? { ...place.vacancy, reservation: undefined };
    current.delete(uid);
    return { ...place, vacancy: { ...vacancy, order } };
  });
  const filled = new Set(before.filled);
  const news = [...current.values()].filter(
    ({ vacancy: { uid, order = Infinity } }) => order > before.order && !filled.has(uid),
  );
  const unexplained = structuredClone(before.unexplained);
  return { ...before, empty: [...empty, ...news], unexplained, unscheduled: undefined };
}

/**
 * Pods of which only the number matters: a Deployment's, those of an owner with a scale, or those that `expectedPods`
 * stands for. A pod that has served holds a place in its zone. When it leaves, that place is a loss until a
 * replacement has been Ready or the owner no longer wants it.
 */
export class InterchangeablePods {
  /** For the next snapshot. */
  readonly places: Places;
  private readonly emptyByUid: Map<string, EmptyPlace>;
  private readonly pods: Map<string, Pod>;

  constructor(
    readonly muster: Muster,
    { places: before, recollection, vacated, order }: History,
  ) {
    const places = before ? carriedOver(before, vacated) : firstPlaces(vacated, muster, order, recollection);
    const isQuiet = places.empty.length + places.unexplained.pods.length + places.unexplained.missing === 0;
    // A replacement may have come and gone between two snapshots.
    const gone = before ? vacated.flatMap(({ vacancy }) => vacancy.last ?? []) : [];
    const live = isQuiet ? [] : [...muster.served, ...muster.starting];
    this.pods = new Map([...gone, ...live].map((pod) => [pod.uid, pod]));
    const wereEmpty = [...places.empty, ...vacated].map(({ vacancy }) => vacancy.uid);

    // Some owners use a name again.
    const back = new Set(live.filter(({ hasBeenReady }) => hasBeenReady).map(({ name }) => name));
    places.empty = places.empty.filter(({ vacancy }) => !back.has(vacancy.name));
    const { unexplained } = places;
    unexplained.missing += unexplained.pods.filter((uid) => !this.pods.has(uid)).length;
    assignReplacements(places, this.pods, muster);
    uncrossReplacements(places, this.pods, muster);
    fillPlaces(places, this.pods, muster);
    untie(places);
    const gaps = dropSurplus(places, muster);
    untie(places);
    placeRolled(places, muster);
    unexplained.pods = gaps > 0 ? unexplained.pods.filter((uid) => this.pods.get(uid)?.hasBeenReady === false) : [];
    unexplained.missing = Math.max(0, Math.min(unexplained.missing, gaps - unexplained.pods.length));

    this.emptyByUid = new Map(places.empty.map((place) => [place.vacancy.uid, place]));
    const filled = [...new Set([...places.filled, ...wereEmpty])].filter((uid) => !this.emptyByUid.has(uid));
    this.places = { ...places, order, filled: filled.slice(-Math.max(MOST_FILLED_REMEMBERED, vacated.length)) };
  }

  placeOf({ uid }: Vacancy): EmptyPlace | undefined {
    return this.emptyByUid.get(uid);
  }

  replacementIn({ replacement = '' }: EmptyPlace): Pod | undefined {
    return this.pods.get(replacement);
  }

  countEmptyPlaces(census: Census): void {
    for (const { vacancy, zone } of this.places.empty) {
      if (census.selects(vacancy)) census.countAbsent(zone, lossOf(vacancy), vacancy.labels);
    }
  }

  count(census: Census, ownerName: string): void {
    const { served, fleet } = this.muster;
    const { unexplained } = this.places;
    const suspects = unexplained.pods.flatMap((uid) => this.pods.get(uid) ?? []);
    // A rollout's spare that fails is no loss, so long as every wanted pod is accounted for without it.
    const newest = fleet.replicaSets.toSorted((left, right) => right.rolloutRevision - left.rolloutRevision);
    const failed = new Set(
      newest[1] ? served.filter(({ ready, owner }) => !ready && owner?.uid === newest[0]?.uid) : [],
    );
    if (served.length + this.places.empty.length - failed.size < fleet.wanted) failed.clear();
    for (const pod of [...served, ...suspects]) if (census.selects(pod) && !failed.has(pod)) census.countPod(pod);
    this.countEmptyPlaces(census);
    census.countMissing(
      ownerName,
      unexplained.missing,
      fleet.replicaSets.find((set) => set.wanted > 0)?.templateLabels,
    );
  }
}
