import { groupBy } from '../../runtime/maps.js';
import { isLeaving, type Pod } from '../../topology/pod.js';
import type { Workload } from '../../topology/workload.js';
import { unknownZone } from '../../topology/zone.js';
import { MOST_MISSING_NAMED, type Census } from './census.js';
import type { Vacancy } from './vacancy.js';

/** Interchangeable pods: a Deployment's, or those that a budget's `expectedPods` stands for. */
export class InterchangeablePods {
  /** Pods that have been Ready. Each holds a place in its own zone. */
  private readonly established: Pod[] = [];
  /** Pods that have never been Ready, oldest first. Each is a replacement, an addition or a surge pod. */
  private readonly starting: Pod[] = [];
  private readonly establishedByController: Map<string | undefined, Pod[]>;
  /** How many pods above the wanted count a rollout asks for. */
  private readonly surge: number;

  constructor(
    private readonly ownerName: string,
    pods: readonly Pod[],
    readonly wanted: number,
    private readonly replicaSets: readonly Workload[] = [],
  ) {
    for (const pod of pods) if (!isLeaving(pod)) (pod.hasBeenReady ? this.established : this.starting).push(pod);
    this.starting.sort((left, right) => left.createdAt - right.createdAt);
    this.establishedByController = groupBy(this.established, (pod) => pod.owner?.uid);
    this.surge = Math.max(0, replicaSets.reduce((sum, set) => sum + set.wanted, 0) - wanted);
  }

  /** Whether the loss is made good. A pod that was already starting when this one left is another loss, not this one. */
  hasFilled(vacancy: Vacancy, wanted = this.wanted): boolean {
    const older = this.startedBefore(vacancy.leftAt);
    if (this.established.length + Math.max(0, older.length - this.surge) < wanted) return false;
    // A Ready surge pod of another ReplicaSet is a spare, and no replacement.
    const set = vacancy.hadBeenReady ? this.replicaSets.find(({ uid }) => uid === vacancy.controllerUid) : undefined;
    if (!set) return true;
    const established = this.establishedByController.get(set.uid)?.length ?? 0;
    return established + older.filter((pod) => pod.owner?.uid === set.uid).length >= set.wanted;
  }

  /** Counts the pods, and charges each empty place to a zone. `open` are the vacancies not yet filled, oldest first. */
  count(census: Census, open: readonly Vacancy[]): void {
    for (const pod of this.established) if (census.selects(pod)) census.countPod(pod);
    const vacated = open.filter((vacancy) => vacancy.hadBeenReady);
    this.chargeVacated(census, vacated);
    const falseStarts = open.filter((vacancy) => !vacancy.hadBeenReady);
    this.chargeUnexplained(census, vacated, falseStarts);
  }

  // Nothing tells which replacement is whose. So each zone is charged its vacancies, up to the number of empty places.
  private chargeVacated(census: Census, vacated: readonly Vacancy[]): void {
    const wanted = Math.max(this.wanted, ...vacated.map(({ reservation }) => reservation?.owner?.wanted ?? 0));
    const emptyPlaces = Math.max(1, wanted + this.surge - this.established.length);
    const selected = vacated.filter((vacancy) => census.selects(vacancy));
    const placeOf = (vacancy: Vacancy): string => `${census.zoneOf(vacancy)} ${census.partOf(vacancy).partition}`;
    for (const vacancies of groupBy(selected, placeOf).values()) {
      for (const vacancy of vacancies.slice(-emptyPlaces)) {
        const { name, leftAt, labels } = vacancy;
        census.countAbsent(census.zoneOf(vacancy), { pod: name, cause: 'Replacing', since: leftAt }, labels);
      }
    }
  }

  // Empty places that no known departure accounts for: a scale-up, or a loss from before this process started.
  private chargeUnexplained(census: Census, vacated: readonly Vacancy[], falseStarts: Vacancy[]): void {
    const emptyPlaces = this.wanted - this.established.length;
    const firstLeftAt = Math.min(...vacated.map(({ leftAt }) => leftAt));
    // A vacancy stays open until all of its time are filled, so some of them may no longer be empty.
    const refilled = this.established.filter(({ createdAt }) => createdAt >= firstLeftAt).length;
    const explained = Math.max(Math.min(1, vacated.length), vacated.length - refilled);
    const older = this.startedBefore(firstLeftAt);
    const stuck = Math.min(emptyPlaces, older.length - this.surge);
    const unexplained = Math.max(emptyPlaces - explained, stuck);
    if (unexplained <= 0) return;

    // Nothing tells which pod is a replacement, which an addition and which the surge pod, so each that may be counts.
    for (const pod of unexplained > stuck ? this.starting : older) {
      if (census.selects(pod)) census.countPod(pod, pod.node === undefined ? falseStarts.pop() : undefined);
    }
    const missing = Math.min(unexplained, emptyPlaces - this.starting.length);
    const labels = this.replicaSets.find((set) => set.wanted > 0)?.templateLabels;
    for (let index = 1; index <= Math.min(missing, MOST_MISSING_NAMED); index++) {
      const pod = `pod ${index} of ${this.ownerName}`;
      census.countAbsent(census.knownZoneOf(falseStarts.pop()) ?? unknownZone(pod), { pod, cause: 'Missing' }, labels);
    }
    if (missing > MOST_MISSING_NAMED) census.countUnnamed(this.ownerName, missing - MOST_MISSING_NAMED);
  }

  private startedBefore(time: number): Pod[] {
    return this.starting.filter((pod) => pod.createdAt < time);
  }
}
