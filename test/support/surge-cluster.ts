import { setTimeout as delay } from 'node:timers/promises';
import { ApiError, ignoring, type KubeClient } from '../../src/kube/client.js';
import { EVENTS, pathOf, PODS, QUOTAS } from '../../src/kube/resources.js';

export function pathFor({ apiVersion, kind }, namespace: string, name = '') {
  const resource = { apiVersion, kind, plural: `${kind.toLowerCase()}s` };
  return pathOf(resource, kind === 'PersistentVolume' ? '' : namespace, name);
}

/** Our refusal of a dry run, if there is one. */
export async function refusalOf(client: KubeClient, namespace: string, workload) {
  try {
    await client.create(`${pathFor(workload, namespace)}?dryRun=All`, workload);
    return undefined;
  } catch (error) {
    if (error instanceof ApiError && error.message.includes('"surge.zonewarden.io" denied')) return error.message;
    throw error;
  }
}

export function isRolledOut({ kind, metadata, spec, status }) {
  const [wanted, ...counts] =
    kind === 'Deployment'
      ? [spec.replicas, status.replicas, status.updatedReplicas, status.availableReplicas]
      : [status.desiredNumberScheduled, status.updatedNumberScheduled, status.numberAvailable];
  return status.observedGeneration === metadata.generation && counts.every((count = 0) => count === wanted);
}

const has = (pod, wanted: (condition) => boolean) => pod.status.conditions?.some(wanted);
const isReady = (pod) => has(pod, ({ type, status }) => type === 'Ready' && status === 'True');
const isUnschedulable = (pod) => !pod.spec.nodeName && has(pod, ({ reason }) => reason === 'Unschedulable');

/** Whether a pod has to wait for a volume that a Ready pod holds on another node, and the controller has said so. */
async function isMultiAttached(client: KubeClient, namespace: string, pods) {
  const [holder, waiter] = [pods.find(isReady), pods.find((pod) => !isReady(pod) && pod.spec.nodeName)];
  if (
    !holder ||
    !waiter?.spec.volumes.some(({ name }) => name === 'data') ||
    holder.spec.nodeName === waiter.spec.nodeName
  )
    return false;
  const events = await client.list(pathOf(EVENTS, namespace), {
    fieldSelector: `involvedObject.uid=${waiter.metadata.uid}`,
  });
  return events.some(({ message }) => message.includes('Multi-Attach'));
}

/** Whether a quota that is up to date refuses one more pod, while no old one may leave. */
async function isOverQuota(client: KubeClient, namespace: string, { spec, status }, pods) {
  if (
    !status.conditions?.some(({ type }) => type === 'ReplicaFailure') ||
    pods.filter(isReady).length !== spec.replicas
  )
    return false;
  const [quota] = await client.list(pathOf(QUOTAS, namespace));
  if (quota.status.used.pods !== `${pods.length}` || pods.length !== spec.replicas) return false;
  const probe = { metadata: { name: 'probe' }, spec: spec.template.spec };
  return (await client.create(`${pathOf(PODS, namespace)}?dryRun=All`, probe).catch(ignoring(403))) === undefined;
}

/**
 * Follows a rollout until it is over or the scheduler has stopped it. An Unschedulable verdict may be out of date, so
 * the waiting pods are deleted, and their replacements must get the same verdict twice beside the same running pods.
 */
export async function followRollout(client: KubeClient, namespace: string, workload): Promise<'finished' | 'stuck'> {
  let [lastRunning, repeats] = ['(none seen)', 0];
  let [lastSight, heldPolls] = ['', 0];
  for (; ; await delay(250)) {
    const live = await client.get(pathFor(workload, namespace, workload.metadata.name));
    const all = await client.list(pathOf(PODS, namespace));
    const pods = all.filter(({ metadata }) => metadata.ownerReferences);
    const [running, waiting] = [pods.filter(isReady), pods.filter(isUnschedulable)];
    const isSettled =
      live.status.observedGeneration === live.metadata.generation &&
      !pods.some(({ metadata }) => metadata.deletionTimestamp);
    const isHeld =
      isSettled &&
      !isRolledOut(live) &&
      ((await isMultiAttached(client, namespace, pods)) || (await isOverQuota(client, namespace, live, pods)));
    // The controller may be about to take an old pod away.
    const sight = pods.map(({ metadata }) => metadata.resourceVersion).join();
    [lastSight, heldPolls] = [sight, isHeld && sight === lastSight ? heldPolls + 1 : 0];
    if (heldPolls === 8) return 'stuck';
    if (pods.some(({ metadata }) => metadata.deletionTimestamp) || running.length + waiting.length < pods.length)
      continue;
    if (isRolledOut(live) && waiting.length === 0) return 'finished';
    const { observedGeneration, availableReplicas, numberAvailable } = live.status;
    const hasControllerSeenIt =
      observedGeneration === live.metadata.generation && (availableReplicas ?? numberAvailable ?? 0) === running.length;
    if (waiting.length === 0 || !hasControllerSeenIt) continue;

    const names = running.map(({ metadata }) => metadata.name).join();
    [lastRunning, repeats] = [names, names === lastRunning ? repeats + 1 : 0];
    if (repeats === 2) return 'stuck';
    for (const { metadata } of waiting) {
      const options = { preconditions: { resourceVersion: metadata.resourceVersion } };
      await client.delete(pathOf(PODS, namespace, metadata.name), options).catch(ignoring(404, 409));
    }
  }
}
