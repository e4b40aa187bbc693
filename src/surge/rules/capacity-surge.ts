// A surge pod needs its requests free on some node, beside the pods that it is to replace.
import { listSome, plural } from '../../runtime/text.js';
import { placesBeside, type Beside } from '../capacity.js';
import { whySurge } from '../phrases.js';
import { fixFor } from '../room.js';
import { POD_SPEC, type Finding, type Rule, type Situation } from '../rule.js';
import { mustSurge, peakOf } from '../subject.js';

const field = [...POD_SPEC, 'containers'];

/** Stops counting at `enough`. */
function roomBeside(situation: Situation, beside: Beside, enough: number): { room: number; scarce: string } {
  const placesOn = placesBeside(situation, beside);
  const scarce = new Set<string>();
  let room = 0;
  for (const node of situation.placement.eachEligible()) {
    const { count, resource = '' } = placesOn(node);
    scarce.add(resource === 'pods' ? 'pod slots' : resource);
    if ((room += count) >= enough) break;
  }
  return { room, scarce: listSome([...scarce].sort(), 2) };
}

function judgeDeployment(situation: Situation): Finding | undefined {
  const { subject, placement } = situation;
  const peak = peakOf(subject);
  if (roomBeside(situation, 'all', peak).room >= peak) return undefined;
  const { room, scarce } = roomBeside(situation, 'others', peak);
  // Running pods that are larger than their successors leave less room than this.
  const isBlockedNow =
    placement.ownPods().filter(({ ready }) => ready).length === subject.replicas &&
    roomBeside(situation, 'all', 1).room === 0;
  if (room === 0 || (room >= peak && !isBlockedNow)) return undefined;
  const mayPreempt = subject.pod.priorityClassName && roomBeside(situation, 'none', peak).room >= peak;
  const isShort = room < subject.replicas;
  const what = room >= peak ? 'no more pods' : `only ${plural(room, 'pod')}`;
  return {
    outlook: isShort || mayPreempt ? 'risky' : 'hangs',
    problem: `the eligible nodes have ${scarce} for ${what}, and an update needs ${peak} at once: ${whySurge(subject)}`,
    fix: isShort ? 'Add nodes, or ask for less' : fixFor(situation, subject.replicas),
    field,
    restsOnNodeCount: true,
  };
}

function judgeDaemonSet(situation: Situation): Finding | undefined {
  const { subject, placement } = situation;
  const placesOn = placesBeside(situation, 'others');
  const full = placement.eligible()?.filter((node) => placesOn(node).count === 1) ?? [];
  const [first] = full;
  if (!first) return undefined;
  const mayPreempt = subject.pod.priorityClassName && placesBeside(situation, 'none')(first).count > 1;
  const nodes = listSome(
    full.map(({ name }) => name),
    2,
  );
  return {
    outlook: mayPreempt ? 'risky' : 'hangs',
    problem: `node ${nodes} has ${placesOn(first).resource} for only 1 pod, and an update needs 2 at once (${whySurge(subject)})`,
    fix: fixFor(situation, placement.eligible()?.length),
    field,
  };
}

export const capacitySurge: Rule = {
  id: 'capacity-surge',
  summary: 'No eligible node has the CPU, memory, pod slot or device for a surge pod.',
  isAdvisory: true,
  check(situation) {
    if (!mustSurge(situation.subject)) return undefined;
    return (situation.subject.kind === 'DaemonSet' ? judgeDaemonSet : judgeDeployment)(situation);
  },
};
