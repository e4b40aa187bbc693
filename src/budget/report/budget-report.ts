import { naturally } from '../../runtime/text.js';
import type { Zone } from '../../topology/zone.js';
import type { Census, LossCause } from '../count/census.js';
import { budgetsIn } from '../count/snapshot.js';
import type { Opening } from '../history.js';
import { Ahead } from '../policy/ahead.js';
import type { Obstacle } from '../policy/verdict.js';
import { allowedIn } from '../policy/what-if.js';
import type { BudgetState } from '../state/state.js';
import { limitsCondition } from './health.js';

export interface ZoneReport {
  name: string;
  expected: number;
  healthy: number;
  /** How many Ready pods may go now. */
  allowed: number;
  /** With `copies`: how many groups its loss would break. */
  groupsAtRisk?: number;
  /** Why none may, if so. */
  blockedBy?: Obstacle['reason'];
  /** The ZonePolicy that holds it, if one does. */
  policy?: string;
  unavailable: { pod: string; cause: LossCause; since?: string }[];
}

export interface BudgetReport {
  namespace: string;
  name: string;
  spec: Census['budget']['spec'];
  zones: ZoneReport[];
  problems: string[];
  history: Opening[];
}

function reportZone(state: BudgetState, ahead: Ahead, census: Census, zone: Zone): ZoneReport {
  const { pods: allowed, stop } = allowedIn(state, ahead, census, zone);
  const losses = [...census.lossesIn(zone).values()].sort((left, right) => naturally(left.pod, right.pod));
  return {
    name: zone,
    expected: census.expectedIn(zone),
    healthy: census.healthyIn(zone),
    allowed,
    groupsAtRisk: census.budget.status?.zones?.find(({ name }) => name === zone)?.groupsAtRisk,
    ...(allowed === 0 && { blockedBy: stop?.reason, policy: stop?.policy?.name }),
    unavailable: losses.map(({ pod, cause, since }) => ({
      pod,
      cause,
      since: since ? new Date(since).toISOString() : undefined,
    })),
  };
}

export function reportBudgets(state: BudgetState): BudgetReport[] {
  const ahead = new Ahead(state);
  return [...state.budgets.namespaces()].sort(naturally).flatMap((namespace) => {
    const { censuses, excess } = ahead.snapshot(namespace);
    return budgetsIn(state, namespace).map(({ name, spec, status }, index) => {
      const census = censuses[index];
      const failing = status?.conditions?.filter((condition) => condition.status === 'False');
      const reported = failing?.map(({ message }) => message) ?? ['It has no status yet. Is Zonewarden running?'];
      const problems = excess ? [limitsCondition(excess).message] : reported;
      const zones = census?.zones().map((zone) => reportZone(state, ahead, census, zone)) ?? [];
      return { namespace, name, spec, zones, problems, history: status?.history ?? [] };
    });
  });
}
