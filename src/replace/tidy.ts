// What becomes of a pod that was to be replaced, once nobody wants it evicted.
import { deploymentOf, isBeingReplaced, replacementOf } from '../budget/index.js';
import type { KubeClient } from '../kube/client.js';
import { evict } from '../kube/eviction.js';
import { isFinished, isLeaving, type Pod } from '../topology/pod.js';
import type { Topology } from '../topology/topology.js';
import { putBack } from './labels.js';

export type Tidying = 'putBack' | 'evict' | 'keep';

export function tidyingOf(topology: Topology, pod: Pod, now: number): Tidying {
  if (!isBeingReplaced(pod)) return 'putBack';
  if (isFinished(pod)) return 'evict';
  const found = topology.replicaSets.get(pod.namespace, pod.owner?.name ?? '');
  // One that is being deleted adopts no pod.
  const set = found?.isDeleted ? undefined : found;
  const peers = [...topology.podsOf(pod.namespace, set?.uid ?? '?')];
  const ready = peers.filter((each) => each.ready && !isLeaving(each) && !isBeingReplaced(each)).length;
  if (set && ready < set.wanted) return 'putBack';
  // It would be surplus to its ReplicaSet, while a rollout's new pods do not serve yet.
  if (pod.ready && deploymentOf(topology, pod)?.isDeleted === false && replacementOf(topology, pod, now) === 'awaited')
    return 'keep';
  return set ? 'putBack' : 'evict';
}

/** `refused`: its eviction was, and Zonewarden has no right to delete it. */
export async function tidy(
  client: KubeClient,
  topology: Topology,
  pod: Pod,
  now: number,
): Promise<'done' | 'waiting' | 'refused'> {
  const tidying = tidyingOf(topology, pod, now);
  if (tidying === 'putBack') return (await putBack(client, pod)) ? 'done' : 'waiting';
  if (tidying === 'keep') return 'waiting';
  const { result } = await evict(client, pod, { preconditions: { uid: pod.uid } });
  return result === 'evicted' ? 'done' : result === 'refused' ? 'refused' : 'waiting';
}
