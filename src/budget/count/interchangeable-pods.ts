import type { Pod } from '../../topology/pod.js';
import type { Census } from './census.js';
import { uncrossReplacements } from './crossed-replacements.js';
import { firstCount, type StoredRoster } from './first-count.js';
import type { OwnedPods } from './owned-pods.js';
import { assignReplacements, endWaits, fillVacancies } from './replacements.js';
import { chargeRolled, dropSurplus } from './surplus.js';
import { isByEviction, lossOf, type OpenVacancy, type OwnerMemory, type Vacancy } from './vacancy.js';

const MOST_FILLED_REMEMBERED = 256;

export interface History {
  /** As of the last snapshot, or else as stored. With neither, every gap counts as a loss. */
  memory?: OwnerMemory;
  storedRoster?: StoredRoster;
  /** The owner's pods that had been Ready and have left, oldest first. */
  vacated: OpenVacancy[];
  order: number;
  failedSpares?: ReadonlySet<string>;
}

/** The last snapshot's vacancies, with the pods that have left since. */
function carriedOver(before: OwnerMemory, vacated: readonly OpenVacancy[]): OwnerMemory {
  const current = new Map(vacated.map((vacancy) => [vacancy.uid, vacancy]));
  const open = before.open.map((vacancy) => {
    const { uid, order, zone } = vacancy;
    const now = current.get(uid);
    current.delete(uid);
    return { ...vacancy, reservation: undefined, ...now, zone, order };
  });
  const filled = new Set(before.filled);
  const news = [...current.values()].filter(({ uid, order = Infinity }) => order > before.order && !filled.has(uid));
  const unexplained = { ...before.unexplained, pods: [...before.unexplained.pods] };
  return { ...before, open: [...open, ...news], unexplained, unscheduled: undefined };
}

/** A rollout's spare that fails is no loss, so long as every wanted pod is accounted for without it. */
function newlyFailedSpares({ everReady, fleet }: OwnedPods, vacancies: number): Pod[] {
  const [newest, older] = fleet.replicaSets.toSorted((left, right) => right.rolloutRevision - left.rolloutRevision);
  const isNewest = ({ owner }: Pod): boolean => owner?.uid === newest?.uid;
  // A rollback makes the first ReplicaSet the newest again, but the pods that it had all along are no spares.
  const since = everReady.reduce((first, pod) => (isNewest(pod) ? first : Math.min(first, pod.createdAt)), Infinity);
  const failed = older ? everReady.filter((pod) => !pod.ready && isNewest(pod) && pod.createdAt >= since) : [];
  return everReady.length + vacancies - failed.length < fleet.wanted ? [] : failed;
}

/**
 * Pods of which only the number matters: a Deployment's, those of an owner with a scale, or those that `expectedPods`
 * stands for. One that has been Ready leaves a loss in its zone, until a replacement has been Ready or none is wanted.
 */
export class InterchangeablePods {
  /** For the next snapshot. */
  readonly memory: OwnerMemory;
  private readonly openByUid: Map<string, OpenVacancy>;
  private readonly pods: Map<string, Pod>;

  constructor(
    readonly owned: OwnedPods,
    { memory: before, storedRoster, vacated: left, order, failedSpares }: History,
  ) {
    // One that has recovered since the last snapshot is a loss like any other.
    const vacated = left.filter((each) => !failedSpares?.has(each.name) || each.last?.ready || isByEviction(each));
    const memory = before ? carriedOver(before, vacated) : firstCount(vacated, owned, order, storedRoster);
    const isQuiet = memory.open.length + memory.unexplained.pods.length + memory.unexplained.missing === 0;
    // A replacement may have come and gone between two snapshots.
    const gone = before ? vacated.flatMap(({ last }) => last ?? []) : [];
    const live = isQuiet ? [] : [...owned.everReady, ...owned.starting];
    this.pods = new Map([...gone, ...live].map((pod) => [pod.uid, pod]));
    const wereOpen = [...memory.open, ...vacated].map(({ uid }) => uid);

    // Some owners use a name again.
    const back = new Set(live.filter(({ hasBeenReady }) => hasBeenReady).map(({ name }) => name));
    memory.open = memory.open.filter(({ name }) => !back.has(name));
    const { unexplained } = memory;
    unexplained.missing += unexplained.pods.filter((uid) => !this.pods.has(uid)).length;
    assignReplacements(memory, this.pods, owned);
    uncrossReplacements(memory, this.pods, owned);
    fillVacancies(memory, this.pods, owned);
    endWaits(memory);
    const gaps = dropSurplus(memory, this.pods, owned);
    endWaits(memory);
    chargeRolled(memory, owned);
    unexplained.pods = gaps > 0 ? unexplained.pods.filter((uid) => this.pods.get(uid)?.hasBeenReady === false) : [];
    unexplained.missing = Math.max(0, Math.min(unexplained.missing, gaps - unexplained.pods.length));

    this.openByUid = new Map(memory.open.map((vacancy) => [vacancy.uid, vacancy]));
    const filled = [...new Set([...memory.filled, ...wereOpen])].filter((uid) => !this.openByUid.has(uid));
    const stillFailed = [...owned.starting, ...left].filter(({ name }) => failedSpares?.has(name));
    memory.failedSpares = new Set([...stillFailed, ...newlyFailedSpares(owned, 0)].map(({ name }) => name));
    this.memory = { ...memory, order, filled: filled.slice(-Math.max(MOST_FILLED_REMEMBERED, vacated.length)) };
  }

  openVacancyOf({ uid }: Vacancy): OpenVacancy | undefined {
    return this.openByUid.get(uid);
  }

  replacementIn({ replacement = '' }: OpenVacancy): Pod | undefined {
    return this.pods.get(replacement);
  }

  countVacancies(census: Census): void {
    for (const vacancy of this.memory.open) {
      if (census.selects(vacancy)) census.countAbsent(vacancy.zone, lossOf(vacancy), vacancy.labels);
    }
  }

  count(census: Census, ownerName: string): void {
    const { everReady, fleet } = this.owned;
    const { unexplained } = this.memory;
    const suspects = unexplained.pods.flatMap((uid) => this.pods.get(uid) ?? []);
    const failed = new Set(newlyFailedSpares(this.owned, this.memory.open.length));
    for (const pod of [...everReady, ...suspects]) if (census.selects(pod) && !failed.has(pod)) census.countPod(pod);
    this.countVacancies(census);
    const labels = fleet.replicaSets.find((set) => set.wanted > 0)?.templateLabels;
    census.countMissing(ownerName, unexplained.missing, labels);
  }
}
