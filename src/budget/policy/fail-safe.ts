// What is said when nothing can be counted.
import { matches } from '../../kube/selector.js';
import type { Pod } from '../../topology/pod.js';
import { zoneBy, type Zone } from '../../topology/zone.js';
import { budgetsIn } from '../count/snapshot.js';
import type { User } from '../subjects.js';
import type { JudgeView } from './ahead.js';
import { judges, type Eviction } from './eviction.js';
import { overrideOf } from './override.js';
import { closureOf, isGoverned, policiesOver } from './policies.js';
import { conclude, verdictOf, type Failure, type Judgement, type Obstacle, type Verdict } from './verdict.js';

/** Every budget that selects the pod refuses, and no opening counts. Without the pod, any of the namespace's might. */
export function judgeBlind(
  view: JudgeView,
  { namespace }: { namespace: string },
  pod: Pod | undefined,
  deletedBy: User | undefined,
  reason: Failure,
  cause: string,
): Judgement {
  const zoneIn = (keys: { topologyKey: string }): Zone => zoneBy(view.topology, keys, pod ?? {}) ?? '(unknown)';
  const byBudgets = budgetsIn(view, namespace)
    .filter((budget) => judges(budget, deletedBy) && (!pod || matches(budget.spec.selector, pod.labels)))
    .map((budget) => ({ reason, cause, source: 'budget' as const, budget, zone: zoneIn(budget.spec) }));
  const byPolicies = policiesOver(view, namespace).flatMap((policy): Obstacle | [] => {
    const zone = zoneIn(policy.spec);
    const needsCount = !pod || (policy.spec.sameZone && byBudgets.length > 0);
    const why = closureOf(view, policy, zone) ?? (needsCount && { reason, cause });
    return why && (!pod || (pod.ready && isGoverned(policy, pod))) ? { ...why, source: 'policy', policy, zone } : [];
  });
  return conclude([...byBudgets, ...byPolicies], pod && overrideOf(view, pod), byBudgets);
}

/** An override passes all the same, though it cannot be charged. A pod that is cached as unready may be Ready by now. */
export function failSafe(view: JudgeView, eviction: Eviction, reason: Failure, cause: string, live?: Pod): Verdict {
  const cached = view.topology.pods.get(eviction.namespace, eviction.name);
  const pod = live ?? (cached && { ...cached, ready: true });
  const judgement = judgeBlind(view, eviction, pod, eviction.deletedBy, reason, cause);
  return verdictOf(judgement, judgement.warnings.length > 0 ? 'NotEnforced' : 'NotSelected');
}
