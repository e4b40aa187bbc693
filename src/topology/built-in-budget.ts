import type { V1PodDisruptionBudget, V1PodDisruptionBudgetSpec } from '@kubernetes/client-node';
import { identityOf, type Identity, type Wire } from '../kube/identity.js';
import type { LabelSelector } from '../kube/selector.js';

export const BACKSTOP_LABEL = 'zonewarden.io/backstop';
export const BACKSTOP_PREFIX = 'zonewarden-backstop-';

/** A PodDisruptionBudget. */
export interface BuiltInBudget extends Identity {
  selector: LabelSelector | undefined;
  /** The API server allows nothing until the status has caught up with the spec. */
  isObserved: boolean;
  /** Why the disruption controller cannot count its pods, and so allows none. */
  failure?: string;
  alwaysAllowsUnhealthy: boolean;
  disruptionsAllowed: number;
  currentHealthy: number;
  desiredHealthy: number;
  expectedPods: number;
  /** Evictions that `disruptionsAllowed` already accounts for. */
  disruptedPods: string[];
  /** Only where it is one of ours. */
  backstop?: { ownerUid: string | undefined; spec: V1PodDisruptionBudgetSpec | undefined };
}

export function trimBuiltInBudget(raw: Wire<V1PodDisruptionBudget>): BuiltInBudget {
  const { metadata, spec, status } = raw;
  const isOurs = metadata?.labels?.[BACKSTOP_LABEL] === 'true' && metadata.name?.startsWith(BACKSTOP_PREFIX);
  return {
    selector: spec?.selector,
    ...identityOf(raw),
    ...(isOurs && { backstop: { ownerUid: metadata.ownerReferences?.[0]?.uid, spec } }),
    isObserved: (status?.observedGeneration ?? 0) >= (metadata?.generation ?? 0),
    failure: status?.conditions?.find(({ reason }) => reason === 'SyncFailed')?.message,
    alwaysAllowsUnhealthy: spec?.unhealthyPodEvictionPolicy === 'AlwaysAllow',
    disruptionsAllowed: status?.disruptionsAllowed ?? 0,
    currentHealthy: status?.currentHealthy ?? 0,
    desiredHealthy: status?.desiredHealthy ?? 0,
    expectedPods: status?.expectedPods ?? 0,
    disruptedPods: Object.keys(status?.disruptedPods ?? {}),
  };
}
