// The arithmetic for pods that cannot share a node or a domain, whatever keeps them apart.
import { plural } from '../runtime/text.js';
import { startsItself } from './component.js';
import { DELETE_FIRST, GIVE_NODES, SECOND_NODE, whySurge } from './phrases.js';
import { domainOf } from './placement.js';
import type { FieldPath } from './ports.js';
import type { Finding, Situation } from './rule.js';
import { mustSurge, peakOf, podsKept } from './subject.js';

export interface Conflict {
  /** What the new pod needs and the old one has. */
  cause: string;
  field: FieldPath;
  /** There is one pod to a domain of each of these. */
  keys: readonly string[];
  unit: 'node' | 'domain';
  /** Pods of one revision may share a domain. */
  isOnlyAcrossRevisions?: boolean;
}

/** Deleting first is no cure for the only pod of what starts pods. */
export function fixFor({ subject }: Situation, copies: number | undefined): string {
  if (copies !== 1 || !startsItself(subject)) return DELETE_FIRST;
  return subject.kind === 'Deployment' ? SECOND_NODE : `${SECOND_NODE}. ${DELETE_FIRST}`;
}

function judgeDaemonSet(situation: Situation, { cause, field, keys }: Conflict): Finding | undefined {
  const { subject, placement } = situation;
  const nodes = placement.eligible()?.length;
  const problem = `${cause} on the same node (${whySurge(subject)})`;
  const fix = fixFor(situation, nodes);
  if (nodes === 0) return { outlook: 'risky', problem: `${problem}, though no node is eligible today`, fix, field };
  // One node that has the label is enough to stop the update.
  const isBound = placement.eligible()?.some((node) => keys.some((key) => domainOf(node, key) !== undefined)) ?? true;
  if (isBound) return { outlook: 'hangs', problem, fix, field };
  return { outlook: 'risky', problem: `${problem}, once a node has that label`, fix, field };
}

function judgeDeployment(situation: Situation, conflict: Conflict): Finding | undefined {
  const { subject, placement } = situation;
  const { cause, field, keys, unit } = conflict;
  const { replicas } = subject;
  const peak = peakOf(subject);
  const most = placement.mostRoom(keys);
  const room = placement.room(keys) ?? (most < peak ? most : undefined);
  const isShort = room !== undefined && room > 0 && room < replicas && !conflict.isOnlyAcrossRevisions;
  const places = plural(room ?? 0, `eligible ${unit}`);

  if (!mustSurge(subject)) {
    if (!isShort || room > podsKept(subject)) return undefined;
    const problem = `${cause}, and ${replicas} replicas have only ${places}, so no old pod can make way`;
    return { outlook: 'risky', problem, fix: `Set replicas: ${room}, or add ${unit}s`, field };
  }
  const fix = fixFor(situation, isShort ? room : replicas) + (isShort ? `, with replicas: ${room}` : '');
  const found = (outlook: Finding['outlook'], ending: string): Finding => ({
    outlook,
    problem: `${cause}: ${whySurge(subject)}, ${ending}`,
    fix,
    field,
  });
  if (room === undefined) {
    return { ...found('unknown', `so it needs ${peak} eligible ${unit}s`), fix: GIVE_NODES };
  }
  if (room === 0) return found('risky', 'and no node is eligible today');
  if (room === Infinity) return found('risky', 'and it rolls only on nodes without that label');
  if (room >= peak)
    return found(
      'risky',
      `so it needs a spare ${unit} (there ${room - replicas === 1 ? 'is' : 'are'} ${room - replicas} today)`,
    );
  return {
    ...found('hangs', `with ${places} and ${room > replicas ? 'too few' : 'none'} to spare`),
    restsOnNodeCount: most >= peak,
  };
}

export function judgeRoom(situation: Situation, conflict: Conflict): Finding | undefined {
  if (podsKept(situation.subject) === 0) return undefined;
  return (situation.subject.kind === 'DaemonSet' ? judgeDaemonSet : judgeDeployment)(situation, conflict);
}
