import type { V1Node } from '@kubernetes/client-node';
import { identityOf, type Identity, type Wire } from '../kube/identity.js';
import type { Labels } from '../kube/selector.js';

export interface Taint {
  key: string;
  value: string;
  effect: string;
}

export interface Node extends Identity {
  labels: Labels;
  taints: Taint[];
  isCordoned: boolean;
  /** Its Ready condition is False or Unknown. */
  isDown: boolean;
  isDeleting: boolean;
  bootId?: string;
  allocatable?: Readonly<Record<string, string>>;
  /** Only those that we read or write. */
  annotations: Labels;
}

/** The node annotations that keep the cluster-autoscaler and Karpenter off. */
export const KEEP_OFF_KEYS = ['cluster-autoscaler.kubernetes.io/scale-down-disabled', 'karpenter.sh/do-not-disrupt'];

function isKept(annotation: string): boolean {
  return annotation.startsWith('zonewarden.io/') || KEEP_OFF_KEYS.includes(annotation);
}

export function trimNode(raw: Wire<V1Node>): Node {
  return {
    labels: raw.metadata?.labels ?? {},
    ...identityOf(raw),
    taints: (raw.spec?.taints ?? []).map(({ key, value = '', effect }) => ({ key, value, effect })),
    isCordoned: raw.spec?.unschedulable ?? false,
    isDown: raw.status?.conditions?.some(({ type, status }) => type === 'Ready' && status !== 'True') ?? false,
    isDeleting: raw.metadata?.deletionTimestamp !== undefined,
    bootId: raw.status?.nodeInfo?.bootID,
    allocatable: raw.status?.allocatable,
    annotations: Object.fromEntries(Object.entries(raw.metadata?.annotations ?? {}).filter(([key]) => isKept(key))),
  };
}
