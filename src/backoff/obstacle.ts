import { ApiError } from '../kube/client.js';
import { printable, truncate } from '../runtime/text.js';

const WORDING = {
  BestEffort: {
    cause: 'the pod is BestEffort, and a resize may not change its QoS class',
    remedy: 'Give one of its containers a memory request',
  },
  InitContainer: {
    cause: 'this API server does not let an init container be resized',
    remedy: 'Retry inside it, or make it a sidecar with restartPolicy: Always, or let the agent restart it',
  },
  PodLevelResources: {
    cause: 'the API server refuses to resize a pod with pod-level resources',
    remedy: 'Set resources on the containers instead',
  },
  ResizeUnsupported: {
    cause: 'the API server or the kubelet cannot resize pods in place',
    remedy: 'Upgrade both to Kubernetes 1.33 or later',
  },
  QuotaExceeded: {
    cause: 'a ResourceQuota has no room for one more byte of memory',
    remedy: 'Raise the quota',
  },
  ResizeRefused: {
    cause: 'the API server refused the resize',
    remedy: "Let the namespace's LimitRange and admission policies allow a little more memory",
  },
  ResizePending: {
    cause: 'the kubelet is holding a resize back',
    remedy: "Make room on the node, or see the pod's PodResizePending condition",
  },
  ResizeInfeasible: {
    cause: 'the kubelet can never resize this pod, as with swap or the static memory manager',
    remedy: 'Run it on another node, or set fallback: Evict',
  },
  NoEffect: {
    cause: 'a resize did not restart the container',
    remedy: 'Check that the kubelet is healthy, and at version 1.33 or later',
  },
};

/** Why a container cannot be restarted in place. */
export interface Obstacle {
  reason: keyof typeof WORDING;
  /** The API server's or the kubelet's own words. */
  detail?: string;
}

const MOST_DETAIL_CHARACTERS = 300;

export function describeObstacle({ reason, detail }: Obstacle): string {
  const { cause, remedy } = WORDING[reason];
  const quoted = detail ? ` (${truncate(printable(detail), MOST_DETAIL_CHARACTERS)})` : '';
  return `${cause}${quoted}. ${remedy}`;
}

/** What a failed resize says of later ones. `undefined` if trying again may work. */
export function obstacleFrom(error: unknown, hasPodLevelResources: boolean, isInit = false): Obstacle | undefined {
  if (!(error instanceof ApiError)) return undefined;
  const { code, message: detail } = error;
  // A pod that has gone is named in the answer. A subresource that does not exist is not.
  if (code === 404) return detail.startsWith('pods "') ? undefined : { reason: 'ResizeUnsupported' };
  if (![400, 403, 422].includes(code)) return undefined;
  // Our own RBAC lags during an upgrade, a new quota is not counted at once, and admission plugins take time to start.
  if (/cannot patch resource|status unknown for quota|not yet ready to handle request/.test(detail)) return undefined;
  if (detail.includes('exceeded quota')) return { reason: 'QuotaExceeded', detail };
  if (detail.includes('without support for resize')) return { reason: 'ResizeUnsupported', detail };
  if (isInit && code === 422) return { reason: 'InitContainer' };
  return { reason: code === 422 && hasPodLevelResources ? 'PodLevelResources' : 'ResizeRefused', detail };
}
