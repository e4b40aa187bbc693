// Two pods cannot hold one host port on one node, so a surge pod needs a node that has no old pod.
import { listSome } from '../../runtime/text.js';
import { startsItself } from '../component.js';
import { DELETE_FIRST, whySurge } from '../phrases.js';
import { EACH_NODE } from '../placement.js';
import { judgeRoom } from '../room.js';
import { POD_SPEC, type Rule } from '../rule.js';
import { mustSurge } from '../subject.js';

export const hostPortSurge: Rule = {
  id: 'host-port-surge',
  summary: 'A surge pod needs a host port that the pod it replaces still holds.',
  check(situation) {
    const { subject, placement } = situation;
    const [first] = placement.ports;
    if (first) {
      const names = [...new Set(placement.ports.map(({ name }) => name))];
      const [noun, pronoun] = names.length === 1 ? ['port', 'it'] : ['ports', 'them'];
      return judgeRoom(situation, {
        cause: `the new pod needs ${noun} ${listSome(names, 3)} while the old one holds ${pronoun}`,
        field: [...POD_SPEC, ...first.field],
        keys: [EACH_NODE],
        unit: 'node',
      });
    }
    if (!subject.pod.hostNetwork || !mustSurge(subject)) return undefined;
    return {
      outlook: 'risky',
      problem: `with hostNetwork and no declared port, the new pod may start beside the old one and fail to listen (${whySurge(subject)})`,
      fix: startsItself(subject) && subject.replicas === 1 ? 'Declare its ports' : DELETE_FIRST,
      field: [...POD_SPEC, 'hostNetwork'],
    };
  },
};
