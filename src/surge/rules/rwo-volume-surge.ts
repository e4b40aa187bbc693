// A ReadWriteOncePod claim serves one pod, and a ReadWriteOnce volume one node, so a surge pod waits for the old pod.
import { listSome, plural } from '../../runtime/text.js';
import { attachmentOf } from '../attachment.js';
import { DELETE_FIRST, GIVE_NODES, whySurge } from '../phrases.js';
import { EACH_NODE } from '../placement.js';
import { POD_SPEC, type Finding, type Rule, type Situation } from '../rule.js';
import { claimsNamedBy } from '../storage.js';
import { mustSurge, podsKept } from '../subject.js';
import { volumeOf, type View } from '../view.js';

type Access = 'onePod' | 'oneNode' | 'unattached' | 'untold' | 'shared' | 'absent';
type Verdict = Omit<Finding, 'field'> | undefined;

function accessTo(view: View, namespace: string, name: string): Access {
  const claim = view.claims.get(namespace, name);
  if (!claim) return 'absent';
  if (claim.accessModes.includes('ReadWriteOncePod')) return 'onePod';
  // Attaching goes by the volume's modes, which may be wider than the claim asked for.
  const volume = volumeOf(view, claim);
  const modes = (volume ?? claim).accessModes;
  if (modes.length === 0 || modes.includes('ReadWriteMany') || modes.includes('ReadOnlyMany')) return 'shared';
  const attachment = attachmentOf(view, claim);
  return attachment === 'attached' ? 'oneNode' : attachment;
}

/** With several replicas, the volume is free for another node only when all of them have gone. */
function releaseFix({ subject }: Situation): string {
  return subject.replicas === 1 ? DELETE_FIRST : 'Set maxSurge: 0 and maxUnavailable: 100%';
}

function judgeOnePod({ subject, placement }: Situation, claims: string): Verdict {
  const fix = DELETE_FIRST + (subject.replicas > 1 ? ', with replicas: 1' : '');
  const cause = `the new pod needs ReadWriteOncePod ${claims} while the old one holds it`;
  if (!mustSurge(subject)) {
    return { outlook: 'risky', problem: `${cause}, and only 1 of ${subject.replicas} replicas can ever run`, fix };
  }
  const problem = `${cause}: ${whySurge(subject)}`;
  if (placement.eligible()?.length !== 0) return { outlook: 'hangs', problem, fix };
  return { outlook: 'risky', problem: `${problem}, and no node is eligible today`, fix };
}

function judgeOverlap(situation: Situation, claims: string, why: string): Verdict {
  const { subject } = situation;
  if (!mustSurge(subject)) return undefined;
  const problem = `the old and the new pod both write to ReadWriteOnce ${claims} for a while: ${whySurge(subject)}, and ${why}`;
  return { outlook: 'risky', problem, fix: releaseFix(situation) };
}

function judgeOneNode(situation: Situation, claims: string): Verdict {
  const { subject, placement } = situation;
  const nodes = placement.room([EACH_NODE]);
  if ((nodes ?? placement.mostRoom([EACH_NODE])) === 1 && !placement.mustChangeNode()) {
    return judgeOverlap(situation, claims, 'only 1 node is possible');
  }
  const fix = releaseFix(situation);
  const cause = `a new pod on another node cannot attach ReadWriteOnce ${claims}`;
  if (!mustSurge(subject)) {
    return { outlook: 'risky', problem: `${cause}, as ${plural(podsKept(subject), 'old pod')} must stay`, fix };
  }
  const problem = `${cause} while the old one has it: ${whySurge(subject)}`;
  if (nodes === 0) return { outlook: 'risky', problem: `${problem}, and no node is eligible today`, fix };
  if (nodes !== undefined)
    return { outlook: 'hangs', problem: `${problem}, with ${plural(nodes, 'eligible node')}`, fix };
  if (!placement.followsPods()) return { outlook: 'hangs', problem, fix };
  return { outlook: 'unknown', problem: `${problem}, unless pod affinity holds it to one node`, fix: GIVE_NODES };
}

function judgeAbsent(situation: Situation, claims: string): Verdict {
  const { subject, view } = situation;
  if (!mustSurge(subject)) return undefined;
  const stake = `and updates will hang if it is ReadWriteOnce or ReadWriteOncePod: ${whySurge(subject)}`;
  return view.isComplete
    ? { outlook: 'risky', problem: `${claims} does not exist yet, ${stake}`, fix: releaseFix(situation) }
    : { outlook: 'unknown', problem: `${claims} is not in the input, ${stake}`, fix: 'Add it, or use --cluster' };
}

function judgeUntold(situation: Situation, claims: string): Verdict {
  const { subject } = situation;
  if (!mustSurge(subject)) return undefined;
  const problem = `ReadWriteOnce ${claims} is not bound yet, and an update will either hang on it or have two writers: ${whySurge(subject)}`;
  return { outlook: 'risky', problem, fix: releaseFix(situation) };
}

const JUDGES: [Access, (situation: Situation, claims: string) => Verdict][] = [
  ['onePod', judgeOnePod],
  ['oneNode', judgeOneNode],
  ['absent', judgeAbsent],
  ['untold', judgeUntold],
  ['unattached', (situation, claims) => judgeOverlap(situation, claims, 'its storage does not prevent it')],
];

export const rwoVolumeSurge: Rule = {
  id: 'rwo-volume-surge',
  summary: 'A surge pod needs a ReadWriteOnce or ReadWriteOncePod claim that the pod it replaces still holds.',
  check(situation) {
    const { subject, view } = situation;
    if (podsKept(subject) === 0) return undefined;
    for (const [access, judge] of JUDGES) {
      // A DaemonSet's surge pod starts on the old pod's node, where the volume is attached already.
      if (subject.kind === 'DaemonSet' && access !== 'onePod') continue;
      const claims = claimsNamedBy(subject).filter(({ name }) => accessTo(view, subject.namespace, name) === access);
      const [first] = claims;
      const names = [...new Set(claims.map(({ name }) => name))];
      const verdict = first && judge(situation, `claim ${listSome(names, 2)}`);
      if (verdict) return { ...verdict, field: [...POD_SPEC, 'volumes', first.index] };
    }
    return undefined;
  },
};
