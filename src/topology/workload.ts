import type { V1TopologySpreadConstraint } from '@kubernetes/client-node';
import { identityOf, type Identity, type KubeObject } from '../kube/identity.js';
import { resolveShare } from '../kube/int-or-percent.js';
import type { Labels } from '../kube/selector.js';
import { controllerOf, type OwnerRef } from './pod.js';

/** A StatefulSet, Deployment or ReplicaSet. */
export interface Workload extends Identity {
  generation: number;
  isDeleted: boolean;
  wanted: number;
  firstOrdinal: number;
  templateLabels: Labels;
  /** Of a StatefulSet: its controller takes one step at a time, and only while every wanted pod is Ready. */
  isOrdered: boolean;
  /** Of a Deployment's ReplicaSet: the highest is the one being rolled out. */
  rolloutRevision: number;
  owner: OwnerRef | undefined;
  /** Of a Deployment: how many pods it may have beyond the wanted ones, and how long a new one must be Ready. */
  surge?: { pods: number; minReadyMs: number; deadlineMs: number; skewsSpread: boolean };
}

export interface RawWorkload extends KubeObject {
  spec?: {
    replicas?: number;
    podManagementPolicy?: string;
    ordinals?: { start?: number };
    template?: KubeObject & { spec?: { topologySpreadConstraints?: V1TopologySpreadConstraint[] } };
    progressDeadlineSeconds?: number;
    minReadySeconds?: number;
    strategy?: { rollingUpdate?: { maxSurge?: number | string } };
  };
}

export function trimWorkload(raw: RawWorkload): Workload {
  const { replicas = 1, minReadySeconds = 0, progressDeadlineSeconds = 600, strategy, template } = raw.spec ?? {};
  // A pod that is let out of its ReplicaSet still counts in a spread, unless that goes by the hash.
  const skewsSpread =
    replicas > 1 &&
    (template?.spec?.topologySpreadConstraints ?? []).some(
      ({ whenUnsatisfiable, matchLabelKeys }) =>
        whenUnsatisfiable === 'DoNotSchedule' && !matchLabelKeys?.includes('pod-template-hash'),
    );
  const surge = resolveShare(strategy?.rollingUpdate?.maxSurge ?? 0, Math.max(1, replicas), 'up');
  return {
    generation: raw.metadata?.generation ?? 0,
    ...identityOf(raw),
    isDeleted: raw.metadata?.deletionTimestamp !== undefined,
    wanted: replicas,
    firstOrdinal: raw.spec?.ordinals?.start ?? 0,
    templateLabels: raw.spec?.template?.metadata?.labels ?? {},
    isOrdered: raw.spec?.podManagementPolicy !== 'Parallel',
    rolloutRevision: Number(raw.metadata?.annotations?.['deployment.kubernetes.io/revision']) || 0,
    owner: controllerOf(raw),
    ...(strategy && {
      surge: {
        pods: surge,
        minReadyMs: minReadySeconds * 1000,
        deadlineMs: progressDeadlineSeconds * 1000,
        skewsSpread,
      },
    }),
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
  const own = {
    'statefulset.kubernetes.io/pod-name': podName,
    'apps.kubernetes.io/pod-index': `${ordinalOf(podName)}`,
  };
  return Object.assign({}, templateLabels, own);
}
