// A domain that takes no more pods still counts for a spread, so the others stop at `maxSkew` above it.
import type { V1TopologySpreadConstraint } from '@kubernetes/client-node';
import { matches } from '../../kube/selector.js';
import { entryOf } from '../../runtime/maps.js';
import { plural } from '../../runtime/text.js';
import { placesBeside } from '../capacity.js';
import { countedNodes } from '../../topology/node-fit.js';
import { whySurge } from '../phrases.js';
import { domainOf } from '../placement.js';
import { labelsOfRevision, termOf } from '../pod-terms.js';
import { fixFor } from '../room.js';
import { POD_SPEC, type Rule, type Situation } from '../rule.js';
import { mustSurge, owns, peakOf } from '../subject.js';

type Constraint = V1TopologySpreadConstraint;

/** How many pods the constraint lets in, if that is fewer than the nodes would take, and why. */
function roomUnder(
  situation: Situation,
  constraint: Constraint,
  keys: readonly string[],
): { room: number; why: string } | undefined {
  const { subject, placement, view } = situation;
  const { topologyKey, maxSkew, minDomains = 1 } = constraint;
  const term = termOf(subject, constraint, 'new');
  // Old pods that the constraint does not select are in no new pod's way.
  if (!matches(term.selector, labelsOfRevision(subject, 'old'))) return undefined;

  const eligible = new Set(placement.eligible());
  const placesOn = placesBeside(situation, subject.pod.priorityClassName ? 'none' : 'others');
  const domains = new Map<string | undefined, { others: number; places: number }>();
  const byNode = new Map<string | undefined, { others: number }>();
  for (const node of countedNodes(subject, view.topology.nodes.all(), constraint, keys)) {
    const domain = entryOf(domains, domainOf(node, topologyKey), () => ({ others: 0, places: 0 }));
    if (eligible.has(node)) domain.places += placesOn(node).count;
    byNode.set(node.name, domain);
  }
  for (const pod of view.neighbours.selectedBy(term)) {
    const domain = byNode.get(pod.node);
    if (domain && !owns(subject, pod)) domain.others++;
  }
  const [lowest] = [...domains].sort(([, left], [, right]) => left.others + left.places - right.others - right.places);
  if (!lowest) return undefined;
  const isTooFew = domains.size < minDomains;
  const most = (isTooFew ? 0 : lowest[1].others + lowest[1].places) + maxSkew;
  const all = [...domains.values()];
  const room = all.reduce((sum, { others, places }) => sum + Math.min(places, Math.max(0, most - others)), 0);
  if (room === all.reduce((sum, { places }) => sum + places, 0)) return undefined;
  return { room, why: isTooFew ? `minDomains is ${minDomains}` : `${lowest[0]} takes no more` };
}

export const spreadSurge: Rule = {
  id: 'spread-surge',
  summary: 'A DoNotSchedule topology spread leaves a surge pod nowhere to go.',
  isAdvisory: true,
  check(situation) {
    const { subject } = situation;
    const all = subject.pod.topologySpreadConstraints ?? [];
    const binding = all.filter(({ whenUnsatisfiable }) => whenUnsatisfiable === 'DoNotSchedule');
    if (subject.kind === 'DaemonSet' || subject.pod.nodeName || !mustSurge(subject)) return undefined;
    for (const constraint of binding) {
      const { room = 0, why } =
        roomUnder(
          situation,
          constraint,
          binding.map(({ topologyKey }) => topologyKey),
        ) ?? {};
      if (room === 0 || room >= peakOf(subject)) continue;
      const isShort = room < subject.replicas;
      return {
        outlook: isShort ? 'risky' : 'hangs',
        problem: `the spread by ${constraint.topologyKey} allows only ${plural(room, 'pod')}, as ${why}, and an update needs ${peakOf(subject)} at once: ${whySurge(subject)}`,
        fix: isShort ? 'Raise maxSkew, or set nodeTaintsPolicy: Honor' : fixFor(situation, subject.replicas),
        field: [...POD_SPEC, 'topologySpreadConstraints', all.indexOf(constraint)],
        restsOnNodeCount: true,
      };
    }
    return undefined;
  },
};
