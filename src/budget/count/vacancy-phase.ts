// Where a reservation or a departure stands, judged from one replica's view.
import { isAtLeast } from '../../kube/identity.js';
import {
  isWantedBy,
  type Fleet,
  type InterchangeableFleet,
  type NamedFleet,
  type UncountedFleet,
} from '../../topology/fleet.js';
import { isFinished, isLeaving, isTerminating, type Pod } from '../../topology/pod.js';
import { wantsPod } from '../../topology/workload.js';
import type { Reservation } from '../ledger.js';
import { wasInStatefulSet } from './owners.js';
import type { Scope } from './scope.js';
import type { Vacancy } from './vacancy.js';

export type VacancyPhase =
  /** The view is older than the approval, so it can say nothing. */
  | 'unseen'
  /** The pod is still there. */
  | 'inFlight'
  /** The pod has left and its replacement is awaited. */
  | 'open'
  /** The same, but nothing promises a replacement, so it is given up after a time. */
  | 'doubtful'
  /** The view says that the owner shrank or went, which only a live read can confirm. */
  | 'unconfirmed'
  | 'settled';

export interface Evidence {
  podsVersion: string;
  budgetsVersion: string;
  scopes: readonly Scope[];
  isAvailable(pod: Pod): boolean;
  podNamed(name: string): Pod | undefined;
  /** Whether a pod with no owner, and a name like this one's, is still there. */
  hasOrphansLike(name: string): boolean;
}

function isUnseen({ podVersion, budgetVersion, owner }: Reservation, fleet: Fleet, evidence: Evidence): boolean {
  if (!isAtLeast(evidence.podsVersion, podVersion)) return true;
  // Without an owner's count, what is missing depends on a budget's `expectedPods`.
  if (fleet.kind === 'uncounted') return !isAtLeast(evidence.budgetsVersion, budgetVersion);
  return fleet.kind !== 'unknown' && fleet.owner.uid === owner?.uid && fleet.generation < (owner.generation ?? 0);
}

/** Whether the StatefulSet was already scaling this pod away when its eviction was approved. */
export function wasSurplus({ name, owner, heldScaleDown }: Reservation): boolean {
  if (heldScaleDown || owner?.wanted === undefined || owner.kind !== 'StatefulSet') return false;
  return !wantsPod({ wanted: owner.wanted, firstOrdinal: owner.firstOrdinal ?? 0 }, name);
}

/** It ended by itself, and nothing is bound to restart or replace it. */
function hasRunItsCourse(pod: Pod | undefined): boolean {
  return (
    pod !== undefined &&
    isFinished(pod) &&
    !isTerminating(pod) &&
    (pod.runsToCompletion || !pod.owner || pod.owner.kind === 'Job')
  );
}

function namedPhase({ name, uid, reservation }: Vacancy, fleet: NamedFleet, evidence: Evidence): VacancyPhase {
  if (isWantedBy(fleet, name) || (reservation?.heldScaleDown && evidence.podNamed(name)?.uid === uid)) return 'open';
  return !reservation || wasSurplus(reservation) ? 'settled' : 'unconfirmed';
}

function interchangeablePhase(vacancy: Vacancy, fleet: InterchangeableFleet, { scopes }: Evidence): VacancyPhase {
  const counts = scopes.flatMap(({ interchangeable }) => interchangeable.get(fleet) ?? []);
  // The budget that approved it may be gone, or not in the view yet.
  if (counts.length === 0) {
    const everReady = fleet.pods.filter((pod) => pod.hasBeenReady && !isLeaving(pod));
    return everReady.length < fleet.wanted ? 'doubtful' : 'settled';
  }
  const open = counts.flatMap((pods) => pods.openVacancyOf(vacancy) ?? []);
  if (open.length === 0) return 'settled';
  return open.every(({ isUnconfirmed }) => isUnconfirmed) ? 'unconfirmed' : 'open';
}

function uncountedPhase(vacancy: Vacancy, fleet: UncountedFleet, evidence: Evidence): VacancyPhase {
  // `expectedPods` can only hold a zone longer.
  if (evidence.scopes.some(({ expected }) => expected?.pods.openVacancyOf(vacancy))) return 'open';
  const namesake = evidence.podNamed(vacancy.name);
  if (hasRunItsCourse(vacancy.last ?? namesake)) return 'settled';
  if (namesake && !isFinished(namesake)) return 'open';
  const isEnding = namesake !== undefined && isTerminating(namesake);
  if (!fleet.owner) {
    if (isEnding) return vacancy.reservation ? 'open' : 'doubtful';
    return wasInStatefulSet(vacancy.labels) && evidence.hasOrphansLike(vacancy.name) ? 'doubtful' : 'settled';
  }
  const available = fleet.pods.filter((pod) => evidence.isAvailable(pod)).length;
  if (available >= (vacancy.reservation?.owner?.wanted ?? Infinity)) return 'settled';
  return isEnding && vacancy.reservation ? 'open' : 'doubtful';
}

export function phaseOf(vacancy: Vacancy, fleet: Fleet, evidence: Evidence): VacancyPhase {
  const { reservation } = vacancy;
  if (reservation && isUnseen(reservation, fleet, evidence)) return 'unseen';
  const namesake = evidence.podNamed(vacancy.name);
  if (namesake?.uid === vacancy.uid && !isLeaving(namesake)) return 'inFlight';
  if (
    namesake &&
    namesake.uid !== vacancy.uid &&
    namesake.hasBeenReady &&
    (vacancy.last || reservation || !isLeaving(namesake))
  )
    return 'settled';

  switch (fleet.kind) {
    case 'named':
      return namedPhase(vacancy, fleet, evidence);
    case 'interchangeable':
      return interchangeablePhase(vacancy, fleet, evidence);
    case 'uncounted':
      return uncountedPhase(vacancy, fleet, evidence);
    case 'unknown':
      if (fleet.cause !== 'absent') return 'open';
      // An owner that left its pods running may be about to be made again.
      if (evidence.hasOrphansLike(vacancy.name) || fleet.pods.some((pod) => !isLeaving(pod))) return 'doubtful';
      return reservation ? 'unconfirmed' : 'settled';
  }
}
