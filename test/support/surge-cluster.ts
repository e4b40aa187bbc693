import { setTimeout as delay } from 'node:timers/promises';
import { ApiError, ignoring, type KubeClient } from '../../src/kube/client.js';
import { pathOf, PODS } from '../../src/kube/resources.js';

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

/**
 * Follows a rollout until it is over or the scheduler has stopped it. An Unschedulable verdict may be out of date, so
 * the waiting pods are deleted, and their replacements must get the same verdict twice beside the same running pods.
 */
export async function followRollout(client: KubeClient, namespace: string, workload): Promise<'finished' | 'stuck'> {
  let [lastRunning, repeats] = ['(none seen)', 0];
  for (; ; await delay(250)) {
    const live = await client.get(pathFor(workload, namespace, workload.metadata.name));
    const all = await client.list(pathOf(PODS, namespace));
    const pods = all.filter(({ metadata }) => metadata.ownerReferences);
    const [running, waiting] = [pods.filter(isReady), pods.filter(isUnschedulable)];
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
