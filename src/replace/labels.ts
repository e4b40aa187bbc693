// All that replacing first writes, and so all of its state. Each write names the version that it was decided on.
import { hasCode, ignoring, type KubeClient } from '../kube/client.js';
import type { KubeObject } from '../kube/identity.js';
import { pathOf, PODS } from '../kube/resources.js';
import { ASKED, REPLACEMENT_KEYS, REPLACING, type Pod } from '../topology/pod.js';

export const HASH = 'pod-template-hash';

type Changes = Record<string, string | null>;
type Written = Promise<KubeObject | undefined>;

/** Gives nothing if the pod has changed or gone. */
function change(client: KubeClient, pod: Pod, labels: Changes, annotations?: Changes): Written {
  const { namespace, name, resourceVersion } = pod;
  return client
    .mergePatch<KubeObject>(pathOf(PODS, namespace, name), { metadata: { resourceVersion, labels, annotations } })
    .catch(ignoring(404, 409));
}

/** Only changes to `askedAt` are timed, so no two clocks need agree. */
export function note(client: KubeClient, pod: Pod, field: keyof typeof REPLACEMENT_KEYS, value: string): Written {
  return change(client, pod, { [ASKED]: 'true' }, { [REPLACEMENT_KEYS[field]]: value });
}

/** Its ReplicaSet then makes a replacement, while its Services keep it. */
export function letOut(client: KubeClient, pod: Pod): Written {
  return change(client, pod, { [HASH]: null, [REPLACING]: `${pod.owner?.uid}` });
}

/** Its ReplicaSet then has a pod too many, and removes one that is not Ready if it has one. */
export function putBack(client: KubeClient, pod: Pod): Written {
  const hash = REPLACING in pod.labels ? pod.owner?.name.split('-').at(-1) : undefined;
  const annotations = Object.fromEntries(Object.values(REPLACEMENT_KEYS).map((key) => [key, null]));
  return change(client, pod, { [ASKED]: null, [REPLACING]: null, ...(hash && { [HASH]: hash }) }, annotations);
}

/** A policy of the cluster forbids the write, and will again. */
export function isRefusal(error: unknown): boolean {
  return hasCode(error, 400, 403, 422);
}
