import { Placement } from './placement.js';
import type { Rule, Situation } from './rule.js';
import { antiAffinitySurge } from './rules/anti-affinity-surge.js';
import { capacitySurge } from './rules/capacity-surge.js';
import { controlPlaneLastCopy } from './rules/control-plane-last-copy.js';
import { hostPortSurge } from './rules/host-port-surge.js';
import { quotaSurge } from './rules/quota-surge.js';
import { rwoVolumeSurge } from './rules/rwo-volume-surge.js';
import { spreadSurge } from './rules/spread-surge.js';
import { withPace, type Subject } from './subject.js';
import type { View } from './view.js';

export const RULES: readonly Rule[] = [
  hostPortSurge,
  rwoVolumeSurge,
  antiAffinitySurge,
  controlPlaneLastCopy,
  spreadSurge,
  capacitySurge,
  quotaSurge,
];

export function situationOf(subject: Subject, view: View, previous?: Subject): Situation {
  const objectsToSurge = (): boolean => {
    const surging = situationOf(withPace(subject, { maxSurge: 1, maxUnavailable: 0 }), view);
    return RULES.some((rule) => rule.check(surging));
  };
  return { subject, previous, view, placement: new Placement(subject, view), objectsToSurge };
}
