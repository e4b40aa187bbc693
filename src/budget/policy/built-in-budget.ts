import { matches } from '../../kube/selector.js';
import type { BuiltInBudget } from '../../topology/built-in-budget.js';
import type { Labelled } from '../../topology/pod.js';
import type { Topology } from '../../topology/topology.js';
import type { Census } from '../count/census.js';
import type { Case } from './eviction.js';
import { fewestLeft, majorityOf } from './floor.js';
import { isSpare } from './replace-first.js';
import type { Cause, Obstacle } from './verdict.js';

/** Passes over our backstops unless asked, since an approved pod is let out of them. */
export function builtInBudgetsOf(topology: Topology, pod: Labelled, withBackstops = false): BuiltInBudget[] {
  const all = [...topology.builtInBudgets.in(pod.namespace).values()];
  return all.filter(({ selector, backstop }) => (withBackstops || !backstop) && matches(selector, pod.labels));
}

/** A budget that only warns lets out of its backstop just the pods that it would allow. */
export function withholdsRelease({ source, budget }: Obstacle): boolean {
  return source === 'budget' && budget?.spec.enforcement === 'Warn' && budget.spec.backstop === true;
}

/** How many evictions the API server would let past its own check, or why not this one. */
export function byBuiltInBudget(
  { view, snapshot, pod, ahead, isUnguarded, isReplacing }: Case,
  isWithheld: boolean,
): number | Cause {
  // A pod that is replaced first is not let out of its backstop, which has a spare by then.
  const withBackstops = isUnguarded || !view.releases() || isReplacing || isWithheld;
  const budgets = pod.phase === 'Pending' ? [] : builtInBudgetsOf(view.topology, pod, withBackstops);
  const [budget] = budgets;
  if (!budget) return Infinity;
  const refusal = { reason: 'BuiltInBudget' as const, names: budgets.map(({ name }) => name) };
  // The API server evicts no pod that has two.
  if (budgets.length > 1) return { ...refusal, lasting: true };

  const { isObserved, currentHealthy, desiredHealthy, expectedPods, disruptionsAllowed } = budget;
  const isMet = currentHealthy >= desiredHealthy && desiredHealthy > 0;
  if (!pod.ready && (budget.alwaysAllowsUnhealthy || isMet)) return Infinity;
  if (budget.failure && !budget.backstop) return { ...refusal, lasting: true, failure: budget.failure };
  // With a whole number for minAvailable, the status counts only the pods that exist just now.
  const fleet = snapshot.fleets.of(pod.owner);
  const pods = Math.max(expectedPods, 'wanted' in fleet ? fleet.wanted : 0) + Number(isReplacing);
  const lasting = isObserved && pod.ready && expectedPods > 0 && desiredHealthy >= pods;
  if (isReplacing && !lasting && !isSpare(view, pod)) return Infinity;
  const allowed = ahead.isRecovered ? pods - desiredHealthy : isObserved ? disruptionsAllowed : 0;
  const room = allowed - ahead.spentOf(budget, pod);
  return room > 0 ? room : { ...refusal, lasting, wants: `${desiredHealthy} of ${pods}` };
}

/** What a built-in budget protects that this zone budget would not, if anything. Nobody may be advised to relax it then. */
export function soleProtectionOf(
  builtIn: BuiltInBudget,
  census: Census,
): 'somePods' | 'everything' | 'majority' | 'copies' | undefined {
  const pods = census.pods();
  if (pods.some(({ labels }) => !matches(builtIn.selector, labels))) return 'somePods';
  const { enforcement, copies, zoneLabel } = census.budget.spec;
  if (enforcement !== 'Enforce') return 'everything';
  const room = Math.max(0, builtIn.expectedPods - builtIn.desiredHealthy);
  const isKept = (part: Census): boolean =>
    fewestLeft(part) < majorityOf(part) && part.totals().expected - room >= majorityOf(part);
  if (census.parts().some(isKept)) return 'majority';
  const isStateless = census.fleets.length === 1 && census.fleets[0]?.owner?.kind === 'Deployment';
  return isStateless || copies?.length || zoneLabel ? undefined : 'copies';
}
