// What becomes of a pod that was to be replaced, once nobody wants it evicted.
import { deploymentOf, isBeingReplaced, isReplaced } from '../budget/index.js';
import type { KubeClient } from '../kube/client.js';
import { evict } from '../kube/eviction.js';
import { isLeaving, type Pod } from '../topology/pod.js';
import type { Topology } from '../topology/topology.js';
import { putBack } from './labels.js';

export type Tidying = 'putBack' | 'evict' | 'keep';

export function tidyingOf(topology: Topology, pod: Pod, now: number): Tidying {
  if (!isBeingReplaced(pod)) return 'putBack';
  const set = topology.replicaSets.get(pod.namespace, pod.owner?.name ?? '');
  const peers = [...topology.podsOf(pod.namespace, set?.uid ?? '?')];
  const ready = peers.filter((each) => each.ready && !isLeaving(each) && !isBeingReplaced(each)).length;
  if (set && ready < set.wanted) return 'putBack';
  // It would be surplus to its ReplicaSet, while a rollout's new pods do not serve yet.
  if (pod.ready && deploymentOf(topology, pod) && !isReplaced(topology, pod, now)) return 'keep';
  return set ? 'putBack' : 'evict';
}

/** Gives whether the pod has been dealt with. */
export async function tidy(client: KubeClient, topology: Topology, pod: Pod, now: number): Promise<boolean> {
  const tidying = tidyingOf(topology, pod, now);
  if (tidying === 'putBack') return (await putBack(client, pod)) !== undefined;
  return tidying === 'evict' && (await evict(client, pod, { preconditions: { uid: pod.uid } })).result === 'evicted';
}
