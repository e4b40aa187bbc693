import { isDeepStrictEqual } from 'node:util';
import { unless, type ConditionInput, type Problem } from '../../kube/conditions.js';
import { listSome } from '../../runtime/text.js';
import type { JudgeView } from '../policy/ahead.js';
import type { BackstopPlan } from '../policy/backstop.js';

const TWO = 'selects some of these pods, and Kubernetes evicts no pod that has two';

function problemOf(view: JudgeView, plan: BackstopPlan, failure?: string): Problem {
  const subject = `PodDisruptionBudget ${plan.name}`;
  if (!view.releases()) {
    const effect = `${subject}, if it is still there, is no longer kept up and allows one pod`;
    return ['BackstopsSwitchedOff', `The chart's budgets.backstops is false. ${effect}.`];
  }
  if (plan.kind === 'builtIn') {
    const cause = `PodDisruptionBudget ${listSome(plan.others)} ${TWO}`;
    return ['OtherBuiltInBudget', `${cause}. The backstop appears once that is deleted.`];
  }
  if (plan.kind === 'nameTaken') return ['BackstopNameTaken', `${subject} is not Zonewarden's. Rename it.`];
  if (plan.kind !== 'own')
    return ['OtherBackstop', `The backstop of budget ${plan.other.name} ${TWO}. Give one budget all of them.`];
  const stored = view.topology.builtInBudgets.get(plan.budget.namespace, plan.name);
  if (stored?.isObserved && isDeepStrictEqual(stored.backstop?.spec, plan.spec)) return undefined;
  if (failure) return ['BackstopNotWritten', `${subject} could not be written: ${failure}`];
  return ['BackstopPending', `${subject} is not up to date yet.`];
}

/** `failure` is why the last write of the backstop failed, if it did. */
export function backstopCondition(
  view: JudgeView,
  own: BackstopPlan,
  all: BackstopPlan[],
  failure?: string,
): ConditionInput {
  const plan = (own.kind === 'covered' && all.find(({ budget }) => budget === own.other)) || own;
  const allIsWell = `PodDisruptionBudget ${plan.name} allows one pod at a time without Zonewarden.`;
  return unless('Backstopped', problemOf(view, plan, failure), allIsWell);
}
