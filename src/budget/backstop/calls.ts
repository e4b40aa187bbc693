// The writes to pods and to a backstop's status.
import type { V1PodDisruptionBudget } from '@kubernetes/client-node';
import type { KubeClient } from '../../kube/client.js';
import type { Identity, KubeObject, Wire } from '../../kube/identity.js';
import { BUILT_IN_BUDGETS, pathOf, PODS } from '../../kube/resources.js';
import { RELEASED } from '../../topology/pod.js';

// Kubernetes counts a pod in `disruptedPods` as gone for this long after the time beside it.
export const DISRUPTED_FOR_MS = 120_000;
// Ours are dated back, so that one that a crash leaves behind lapses by itself.
export const HOLD_MS = 10_000;

export function release(client: KubeClient, { namespace, name, uid }: Identity): Promise<unknown> {
  return client.mergePatch(pathOf(PODS, namespace, name), { metadata: { uid, labels: { [RELEASED]: 'true' } } });
}

export function takeBack(client: KubeClient, { namespace, name, resourceVersion }: Identity): Promise<unknown> {
  return client.mergePatch(pathOf(PODS, namespace, name), {
    metadata: { resourceVersion: resourceVersion || undefined, labels: { [RELEASED]: null } },
  });
}

/**
 * Uses up the backstop's room, as the API server does for an eviction. Labelling a pod out does not wake the
 * disruption controller, so the backstop would otherwise go on allowing a pod of another zone.
 */
export function hold(
  client: KubeClient,
  { namespace, name }: Identity,
  pods: readonly string[],
  serverTime: number,
): Promise<Wire<V1PodDisruptionBudget>> {
  const time = new Date(serverTime - DISRUPTED_FOR_MS + HOLD_MS).toISOString().replace(/\.\d+Z$/, 'Z');
  const status = { disruptionsAllowed: 0, disruptedPods: Object.fromEntries(pods.map((pod) => [pod, time])) };
  return client.mergePatch(pathOf(BUILT_IN_BUDGETS, namespace, name, 'status'), { status });
}

export function endHold(
  client: KubeClient,
  { namespace, name }: Identity,
  pods: readonly string[],
): Promise<KubeObject> {
  const status = { disruptedPods: Object.fromEntries(pods.map((pod) => [pod, null])) };
  return client.mergePatch(pathOf(BUILT_IN_BUDGETS, namespace, name, 'status'), { status });
}
