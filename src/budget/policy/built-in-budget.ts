import { matches } from '../../kube/selector.js';
import type { BuiltInBudget } from '../../topology/built-in-budget.js';
import type { Pod } from '../../topology/pod.js';
import type { Topology } from '../../topology/topology.js';
import type { Census } from '../count/census.js';
import type { Reservation } from '../ledger.js';
import { fewestLeft, majorityOf } from './floor.js';

/** Passes over our backstops unless asked, since an approved pod is let out of them. */
export function builtInBudgetsOf(topology: Topology, pod: Pod, withBackstops = false): BuiltInBudget[] {
  const all = [...topology.builtInBudgets.in(pod.namespace).values()];
  return all.filter(({ selector, backstop }) => (withBackstops || !backstop) && matches(selector, pod.labels));
}

/**
 * The PodDisruptionBudgets for which the API server would refuse this eviction after we had approved it.
 * `justApproved` are evictions on their way to that same check, which will use up its room first.
 */
export function blockingBuiltInBudgets(
  topology: Topology,
  pod: Pod,
  justApproved: readonly Pick<Reservation, 'name' | 'labels'>[],
  withBackstops = false,
): string[] {
  if (pod.phase === 'Pending') return [];
  const budgets = builtInBudgetsOf(topology, pod, withBackstops);
  const [budget] = budgets;
  // The API server evicts no pod that has two.
  if (!budget || budgets.length > 1) return budgets.map(({ name }) => name);

  const isMet = budget.currentHealthy >= budget.desiredHealthy && budget.desiredHealthy > 0;
  if (!pod.ready && (budget.alwaysAllowsUnhealthy || isMet)) return [];
  const counted = new Set(budget.disruptedPods);
  const ahead = justApproved.filter(
    ({ name, labels }) =>
      name !== pod.name &&
      !counted.has(name) &&
      topology.pods.get(pod.namespace, name)?.ready &&
      matches(budget.selector, labels),
  );
  return budget.isObserved && budget.disruptionsAllowed > ahead.length ? [] : [budget.name];
}

/** What a built-in budget protects that this zone budget would not, if anything. Nobody may be advised to relax it then. */
export function soleProtectionOf(builtIn: BuiltInBudget, census: Census): 'somePods' | 'majority' | undefined {
  const pods = census.zones().flatMap((zone) => census.podsIn(zone));
  if (pods.some(({ labels }) => !matches(builtIn.selector, labels))) return 'somePods';
  const room = Math.max(0, builtIn.expectedPods - builtIn.desiredHealthy);
  const isKept = (part: Census): boolean =>
    fewestLeft(part) < majorityOf(part) && part.totals().expected - room >= majorityOf(part);
  return census.parts().some(isKept) ? 'majority' : undefined;
}
