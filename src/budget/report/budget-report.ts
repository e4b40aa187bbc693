import { naturally } from '../../runtime/text.js';
import type { Zone } from '../../topology/zone.js';
import type { Census, LossCause } from '../count/census.js';
import { budgetsIn } from '../count/snapshot.js';
import type { Turn } from '../ledger.js';
import { allowedIn, refuseReady } from '../policy/rule.js';
import type { Refusal } from '../policy/verdict.js';
import type { BudgetState } from '../state/state.js';
import { limitsCondition } from './health.js';

export interface ZoneReport {
  name: string;
  expected: number;
  healthy: number;
  /** How many Ready pods may go now. */
  allowed: number;
  /** Why none may, if so. */
  blockedBy?: Refusal['reason'];
  unavailable: { pod: string; cause: LossCause; since?: string }[];
}

export interface BudgetReport {
  namespace: string;
  name: string;
  spec: Census['budget']['spec'];
  zones: ZoneReport[];
  problems: string[];
}

function reportZone(census: Census, zone: Zone, turns: readonly Turn[]): ZoneReport {
  const allowed = allowedIn(census, zone, turns);
  const part = allowed > 0 ? undefined : census.parts().find((candidate) => candidate.healthyIn(zone) > 0);
  const losses = [...census.lossesIn(zone).values()].sort((left, right) => naturally(left.pod, right.pod));
  return {
    name: zone,
    expected: census.expectedIn(zone),
    healthy: census.healthyIn(zone),
    allowed,
    blockedBy: part && refuseReady(part, zone, '', turns)?.reason,
    unavailable: losses.map(({ pod, cause, since }) => ({
      pod,
      cause,
      since: since ? new Date(since).toISOString() : undefined,
    })),
  };
}

export function reportBudgets(state: BudgetState): BudgetReport[] {
  return [...state.budgets.namespaces()].sort(naturally).flatMap((namespace) => {
    const { censuses, ledger, excess } = state.snapshot(namespace);
    if (excess)
      return budgetsIn(state, namespace).map(({ name, spec }) => ({
        namespace,
        name,
        spec,
        zones: [],
        problems: [limitsCondition(excess).message],
      }));
    return censuses.map((census) => {
      const { name, spec, status } = census.budget;
      const failing = status?.conditions?.filter((condition) => condition.status === 'False');
      const problems = failing?.map(({ message }) => message) ?? ['It has no status yet. Is Zonewarden running?'];
      const zones = census.zones().map((zone) => reportZone(census, zone, ledger.spec.turns));
      return { namespace, name, spec, zones, problems };
    });
  });
}
