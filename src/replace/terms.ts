import {
  asksToReplaceFirst,
  describePolicyRefusal,
  describeRefusal,
  isBeingReplaced,
  isEnforced,
  PolicyJudge,
  refuseReady,
  type BudgetState,
  type Census,
} from '../budget/index.js';
import type { Pod } from '../topology/pod.js';

export function censusesOver(state: BudgetState, pod: Pod): Census[] {
  const { censuses } = state.snapshot(pod.namespace);
  return censuses
    .filter((census) => census.selects(pod) && census.budget.spec.enforcement === 'Enforce')
    .map((census) => census.partOf(pod));
}

/** What holds a replacement back before it starts, or an eviction once it has. */
export function holdOn(state: BudgetState, pod: Pod): { reason: string; message: string } | undefined {
  const isStarted = isBeingReplaced(pod);
  const byPolicy = new PolicyJudge(state)
    .refusalsOf(pod)
    .find(
      (refusal) =>
        isEnforced(refusal) && (!isStarted || refusal.reason === 'Frozen' || refusal.reason === 'ZoneNotListed'),
    );
  if (byPolicy) return { reason: byPolicy.reason, message: describePolicyRefusal(byPolicy) };
  for (const census of isStarted ? [] : censusesOver(state, pod)) {
    const { budget, checks } = census;
    const zone = census.zoneOf(pod);
    // No pod is lost, so only the time and the application's health can speak against it.
    const refusal = !asksToReplaceFirst(budget)
      ? refuseReady(census, zone, pod.name, [])
      : checks.window?.closure
        ? ({ reason: 'OutsideWindow', budget, zone, ...checks.window.closure } as const)
        : checks.wait && ({ reason: 'CheckFailing', budget, zone, wait: checks.wait } as const);
    if (refusal) return { reason: refusal.reason, message: describeRefusal(refusal, state.clock.wallTime()) };
  }
  return undefined;
}
