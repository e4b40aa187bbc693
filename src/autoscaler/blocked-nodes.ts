import { isOpen, type Snapshot } from '../budget/index.js';
import { isLeaving, staysWithNode } from '../topology/pod.js';

/** The nodes with a pod that we would refuse because of another zone, or because its budget is 0. */
export function blockedNodes({ censuses }: Snapshot): Set<string> {
  const nodes = new Set<string>();
  for (const census of censuses) {
    const { enforcement, autoscalerHints = true } = census.budget.spec;
    if (enforcement !== 'Enforce' || !autoscalerHints) continue;
    for (const part of census.parts()) {
      for (const zone of part.zones()) {
        if (isOpen(part, zone) && part.limitOf(zone) > 0) continue;
        for (const pod of part.podsIn(zone)) {
          if (pod.node && pod.ready && !isLeaving(pod) && !staysWithNode(pod)) nodes.add(pod.node);
        }
      }
    }
  }
  return nodes;
}
