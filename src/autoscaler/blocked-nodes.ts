import { roomIn, type Refusal, type Snapshot } from '../budget/index.js';
import { isAvailable } from '../topology/availability.js';
import { staysWithNode } from '../topology/pod.js';
import type { Topology } from '../topology/topology.js';

/** A zone that is merely at its limit is being drained, and has room again in a moment. */
function isLasting(refusal: Refusal | undefined): boolean {
  if (refusal?.reason === 'ZoneLimitReached') return refusal.limit === 0;
  return ['OtherZoneDisrupted', 'ZoneSettling', 'BelowFloor', 'CheckFailing'].includes(refusal?.reason ?? '');
}

/** The nodes with a pod that we would refuse because of another zone, a floor or a check, or because its budget is 0. */
export function blockedNodes(topology: Topology, { censuses }: Snapshot): Set<string> {
  const nodes = new Set<string>();
  for (const census of censuses) {
    const { enforcement, autoscalerHints = true } = census.budget.spec;
    if (enforcement !== 'Enforce' || !autoscalerHints) continue;
    for (const part of census.parts()) {
      for (const zone of part.zones()) {
        if (!isLasting(roomIn(part, zone, []).refusal)) continue;
        for (const pod of part.podsIn(zone)) {
          if (pod.node && isAvailable(topology, pod) && !staysWithNode(pod)) nodes.add(pod.node);
        }
      }
    }
  }
  return nodes;
}
