import { ignoring, type KubeClient } from '../kube/client.js';
import { NODES, pathOf } from '../kube/resources.js';
import { KEEP_OFF_KEYS, type Node } from '../topology/node.js';

/** Lists the keep-off annotations that we set. It lives on the node, so it changes in the same write as they do. */
export const OURS_KEY = 'zonewarden.io/autoscaler-hints';

const REMOVAL_TAINTS = ['ToBeDeletedByClusterAutoscaler', 'karpenter.sh/disrupted'];

/** A merge patch of annotations, in which null removes one. */
export type Changes = Record<string, string | null>;

export function isBeingRemoved({ isDeleting, taints }: Node): boolean {
  return isDeleting || taints.some(({ key }) => REMOVAL_TAINTS.includes(key));
}

export function isCandidate({ taints }: Node): boolean {
  return taints.some(({ key }) => key === 'DeletionCandidateOfClusterAutoscaler');
}

/** A node that is merely being deleted, or lingers on a finalizer, shows no autoscaler's intent. */
export function hasIntent(node: Node): boolean {
  return isCandidate(node) || node.taints.some(({ key }) => REMOVAL_TAINTS.includes(key));
}

export function hasHints({ annotations }: Node): boolean {
  return annotations[OURS_KEY] !== undefined;
}

/** What to change so that the node has our hints, or has none of ours. A user's annotation is never touched. */
export function hintChanges({ annotations }: Node, isWanted: boolean): Changes | undefined {
  const recorded = annotations[OURS_KEY]?.split(',') ?? [];
  // One that a user has changed since is now the user's.
  const ours = KEEP_OFF_KEYS.filter((key) => recorded.includes(key) && annotations[key] === 'true');
  const wanted = isWanted ? KEEP_OFF_KEYS.filter((key) => ours.includes(key) || annotations[key] === undefined) : [];

  const changes: Changes = {};
  for (const key of KEEP_OFF_KEYS) {
    if (wanted.includes(key) !== ours.includes(key)) changes[key] = wanted.includes(key) ? 'true' : null;
  }
  const record = wanted.join(',') || undefined;
  if (record !== annotations[OURS_KEY]) changes[OURS_KEY] = record ?? null;
  return Object.keys(changes).length > 0 ? changes : undefined;
}

/** Gives false if the node has changed or gone since it was read, for a user may just have set one of these keys. */
export async function patchNode(
  client: KubeClient,
  { name, resourceVersion }: Node,
  annotations: Changes,
): Promise<boolean> {
  const patch = { metadata: { resourceVersion, annotations } };
  return (await client.mergePatch(pathOf(NODES, '', name), patch).catch(ignoring(404, 409))) !== undefined;
}
