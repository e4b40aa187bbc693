import type { V1PodSpec } from '@kubernetes/client-node';
import type { Notice } from '../kube/events.js';
import type { KubeObject, Wire } from '../kube/identity.js';
import { resolveShare } from '../kube/int-or-percent.js';
import { ARGO_ROLLOUTS, DEPLOYMENTS } from '../kube/resources.js';
import type { Labels } from '../kube/selector.js';
import type { Pod } from '../topology/pod.js';

export type PodSpec = Partial<Wire<V1PodSpec>>;
export type SubjectKind = 'Deployment' | 'DaemonSet' | 'Rollout';
type Share = number | string;

export interface Pace {
  maxSurge?: Share;
  maxUnavailable?: Share;
}

interface RawStrategy {
  type?: string;
  rollingUpdate?: Pace;
  canary?: Pace & { trafficRouting?: object; dynamicStableScale?: boolean };
  blueGreen?: object;
}

export interface RawSubject extends KubeObject {
  spec?: {
    replicas?: number;
    strategy?: RawStrategy;
    updateStrategy?: RawStrategy;
    template?: KubeObject & { spec?: PodSpec };
  };
}

/** The workload being judged, with the API's defaults filled in. */
export interface Subject {
  /** An Argo Rollout keeps its pods as a Deployment does. */
  kind: 'Deployment' | 'DaemonSet';
  apiKind: SubjectKind;
  namespace: string;
  name: string;
  uid: string | undefined;
  annotations: Labels;
  isBeingDeleted: boolean;
  /** 1 for a DaemonSet, which wants that many on each node. */
  replicas: number;
  /** `isDoubling`: all the old pods stay until all the new ones are Ready. */
  strategy: { type: string; maxSurge: Share; maxUnavailable: Share; isDoubling?: boolean };
  podLabels: Labels;
  podAnnotations: Labels;
  pod: PodSpec;
}

export function isSubjectKind(kind: unknown): kind is SubjectKind {
  return kind === 'Deployment' || kind === 'DaemonSet' || kind === 'Rollout';
}

export function apiVersionOf(kind: string | undefined): string {
  return (kind === 'Rollout' ? ARGO_ROLLOUTS : DEPLOYMENTS).apiVersion;
}

export function referenceTo({ apiKind: kind, namespace, name, uid }: Subject): Notice['about'] {
  return { apiVersion: apiVersionOf(kind), kind, namespace, name, uid };
}

export function strategyField(kind: SubjectKind): 'strategy' | 'updateStrategy' {
  return kind === 'DaemonSet' ? 'updateStrategy' : 'strategy';
}

export function subjectOf(kind: SubjectKind, { metadata = {}, spec = {} }: RawSubject): Subject {
  const isDeployment = kind !== 'DaemonSet';
  const { type, canary, blueGreen, ...rest } = spec[strategyField(kind)] ?? {};
  const rollingUpdate = kind === 'Rollout' ? canary : rest.rollingUpdate;
  const isDoubling = kind === 'Rollout' && Boolean(blueGreen ?? (canary?.trafficRouting && !canary.dynamicStableScale));
  return {
    kind: isDeployment ? 'Deployment' : 'DaemonSet',
    apiKind: kind,
    namespace: metadata.namespace ?? '',
    name: metadata.name ?? metadata.generateName ?? '',
    uid: metadata.uid,
    annotations: metadata.annotations ?? {},
    isBeingDeleted: metadata.deletionTimestamp !== undefined,
    replicas: isDeployment ? (spec.replicas ?? 1) : 1,
    strategy: {
      type: type || 'RollingUpdate',
      maxSurge: rollingUpdate?.maxSurge ?? (isDeployment ? '25%' : 0),
      maxUnavailable: rollingUpdate?.maxUnavailable ?? (isDeployment ? '25%' : 1),
      ...(isDoubling && { maxSurge: '100%', maxUnavailable: 0, isDoubling }),
    },
    podLabels: spec.template?.metadata?.labels ?? {},
    podAnnotations: spec.template?.metadata?.annotations ?? {},
    pod: spec.template?.spec ?? {},
  };
}

/** How many old pods must stay until a new one is Ready. For a DaemonSet, on one node. */
export function podsKept({ kind, replicas, strategy }: Subject): number {
  if (strategy.type !== 'RollingUpdate') return 0;
  const surge = resolveShare(strategy.maxSurge, replicas, 'up');
  if (kind === 'DaemonSet') return Math.min(surge, 1);
  const unavailable = resolveShare(strategy.maxUnavailable, replicas, 'down');
  // The controller could do nothing with two zeros, so it takes one pod down.
  return Math.max(0, replicas - (surge === 0 && unavailable === 0 ? 1 : unavailable));
}

/** No old pod leaves until an extra one is Ready. */
export function mustSurge(subject: Subject): boolean {
  return subject.replicas > 0 && podsKept(subject) === subject.replicas;
}

/** How many pods must fit at once, for a workload that must surge. For a DaemonSet, on one node. */
export function peakOf({ replicas, strategy }: Subject): number {
  return strategy.isDoubling ? 2 * replicas : replicas + 1;
}

export function withPace(subject: Subject, pace: Required<Pace>): Subject {
  return { ...subject, strategy: { type: 'RollingUpdate', ...pace } };
}

export function hashLabelOf({ apiKind }: Subject): string {
  return apiKind === 'Rollout' ? 'rollouts-pod-template-hash' : 'pod-template-hash';
}

/** By name, since a manifest has no UID. A Deployment's ReplicaSet is named after it and the template's hash. */
export function owns(subject: Subject, pod: Pod): boolean {
  const { kind, namespace, name } = subject;
  const { owner, labels } = pod;
  if (pod.namespace !== namespace || !owner) return false;
  if (kind === 'DaemonSet') return owner.kind === kind && owner.name === name;
  const suffix = `-${labels[hashLabelOf(subject)]}`;
  return owner.kind === 'ReplicaSet' && owner.name === name.slice(0, 253 - suffix.length) + suffix;
}
