import { identityOf, type Identity, type KubeObject } from '../kube/identity.js';
import type { Labels } from '../kube/selector.js';
import { controllerOf, type OwnerRef } from './pod.js';

/** A StatefulSet, Deployment or ReplicaSet. */
export interface Workload extends Identity {
  generation: number;
  wanted: number;
  firstOrdinal: number;
  templateLabels: Labels;
  /** Of a StatefulSet: its controller takes one step at a time, and only while every wanted pod is Ready. */
  isOrdered: boolean;
  /** Of a Deployment's ReplicaSet: the highest is the one being rolled out. */
  rolloutRevision: number;
  owner: OwnerRef | undefined;
}

export interface RawWorkload extends KubeObject {
  spec?: { replicas?: number; podManagementPolicy?: string; ordinals?: { start?: number }; template?: KubeObject };
}

export function trimWorkload(raw: RawWorkload): Workload {
  return {
    ...identityOf(raw),
    generation: raw.metadata?.generation ?? 0,
    wanted: raw.spec?.replicas ?? 1,
    firstOrdinal: raw.spec?.ordinals?.start ?? 0,
    templateLabels: raw.spec?.template?.metadata?.labels ?? {},
    isOrdered: raw.spec?.podManagementPolicy !== 'Parallel',
    rolloutRevision: Number(raw.metadata?.annotations?.['deployment.kubernetes.io/revision']) || 0,
    owner: controllerOf(raw),
  };
}

/** Whether a StatefulSet of this size wants a pod of this name. */
export function wantsPod({ wanted, firstOrdinal }: Pick<Workload, 'wanted' | 'firstOrdinal'>, name: string): boolean {
  const ordinal = ordinalOf(name);
  // A name without an ordinal is not ours to write off.
  return !(ordinal < firstOrdinal || ordinal >= firstOrdinal + wanted);
}

export function ordinalOf(podName: string): number {
  return Number(podName.slice(podName.lastIndexOf('-') + 1));
}

/** The labels that a StatefulSet gives its pod of this name. */
export function labelsOfMember({ templateLabels }: Pick<Workload, 'templateLabels'>, podName: string): Labels {
  return {
    ...templateLabels,
    'statefulset.kubernetes.io/pod-name': podName,
    'apps.kubernetes.io/pod-index': `${ordinalOf(podName)}`,
  };
}
