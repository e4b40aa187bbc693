// The controller manager creates pods and the scheduler places them, their own included. One of each must stay up.
import { resolveShare } from '../../kube/int-or-percent.js';
import { plural } from '../../runtime/text.js';
import { componentOf, SYSTEM_NAMESPACE, type Component } from '../component.js';
import { DELETE_FIRST, GIVE_NODES, SECOND_NODE } from '../phrases.js';
import { EACH_NODE } from '../placement.js';
import type { Finding, Rule, Situation } from '../rule.js';
import { podsKept, strategyField } from '../subject.js';

const SURGE_FIRST = 'Set maxSurge: 1 and maxUnavailable: 0';

/** Undefined for a DaemonSet whose nodes are not known. */
function copiesOf({ subject, placement }: Situation): number | undefined {
  if (subject.kind === 'Deployment') return subject.replicas;
  const most = placement.mostRoom([EACH_NODE]);
  return placement.eligible()?.length ?? (most === Infinity ? undefined : most);
}

function fixFor({ subject, placement }: Situation, copies: number | undefined): string {
  const type = subject.strategy.type === 'Recreate' ? ', with type: RollingUpdate' : '';
  if (copies !== 1) return DELETE_FIRST + type;
  // Surging must not trade this problem for another rule's.
  const keys = [...placement.repellingKeys('old'), ...(placement.ports.length > 0 ? [EACH_NODE] : [])];
  if (keys.length === 0) return SURGE_FIRST + type;
  if (subject.kind === 'DaemonSet') return `${SECOND_NODE}. ${DELETE_FIRST}`;
  const room = placement.room(keys) ?? placement.mostRoom(keys);
  return `${room > 1 ? '' : `${SECOND_NODE}. `}${SURGE_FIRST}${type}`;
}

/** A kubelet runs these with no help, and their mirror pods belong to the node. */
function hasStaticCopy({ view }: Situation, { name }: Component): boolean {
  return [...view.topology.podGroups(SYSTEM_NAMESPACE)].some(
    ({ owner, pods }) =>
      owner?.kind === 'Node' &&
      [...pods.values()].some((pod) => pod.ready && (pod.labels.component === name || pod.name.includes(name))),
  );
}

function consequence(situation: Situation, component: Component): [Finding['outlook'], string] {
  if (!component.isThisClusters) return ['risky', "which stops this cluster if it is this cluster's own"];
  if (hasStaticCopy(situation, component)) return ['risky', 'so only a static pod is left to do its work'];
  if (component.name === 'kube-apiserver') return ['risky', 'so the API is down until a checkpoint restores it'];
  return ['hangs', 'so nothing is left to start it'];
}

export const controlPlaneLastCopy: Rule = {
  id: 'control-plane-last-copy',
  summary: 'An update deletes the last pod of a self-hosted control-plane component before its replacement starts.',
  check(situation) {
    const { subject } = situation;
    const { kind, strategy } = subject;
    if (subject.replicas === 0 || strategy.type === 'OnDelete' || podsKept(subject) > 0) return undefined;
    const component = componentOf(subject);
    // It may well be a second scheduler that has taken another rule's fix, which must not be undone.
    if (!component || (!component.isThisClusters && situation.objectsToSurge())) return undefined;
    const field = ['spec', strategyField(kind)];
    const copies = copiesOf(situation);
    const isAlwaysAll = kind === 'Deployment' || strategy.maxUnavailable === '100%';
    const setting =
      strategy.type === 'Recreate' ? 'the strategy is Recreate' : `maxUnavailable is ${strategy.maxUnavailable}`;
    if (!isAlwaysAll) {
      if (copies === undefined) {
        const problem = `${setting}, and ${component.name} needs more nodes than that to outlive an update`;
        return { outlook: 'unknown', problem, fix: GIVE_NODES, field };
      }
      if (resolveShare(strategy.maxUnavailable, copies, 'up') < copies) return undefined;
    }
    const fix = fixFor(situation, copies);
    if (copies === 0) {
      const problem = `no node is eligible for ${component.name} today, and ${setting}, so its last pod may go first`;
      return { outlook: 'risky', problem, fix, field };
    }
    const [outlook, result] = consequence(situation, component);
    const pods = copies === 1 ? 'the only pod' : `all ${copies === undefined ? 'pods' : plural(copies, 'pod')}`;
    const rounded = kind === 'Deployment' && strategy.type !== 'Recreate' && strategy.maxUnavailable !== copies;
    const why = rounded ? `maxUnavailable ${strategy.maxUnavailable} resolves to ${copies}` : setting;
    const problem = `an update deletes ${pods} of ${component.name} before a replacement starts (${why}), ${result}`;
    return { outlook, problem, fix, field, restsOnNodeCount: !isAlwaysAll };
  },
};
