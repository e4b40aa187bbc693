// The scheduler's filters that look at the node alone.
import type { V1NodeSelector, V1PodSpec, V1Toleration, V1TopologySpreadConstraint } from '@kubernetes/client-node';
import { labelValue, matches, meets, type Labels, type Requirement } from '../kube/selector.js';
import type { Node, Taint } from './node.js';

/** A pod's spec, as far as it chooses nodes. Any pod but a DaemonSet's is placed as a Deployment's is. */
export interface Placeable {
  kind: string;
  pod: Pick<V1PodSpec, 'tolerations' | 'hostNetwork' | 'affinity' | 'nodeName' | 'nodeSelector'>;
}

export const HOSTNAME_LABEL = 'kubernetes.io/hostname';

const CORDON: Taint = { key: 'node.kubernetes.io/unschedulable', value: '', effect: 'NoSchedule' };

function exists(effect: string, ...names: string[]): V1Toleration[] {
  return names.map((name) => ({ key: `node.kubernetes.io/${name}`, operator: 'Exists', effect }));
}

/** With those that the API server and the DaemonSet controller add. */
function tolerationsOf({ kind, pod }: Placeable): V1Toleration[] {
  const tolerations = [...(pod.tolerations ?? []), ...exists('NoExecute', 'not-ready', 'unreachable')];
  if (kind === 'Deployment') return tolerations;
  const network = pod.hostNetwork ? ['network-unavailable'] : [];
  const conditions = ['disk-pressure', 'memory-pressure', 'pid-pressure', 'unschedulable', ...network];
  return [...tolerations, ...exists('NoSchedule', ...conditions)];
}

function tolerates({ key, operator, value = '', effect }: V1Toleration, taint: Taint): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  return operator === 'Exists' || value === taint.value;
}

function meetsOnNode(requirement: Requirement, labels: Labels): boolean {
  const { key, operator, values = [] } = requirement;
  if (operator !== 'Gt' && operator !== 'Lt') return meets(requirement, labels);
  const [value = '', bound = ''] = [labelValue(labels, key), values[0]];
  if (![value, bound].every((text) => /^[-+]?\d+$/.test(text))) return false;
  return operator === 'Gt' ? BigInt(value) > BigInt(bound) : BigInt(value) < BigInt(bound);
}

function satisfies(selector: V1NodeSelector, { name, labels }: Node): boolean {
  return selector.nodeSelectorTerms.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      // An empty term matches no node.
      matchExpressions.length + matchFields.length > 0 &&
      matchExpressions.every((requirement) => meetsOnNode(requirement, labels)) &&
      matchFields.every((requirement) => meets(requirement, { 'metadata.name': name })),
  );
}

/** The pod's required node affinity, and its volumes'. */
function affinitiesOf({ pod }: Placeable, ofVolumes: readonly V1NodeSelector[]): V1NodeSelector[] {
  const required = pod.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return required ? [required, ...ofVolumes] : [...ofVolumes];
}

export function nodeFilter(subject: Placeable, ofVolumes: readonly V1NodeSelector[]): (node: Node) => boolean {
  const { nodeName, nodeSelector } = subject.pod;
  const tolerations = tolerationsOf(subject);
  const affinities = affinitiesOf(subject, ofVolumes);
  // A pod that names its node meets only the kubelet's checks.
  const effects = nodeName && subject.kind === 'Deployment' ? ['NoExecute'] : ['NoExecute', 'NoSchedule'];
  const bars = (taint: Taint): boolean =>
    effects.includes(taint.effect) && !tolerations.some((toleration) => tolerates(toleration, taint));
  return (node) =>
    (!nodeName || node.name === nodeName) &&
    matches({ matchLabels: nodeSelector }, node.labels) &&
    affinities.every((affinity) => satisfies(affinity, node)) &&
    !node.taints.some(bars) &&
    !(node.isCordoned && bars(CORDON));
}

/** The nodes that a spread counts, whether or not the pod could go there. They have all of its spreads' `keys`. */
export function countedNodes(
  subject: Placeable,
  nodes: Iterable<Node>,
  spread: V1TopologySpreadConstraint,
  keys: readonly string[],
): Node[] {
  const pod = { ...subject.pod };
  if (spread.nodeAffinityPolicy === 'Ignore') pod.nodeSelector = pod.affinity = undefined;
  if (spread.nodeTaintsPolicy !== 'Honor') pod.tolerations = [{ operator: 'Exists' }];
  const counts = nodeFilter({ ...subject, pod }, []);
  return [...nodes].filter((node) => keys.every((key) => labelValue(node.labels, key) !== undefined) && counts(node));
}

/** The most values of a node label that the spec allows, whatever nodes there are or will be. */
export function mostDomains(subject: Placeable, ofVolumes: readonly V1NodeSelector[], key: string): number {
  const { nodeName, nodeSelector = {} } = subject.pod;
  const isHost = key === HOSTNAME_LABEL;
  if ((isHost && nodeName) || labelValue(nodeSelector, key) !== undefined) return 1;
  const counts = affinitiesOf(subject, ofVolumes).map(({ nodeSelectorTerms }) => {
    const lists = nodeSelectorTerms.map(
      ({ matchExpressions = [], matchFields = [] }) =>
        [...matchExpressions.filter((each) => each.key === key), ...(isHost ? matchFields : [])].find(
          ({ operator }) => operator === 'In',
        )?.values,
    );
    return lists.includes(undefined) ? Infinity : new Set(lists.flat()).size;
  });
  return Math.min(...counts);
}
