import type { Policy } from './settings.js';
import { RULES, situationOf } from './situation.js';
import { subjectOf, withPace, type RawSubject } from './subject.js';
import type { View } from './view.js';

/** Why one more pod of the Deployment could not run beside the others, if a rule knows of a reason. */
export function overlapObstacle(view: View, { autoscaling }: Policy, raw: RawSubject): string | undefined {
  const situation = situationOf(withPace(subjectOf('Deployment', raw), { maxSurge: 1, maxUnavailable: 0 }), view);
  for (const rule of RULES) {
    const finding = rule.check(situation);
    // A volume that may hold two pods on one node does not follow one to another node.
    const isInTheWay = finding?.outlook === 'hangs' || (finding?.outlook === 'risky' && rule.id === 'rwo-volume-surge');
    if (isInTheWay && !(autoscaling && finding.restsOnNodeCount)) return rule.id;
  }
  return undefined;
}
