// All that replacing first writes, and so all of its state. Each write names the version that it was decided on.
import { ignoring, type KubeClient } from '../kube/client.js';
import type { KubeObject } from '../kube/identity.js';
import { pathOf, PODS } from '../kube/resources.js';
import { REPLACING, type Pod } from '../topology/pod.js';

/** When its eviction was last asked for. Only changes to it are timed, so no two clocks need agree. */
export const ASKED = 'zonewarden.io/eviction-asked';
export const HASH = 'pod-template-hash';

/** Gives nothing if the pod has changed or gone. */
function relabel(client: KubeClient, pod: Pod, labels: Record<string, string | null>): Promise<KubeObject | undefined> {
  const { namespace, name, resourceVersion } = pod;
  return client
    .mergePatch<KubeObject>(pathOf(PODS, namespace, name), { metadata: { resourceVersion, labels } })
    .catch(ignoring(404, 409));
}

export function noteAsked(client: KubeClient, pod: Pod, now: number): Promise<KubeObject | undefined> {
  return relabel(client, pod, { [ASKED]: `${Math.round(now)}` });
}

/** Its ReplicaSet then makes a replacement, while its Services keep it. */
export function letOut(client: KubeClient, pod: Pod, available: number): Promise<KubeObject | undefined> {
  return relabel(client, pod, { [HASH]: null, [REPLACING]: `${pod.owner?.uid}.${available}` });
}

/** Its ReplicaSet then has a pod too many, and removes one that is not Ready if it has one. */
export function putBack(client: KubeClient, pod: Pod): Promise<KubeObject | undefined> {
  const hash = REPLACING in pod.labels ? pod.owner?.name.split('-').at(-1) : undefined;
  return relabel(client, pod, { [ASKED]: null, [REPLACING]: null, ...(hash && { [HASH]: hash }) });
}
