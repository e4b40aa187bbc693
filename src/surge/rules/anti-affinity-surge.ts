// Required anti-affinity to a workload's own pods keeps a surge pod out of every domain that has an old pod.
import { listSome } from '../../runtime/text.js';
import { EACH_NODE } from '../placement.js';
import { judgeRoom } from '../room.js';
import { POD_SPEC, type Finding, type Rule, type Situation } from '../rule.js';
import { podsKept } from '../subject.js';

const field = [...POD_SPEC, 'affinity', 'podAntiAffinity'];

/** Anti-affinity binds both ways, so taking it out of the template does not help the rollout that does so. */
function judgeLeftover(situation: Situation): Finding | undefined {
  const { previous, placement } = situation;
  const keys = previous?.replicas ? placement.keysRepelledBy(previous) : [];
  if (keys.length === 0) return undefined;
  const cause = `the old pods' anti-affinity by ${listSome(keys, 2)} still repels new ones`;
  const finding = judgeRoom(situation, { cause, field, keys, unit: 'domain', isOnlyAcrossRevisions: true });
  return finding?.outlook === 'hangs' ? finding : undefined;
}

export const antiAffinitySurge: Rule = {
  id: 'anti-affinity-surge',
  summary: "Required anti-affinity to the workload's own pods leaves a surge pod nowhere to go.",
  check(situation) {
    const { subject, placement } = situation;
    if (podsKept(subject) === 0) return undefined;
    const keys = placement.repellingKeys('old');
    if (keys.length === 0) return judgeLeftover(situation);
    // A port limits the nodes that lack the label. Where the port alone leaves no room, its own rule says so.
    const hasRoomForPorts = placement.ports.length > 0 && (placement.room([EACH_NODE]) ?? 0) > subject.replicas;
    return judgeRoom(situation, {
      cause: `anti-affinity by ${listSome(keys, 2)} keeps the new pod away from the old`,
      field,
      keys: hasRoomForPorts && subject.kind === 'Deployment' ? [...keys, EACH_NODE] : keys,
      unit: 'domain',
      isOnlyAcrossRevisions: !placement.repellingKeys('new').some((key) => keys.includes(key)),
    });
  },
};
