// The one way to ask for an eviction and to read the answer. When to ask again is each caller's own policy.
import { messageOf } from '../runtime/errors.js';
import { ApiError, isTransient, type KubeClient } from './client.js';
import { pathOf, PODS } from './resources.js';

/** On an Eviction: asks our own webhook for a refusal that stays the same while its cause does, with no durations. */
export const STEADY_WORDING = 'zonewarden.io/steady-wording';

export interface DeleteOptions {
  dryRun?: ['All'];
  preconditions?: { uid: string; resourceVersion?: string };
  gracePeriodSeconds?: number;
}

export type EvictionAnswer =
  | { result: 'evicted' }
  /** The pod has gone, or no longer meets the preconditions. */
  | { result: 'changed' }
  | {
      /** `refused` may pass later, `unanswered` may have passed, and asking again cannot mend `rejected`. */
      result: 'refused' | 'unanswered' | 'rejected';
      message: string;
    };

// A webhook chooses its own code, so only the API server's wording tells its 403, 404 or 409 from the server's own.
const PASSING_REFUSAL = /admission webhook ".*" denied|ValidatingAdmissionPolicy '.*' .*denied|is being terminated/;

export function readFailure(error: unknown): EvictionAnswer {
  const message = messageOf(error);
  if (!(error instanceof ApiError)) return { result: 'unanswered', message };
  const { code, details } = error;
  // Evictions that race for one built-in budget conflict on it, and not on the pod.
  const isAboutBudget = details.kind === 'poddisruptionbudgets';
  const which = details.causes?.find(({ reason }) => reason === 'DisruptionBudget')?.message;
  if (isTransient(error) || PASSING_REFUSAL.test(message) || (code === 409 && isAboutBudget))
    return { result: 'refused', message: which ? `${message} ${which}` : message };
  return code === 404 || code === 409 ? { result: 'changed' } : { result: 'rejected', message };
}

export function evict(
  client: KubeClient,
  { namespace, name }: { namespace: string; name: string },
  deleteOptions: DeleteOptions,
  annotations?: Record<string, string>,
  onWarning?: (text: string) => void,
): Promise<EvictionAnswer> {
  const eviction = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { namespace, name, annotations },
    deleteOptions,
  };
  return client
    .create(pathOf(PODS, namespace, name, 'eviction'), eviction, undefined, { onWarning })
    .then(() => ({ result: 'evicted' }), readFailure);
}
