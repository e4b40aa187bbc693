import type { V1Container, V1Pod, V1PodSpec, V1Volume } from '@kubernetes/client-node';
import type { Identity, Wire } from '../kube/identity.js';

export type RawPod = Wire<V1Pod>;
export type PodSpec = Wire<V1PodSpec>;
export type Volume = Wire<V1Volume>;
export type Container = Wire<V1Container>;

/** A node has few pods in the honoured namespaces, so they are kept whole. */
export type NodePod = Identity & { raw: RawPod };

/** Whether the kubelet still has to run it. */
export function isLive({ metadata, status }: RawPod): boolean {
  return !metadata?.deletionTimestamp && status?.phase !== 'Failed' && status?.phase !== 'Succeeded';
}

export function isReady({ status }: RawPod): boolean {
  return status?.conditions?.some((condition) => condition.type === 'Ready' && condition.status === 'True') ?? false;
}

/** Ready, with no container started in that time. One with no readiness probe is Ready for a moment at each crash. */
export function hasStayedUp(pod: RawPod, milliseconds: number, now: number): boolean {
  const starts = (pod.status?.containerStatuses ?? []).map(({ state }) => Date.parse(state?.running?.startedAt ?? ''));
  return isReady(pod) && !starts.some((startedAt) => now - startedAt < milliseconds);
}

export function allContainers(spec: PodSpec | undefined): Container[] {
  return [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
}

export function containerNames({ spec }: RawPod): string[] {
  return spec?.containers.map(({ name }) => name) ?? [];
}

/** What a pod has in common with its replacement. Undefined if none will come. */
export function lineageOf({ metadata, spec }: RawPod): string | undefined {
  const owner = metadata?.ownerReferences?.find(({ controller }) => controller);
  if (!owner || (spec?.restartPolicy ?? 'Always') !== 'Always') return undefined;
  const suffix = `-${metadata?.labels?.['pod-template-hash']}`;
  let role = `${owner.kind}/${owner.name}`;
  if (owner.kind === 'StatefulSet') role += `/${metadata?.name}`;
  if (owner.kind === 'ReplicaSet' && owner.name.endsWith(suffix)) {
    role = `Deployment/${owner.name.slice(0, -suffix.length)}`;
  }
  return `${metadata?.namespace}/${role}`;
}
