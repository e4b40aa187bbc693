import { isDeepStrictEqual } from 'node:util';
import type { ConditionInput } from '../../kube/conditions.js';
import { listSome } from '../../runtime/text.js';
import type { View } from '../count/snapshot.js';
import type { BackstopPlan } from '../policy/backstop.js';

/** The `Backstopped` condition. `failure` is why the last write of the backstop failed, if it did. */
export function backstopCondition(
  view: View,
  plan: BackstopPlan,
  all: readonly BackstopPlan[],
  failure?: string,
): ConditionInput {
  const is = (holds: boolean, reason: string, message: string): ConditionInput => ({
    type: 'Backstopped',
    holds,
    reason,
    message,
  });
  if (view.releases?.() === false) {
    const remedy = `PodDisruptionBudget ${plan.name}, if it is still there, is no longer kept up and allows one pod`;
    return is(false, 'BackstopsSwitchedOff', `The chart's budgets.backstops is false. ${remedy}.`);
  }
  switch (plan.kind) {
    case 'builtIn':
      return is(
        false,
        'OtherBuiltInBudget',
        `PodDisruptionBudget ${listSome(plan.others)} selects some of these pods, and Kubernetes evicts no pod that has two. The backstop appears once that is deleted.`,
      );
    case 'overlapped':
      return is(
        false,
        'OtherBackstop',
        `The backstop of budget ${plan.other.name} selects some of these pods, and Kubernetes evicts no pod that has two. Give one budget all of them.`,
      );
    case 'nameTaken':
      return is(false, 'BackstopNameTaken', `PodDisruptionBudget ${plan.name} is not Zonewarden's. Rename it.`);
    case 'covered': {
      const wider = all.find(({ budget }) => budget === plan.other);
      return wider
        ? backstopCondition(view, wider, all)
        : is(false, 'BackstopPending', 'The backstop is being written.');
    }
    case 'own': {
      const stored = view.topology.builtInBudgets.get(plan.budget.namespace, plan.name);
      if (stored?.isObserved && isDeepStrictEqual(stored.backstop?.spec, plan.spec))
        return is(true, 'AsExpected', `PodDisruptionBudget ${plan.name} allows one pod at a time without Zonewarden.`);
      if (failure)
        return is(false, 'BackstopNotWritten', `PodDisruptionBudget ${plan.name} could not be written: ${failure}`);
      return is(false, 'BackstopPending', `PodDisruptionBudget ${plan.name} is not up to date yet.`);
    }
  }
}
