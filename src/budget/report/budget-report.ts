import { naturally } from '../../runtime/text.js';
import type { Zone } from '../../topology/zone.js';
import type { Census, LossCause } from '../count/census.js';
import { budgetsIn } from '../count/snapshot.js';
import type { Opening } from '../history.js';
import type { Turn } from '../ledger.js';
import { allowedIn, refuseReady } from '../policy/rule.js';
import type { Refusal } from '../policy/verdict.js';
import { isEnforced, PolicyJudge, type PolicyRefusal } from '../state/policies.js';
import type { BudgetState } from '../state/state.js';
import { limitsCondition } from './health.js';

export interface ZoneReport {
  name: string;
  expected: number;
  healthy: number;
  /** How many Ready pods may go now. */
  allowed: number;
  /** Why none may, if so. */
  blockedBy?: Refusal['reason'] | PolicyRefusal['reason'];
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

function reportZone(census: Census, zone: Zone, turns: readonly Turn[], policies: PolicyJudge): ZoneReport {
  const held = census
    .podsIn(zone)
    .filter(({ name }) => !census.lossesIn(zone).has(name))
    .map((pod) => policies.refusalsOf(pod).find(isEnforced));
  const allowed = Math.min(allowedIn(census, zone, turns), held.filter((refusal) => !refusal).length);
  const byPolicy = allowed > 0 ? undefined : held.find(Boolean);
  const part = allowed > 0 ? undefined : census.parts().find((candidate) => candidate.healthyIn(zone) > 0);
  const losses = [...census.lossesIn(zone).values()].sort((left, right) => naturally(left.pod, right.pod));
  return {
    name: zone,
    expected: census.expectedIn(zone),
    healthy: census.healthyIn(zone),
    allowed,
    blockedBy: byPolicy?.reason ?? (part && refuseReady(part, zone, '', turns)?.reason),
    policy: byPolicy?.policy.name,
    unavailable: losses.map(({ pod, cause, since }) => ({
      pod,
      cause,
      since: since ? new Date(since).toISOString() : undefined,
    })),
  };
}

export function reportBudgets(state: BudgetState): BudgetReport[] {
  const policies = new PolicyJudge(state);
  return [...state.budgets.namespaces()].sort(naturally).flatMap((namespace) => {
    const { censuses, ledger, excess } = state.snapshot(namespace);
    if (excess)
      return budgetsIn(state, namespace).map(({ name, spec, status }) => ({
        namespace,
        name,
        spec,
        zones: [],
        problems: [limitsCondition(excess).message],
        history: status?.history ?? [],
      }));
    return censuses.map((census) => {
      const { name, spec, status } = census.budget;
      const failing = status?.conditions?.filter((condition) => condition.status === 'False');
      const problems = failing?.map(({ message }) => message) ?? ['It has no status yet. Is Zonewarden running?'];
      const zones = census.zones().map((zone) => reportZone(census, zone, ledger.spec.turns, policies));
      return { namespace, name, spec, zones, problems, history: status?.history ?? [] };
    });
  });
}
