// Where a reservation or a departure stands, judged from one replica's view.
import { isAtLeast } from '../../kube/identity.js';
import { matches } from '../../kube/selector.js';
import type { Fleet, InterchangeableFleet, UncountedFleet } from '../../topology/fleet.js';
import { isFinished, isLeaving, type Pod } from '../../topology/pod.js';
import { wantsPod } from '../../topology/workload.js';
import type { Reservation } from '../ledger.js';
import type { InterchangeablePods } from './interchangeable-pods.js';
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
  podsOf(fleet: InterchangeableFleet): InterchangeablePods;
}

function isUnseen({ podVersion, budgetVersion, owner }: Reservation, fleet: Fleet, evidence: Evidence): boolean {
  if (!isAtLeast(evidence.podsVersion, podVersion)) return true;
  // Without an owner's count, what is missing depends on a budget's `expectedPods`.
  if (fleet.kind === 'uncounted') return !isAtLeast(evidence.budgetsVersion, budgetVersion);
  return fleet.kind !== 'unknown' && fleet.owner.uid === owner?.uid && fleet.generation < (owner.generation ?? 0);
}

/** Whether the StatefulSet was already scaling this pod away when its eviction was approved. */
export function wasSurplus({ name, owner }: Pick<Reservation, 'name' | 'owner'>): boolean {
  return (
    owner?.wanted !== undefined && !wantsPod({ wanted: owner.wanted, firstOrdinal: owner.firstOrdinal ?? 0 }, name)
  );
}

function uncountedPhase(vacancy: Vacancy, fleet: UncountedFleet, evidence: Evidence): VacancyPhase {
  const groups = evidence.scopes
    .filter(({ budget }) => matches(budget.spec.selector, vacancy.labels))
    .map(({ group }) => group);
  if (groups.some((group) => group && !group.hasFilled(vacancy))) return 'open';
  if (groups.length > 0 && !groups.includes(undefined)) return 'settled';
  const namesake = evidence.podNamed(vacancy.name);
  if (namesake && !isFinished(namesake)) return 'open';
  if (!fleet.owner || namesake?.phase === 'Succeeded') return 'settled';
  const ready = fleet.pods.filter((pod) => evidence.isAvailable(pod)).length;
  return ready >= (vacancy.reservation?.owner?.wanted ?? Infinity) ? 'settled' : 'doubtful';
}

export function phaseOf(vacancy: Vacancy, fleet: Fleet, evidence: Evidence): VacancyPhase {
  const { reservation } = vacancy;
  if (reservation && isUnseen(reservation, fleet, evidence)) return 'unseen';
  const namesake = evidence.podNamed(vacancy.name);
  if (namesake?.uid === vacancy.uid && !isLeaving(namesake)) return 'inFlight';
  if (namesake && namesake.uid !== vacancy.uid && namesake.hasBeenReady) return 'settled';

  switch (fleet.kind) {
    case 'named':
      if (wantsPod(fleet, vacancy.name)) return 'open';
      return !reservation || wasSurplus(reservation) ? 'settled' : 'unconfirmed';
    case 'interchangeable': {
      const group = evidence.podsOf(fleet);
      if (!group.hasFilled(vacancy)) return vacancy.hadBeenReady ? 'open' : 'doubtful';
      return group.hasFilled(vacancy, reservation?.owner?.wanted) ? 'settled' : 'unconfirmed';
    }
    case 'uncounted':
      return uncountedPhase(vacancy, fleet, evidence);
    case 'unknown':
      if (fleet.cause !== 'absent') return 'open';
      return reservation ? 'unconfirmed' : 'settled';
  }
}
