// What would make a workload roll.
import { MODE_LABEL, waiverAnnotation } from './names.js';
import type { Finding, Rule, Situation } from './rule.js';
import { controlPlaneLastCopy } from './rules/control-plane-last-copy.js';
import { rwoVolumeSurge } from './rules/rwo-volume-surge.js';
import { RULES, situationOf } from './situation.js';
import { withPace, type Pace, type Subject } from './subject.js';

/** Whether the workload would roll with this strategy, and put no control plane at risk. */
function rollsAs(changed: Subject, { previous, view }: Situation): boolean {
  const situation = situationOf(changed, view, previous);
  return RULES.every((rule) => {
    const finding = rule.check(situation);
    return !finding || (finding.outlook !== 'hangs' && rule !== controlPlaneLastCopy);
  });
}

/** The strategy that cures every hang, if one is safe. */
export function cureFor(situation: Situation): Required<Pace> | undefined {
  const { subject, view } = situation;
  if (subject.strategy.isDoubling) return undefined;
  const oneAtATime = { maxSurge: 0, maxUnavailable: 1 };
  // A volume that is attached to one node is free only when all of its pods have gone.
  const needsAll = rwoVolumeSurge.check(situationOf(withPace(subject, oneAtATime), view)) !== undefined;
  const pace = needsAll ? { maxSurge: 0, maxUnavailable: '100%' } : oneAtATime;
  return rollsAs(withPace(subject, pace), situation) ? pace : undefined;
}

export function waysOut(rule: Rule, finding: Finding, situation: Situation): string[] {
  const { subject } = situation;
  const isCurable = rule !== controlPlaneLastCopy && cureFor(situation) !== undefined;
  const recreated = { ...subject, strategy: { ...subject.strategy, type: 'Recreate' } };
  const toRepair = rule.isAdvisory ? `set surge.rules.${rule.id}=repair` : `label the namespace ${MODE_LABEL}=repair`;
  return [
    ...(subject.apiKind === 'Deployment' && rollsAs(recreated, situation) ? ['use the strategy Recreate'] : []),
    `waive it with the annotation ${waiverAnnotation(rule.id)}: REASON`,
    ...(isCurable ? [`${toRepair} to have the fix applied`] : []),
    ...(finding.restsOnNodeCount ? ['set surge.autoscaling if nodes are added on demand'] : []),
  ];
}
