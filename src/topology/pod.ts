import { isDeepStrictEqual } from 'node:util';
import type { V1Pod } from '@kubernetes/client-node';
import { identityOf, type Identity, type KubeObject, type Wire } from '../kube/identity.js';
import type { Labels } from '../kube/selector.js';

export type RawPod = Wire<V1Pod>;

export interface OwnerRef {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
}

/** Times are milliseconds since 1970, on the cluster's clocks. */
export interface Pod extends Identity {
  labels: Labels;
  owner: OwnerRef | undefined;
  node: string | undefined;
  phase: string;
  ip: string | undefined;
  ready: boolean;
  /** Ready now or at any earlier time: it has taken up its place, and is no longer just a replacement. */
  hasBeenReady: boolean;
  readyChangedAt: number;
  createdAt: number;
  /** When its deletion was asked for. */
  terminatingSince: number | undefined;
  /** Its containers may exit for good, as a Job's do. */
  runsToCompletion: boolean;
  /** When this process saw it created, and bound to a node, on the topology's `order`. Timestamps are too coarse. */
  createdOrder: number;
  boundOrder: number;
  /** The text of its override annotation. */
  allowEvictionUntil: string | undefined;
  /** Only while it is to be replaced first. `stuck` says why that is no longer waited for. */
  replacement?: { askedAt?: string; name?: string; stuck?: string };
  /** Filled in by the surge rules, where they run. Here it costs less than in a map beside every pod. */
  demand?: Readonly<Record<string, number>>;
}

export type Labelled = Pick<Pod, 'namespace' | 'name' | 'labels'>;

export const ALLOW_EVICTION_UNTIL = 'zonewarden.io/allow-eviction-until';
/** The label that takes an approved pod out of its budget's backstop. */
export const RELEASED = 'zonewarden.io/released';

export const ASKED = 'zonewarden.io/eviction-asked';
/** These are annotations, since Cilium makes an identity for each value of a label. */
export const REPLACEMENT_KEYS = {
  askedAt: 'zonewarden.io/eviction-asked-at',
  name: 'zonewarden.io/replacement',
  stuck: 'zonewarden.io/replacement-stuck',
};
/** On a pod that has been let out of its ReplicaSet to be replaced: that one's UID. In 0.1.0 a dot and a count followed. */
export const REPLACING = 'zonewarden.io/replacing';

// A kubelet first reports "not Ready" as it starts the pod, so a later change must have been a fall from Ready.
const FIRST_REPORT_MS = 5000;

export function controllerOf({ metadata }: KubeObject): OwnerRef | undefined {
  const owner = metadata?.ownerReferences?.find((reference) => reference.controller);
  return owner && { apiVersion: owner.apiVersion, kind: owner.kind, name: owner.name, uid: owner.uid };
}

/** Until it goes, a pod that is being replaced still counts as one of its Deployment's. */
function formerOwnerOf({ metadata }: KubeObject): OwnerRef | undefined {
  const uid = metadata?.labels?.[REPLACING]?.split('.')[0];
  const name = metadata?.generateName?.slice(0, -1);
  return uid && name ? { apiVersion: 'apps/v1', kind: 'ReplicaSet', name, uid } : undefined;
}

function replacementIn(annotations: Labels = {}): Pod['replacement'] {
  return Object.fromEntries(Object.entries(REPLACEMENT_KEYS).map(([field, key]) => [field, annotations[key]]));
}

export function trimPod(raw: RawPod, previous?: Pod): Pod {
  const { metadata = {}, spec, status = {} } = raw;
  const condition = status.conditions?.find(({ type }) => type === 'Ready');
  const ready = condition?.status === 'True';
  const createdAt = Date.parse(metadata.creationTimestamp ?? '') || 0;
  const readyChangedAt = Date.parse(condition?.lastTransitionTime ?? '') || createdAt;
  const fellFromReady = readyChangedAt > Date.parse(status.startTime ?? '') + FIRST_REPORT_MS;
  const { namespace, name, uid, resourceVersion } = identityOf(raw);
  return {
    namespace,
    name,
    uid,
    resourceVersion,
    labels: metadata.labels ?? {},
    owner: controllerOf(raw) ?? formerOwnerOf(raw),
    node: spec?.nodeName,
    phase: status.phase ?? 'Pending',
    ip: status.podIP,
    ready,
    hasBeenReady: ready || (previous?.hasBeenReady ?? fellFromReady),
    readyChangedAt,
    createdAt,
    terminatingSince: metadata.deletionTimestamp
      ? Date.parse(metadata.deletionTimestamp) - (metadata.deletionGracePeriodSeconds ?? 0) * 1000
      : undefined,
    runsToCompletion: (spec?.restartPolicy ?? 'Always') !== 'Always',
    createdOrder: 0,
    boundOrder: 0,
    allowEvictionUntil: metadata.annotations?.[ALLOW_EVICTION_UNTIL],
    replacement: metadata.labels?.[ASKED] === undefined ? undefined : replacementIn(metadata.annotations),
    demand: undefined,
  };
}

/** Most updates of a pod are to fields that are not kept, and so change no verdict. */
export function isUnchanged(previous: Pod | undefined, next: Pod | undefined): boolean {
  return previous !== undefined && isDeepStrictEqual(next, { ...previous, resourceVersion: next?.resourceVersion });
}

/** The scheduler's reason for finding the pod no node. */
export function whyUnschedulable({ status }: Pick<RawPod, 'status'>): string | undefined {
  const scheduled = status?.conditions?.find(({ type }) => type === 'PodScheduled');
  return scheduled?.status === 'False' ? (scheduled.message ?? scheduled.reason) : undefined;
}

export function isTerminating(pod: Pod): boolean {
  return pod.terminatingSince !== undefined;
}

export function isReleased({ labels }: Pod): boolean {
  return RELEASED in labels;
}

export function isFinished(pod: Pod): boolean {
  return pod.phase === 'Succeeded' || pod.phase === 'Failed';
}

/** It will never serve again, so its owner replaces it. */
export function isLeaving(pod: Pod): boolean {
  return isTerminating(pod) || isFinished(pod);
}

/** A DaemonSet's pod or a static pod. Drains and autoscalers leave it where it is. */
export function staysWithNode({ owner }: Pod): boolean {
  return owner?.kind === 'DaemonSet' || owner?.kind === 'Node';
}
