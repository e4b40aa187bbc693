import type { V1PodSpec } from '@kubernetes/client-node';
import type { KubeObject, Wire } from '../kube/identity.js';
import { resolveShare } from '../kube/int-or-percent.js';
import type { Labels } from '../kube/selector.js';
import type { Pod } from '../topology/pod.js';

export type PodSpec = Partial<Wire<V1PodSpec>>;
export type SubjectKind = 'Deployment' | 'DaemonSet';
type Share = number | string;

interface RawStrategy {
  type?: string;
  rollingUpdate?: { maxSurge?: Share; maxUnavailable?: Share };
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
  kind: SubjectKind;
  namespace: string;
  name: string;
  annotations: Labels;
  isBeingDeleted: boolean;
  /** 1 for a DaemonSet, which wants that many on each node. */
  replicas: number;
  strategy: { type: string; maxSurge: Share; maxUnavailable: Share };
  podLabels: Labels;
  podAnnotations: Labels;
  pod: PodSpec;
}

export function isSubjectKind(kind: unknown): kind is SubjectKind {
  return kind === 'Deployment' || kind === 'DaemonSet';
}

export function strategyField(kind: SubjectKind): 'strategy' | 'updateStrategy' {
  return kind === 'Deployment' ? 'strategy' : 'updateStrategy';
}

export function subjectOf(kind: SubjectKind, { metadata = {}, spec = {} }: RawSubject): Subject {
  const isDeployment = kind === 'Deployment';
  const { type, rollingUpdate } = spec[strategyField(kind)] ?? {};
  return {
    kind,
    namespace: metadata.namespace ?? '',
    name: metadata.name ?? metadata.generateName ?? '',
    annotations: metadata.annotations ?? {},
    isBeingDeleted: metadata.deletionTimestamp !== undefined,
    replicas: isDeployment ? (spec.replicas ?? 1) : 1,
    strategy: {
      type: type || 'RollingUpdate',
      maxSurge: rollingUpdate?.maxSurge ?? (isDeployment ? '25%' : 0),
      maxUnavailable: rollingUpdate?.maxUnavailable ?? (isDeployment ? '25%' : 1),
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

/** By name, since a manifest has no UID. A Deployment's ReplicaSet is named after it and the template's hash. */
export function owns({ kind, namespace, name }: Subject, pod: Pod): boolean {
  const { owner, labels } = pod;
  if (pod.namespace !== namespace || !owner) return false;
  if (kind === 'DaemonSet') return owner.kind === kind && owner.name === name;
  const suffix = `-${labels['pod-template-hash']}`;
  return owner.kind === 'ReplicaSet' && owner.name === name.slice(0, 253 - suffix.length) + suffix;
}
