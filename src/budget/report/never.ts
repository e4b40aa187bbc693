// What keeps a pod from being evicted however long one waits.
import { listSome } from '../../runtime/text.js';
import { Fleets } from '../../topology/fleet.js';
import { isLeaving, type Pod } from '../../topology/pod.js';
import { type Census } from '../count/census.js';
import { replacesFirst } from '../policy/replace-first.js';
import type { BudgetState } from '../state/state.js';
import { blockingBuiltInBudgets, builtInBudgetsOf } from '../policy/built-in-budget.js';
import { floorOf } from '../policy/floor.js';
import { overrideOf } from '../policy/override.js';

export interface Never {
  reason: 'ZoneLimitReached' | 'BelowFloor' | 'BuiltInBudget';
  budget?: string;
  cause: string;
  remedy: string;
}

function byBuiltInBudgets({ topology, scales }: BudgetState, pod: Pod, hasSpare: boolean): Never[] {
  const names = blockingBuiltInBudgets(topology, pod, []);
  const reason = 'BuiltInBudget';
  if (names.length > 1) {
    const cause = `the API server evicts no pod that has several PodDisruptionBudgets: ${listSome(names)}`;
    return [{ reason, cause, remedy: 'Narrow or delete all but one of those PodDisruptionBudgets.' }];
  }
  const [budget] = names.length > 0 ? builtInBudgetsOf(topology, pod) : [];
  if (!budget?.isObserved || !pod.ready) return [];
  // With a whole number for minAvailable, the status counts only the pods that exist just now.
  const fleet = new Fleets(topology, scales, pod.namespace).of(pod.owner);
  const pods = Math.max(budget.expectedPods, 'wanted' in fleet ? fleet.wanted : 0) + Number(hasSpare);
  if (budget.expectedPods === 0 || budget.desiredHealthy < pods) return [];
  const cause = `PodDisruptionBudget ${budget.name} wants ${budget.desiredHealthy} of ${pods} pods, and so can never allow an eviction`;
  return [
    { reason, cause, remedy: `Add pods, or let PodDisruptionBudget ${budget.name} allow one to be unavailable.` },
  ];
}

export function neverEvictable(state: BudgetState, pod: Pod, now: number): Never[] {
  if (isLeaving(pod)) return [];
  const isJudged = pod.ready && state.budgets.in(pod.namespace).size > 0 && !overrideOf(state, pod, now);
  const censuses = isJudged ? state.snapshot(pod.namespace).censuses.filter((census) => census.selects(pod)) : [];
  const isReplacedFirst = ({ budget }: Census): boolean => replacesFirst(state.topology, budget, pod);
  const byBudgets = censuses.flatMap((whole): Never | [] => {
    const { name: budget, spec } = whole.budget;
    if (spec.enforcement === 'Warn' || isReplacedFirst(whole)) return [];
    const census = whole.partOf(pod);
    if (census.limitOf(census.zoneOf(pod)) === 0) {
      const cause = `maxUnavailable is 0 in budget ${budget}`;
      return { reason: 'ZoneLimitReached', budget, cause, remedy: `Raise maxUnavailable in budget ${budget}.` };
    }
    const [floor = 0, { expected }] = [floorOf(census), census.totals()];
    if (floor < expected) return [];
    const cause = `budget ${budget} keeps ${floor} of ${expected} pods available, so none can go`;
    return { reason: 'BelowFloor', budget, cause, remedy: `Add pods, or lower minAvailable in budget ${budget}.` };
  });
  return [...byBudgets, ...byBuiltInBudgets(state, pod, censuses.some(isReplacedFirst))];
}
