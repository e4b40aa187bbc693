// Which budgets need no recount.
import { DEPLOYMENTS, STATEFUL_SETS } from '../../kube/resources.js';
import type { Fleet } from '../../topology/fleet.js';
import { isKind } from '../../topology/owner-reader.js';
import type { Ledger } from '../ledger.js';
import type { InterchangeablePods } from './interchangeable-pods.js';
import type { FleetVacancy, Scope } from './scope.js';

/** The UIDs of the owners in the scope, with the ReplicaSets in between. */
export function ownersIn({ fleets }: Scope): Set<string | undefined> {
  return new Set(
    [...fleets]
      .flatMap((fleet) => (fleet.owner ? [fleet.owner, ...('replicaSets' in fleet ? fleet.replicaSets : [])] : []))
      .map(({ uid }) => uid),
  );
}

/** Whether a vacancy or a held zone has a part in the scope's count. */
export function isInvolved(scope: Scope, vacancies: readonly FleetVacancy[], { spec }: Ledger): boolean {
  const { census, memory } = scope;
  return (
    vacancies.some(
      ({ vacancy, fleet }) => census.selects(vacancy) || (fleet.owner && memory.owners.has(fleet.owner.uid)),
    ) || (spec.recoveries ?? []).some(({ budget }) => budget === census.budget.name)
  );
}

/** Whether the count would come out the same until one of its own pods or owners changes. */
export function isAtRest(scope: Scope, entries: readonly FleetVacancy[], ledger: Ledger): boolean {
  const { census, fleets, interchangeable } = scope;
  const { checks, copies, windows, expectedPods } = census.budget.spec;
  const isWatched = (fleet: Fleet): boolean =>
    !fleet.owner ||
    (fleet.kind !== 'unknown' && (isKind(fleet.owner, STATEFUL_SETS) || isKind(fleet.owner, DEPLOYMENTS)));
  const isFull = ({ memory: { open, unexplained } }: InterchangeablePods): boolean =>
    open.length + unexplained.pods.length + unexplained.missing === 0;
  return (
    !checks?.length &&
    !copies?.length &&
    !windows?.length &&
    expectedPods === undefined &&
    [...fleets].every(isWatched) &&
    [...interchangeable.values()].every(isFull) &&
    !isInvolved(scope, entries, ledger)
  );
}
