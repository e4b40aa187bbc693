import { ApiError } from '../kube/client.js';

/** No answer, or one that asks for patience. Draining a control-plane node brings these about. */
export function isTransient(error: unknown): boolean {
  return !(error instanceof ApiError) || error.code === 429 || error.code >= 500;
}

// A webhook chooses its own code, so only the API server's wording tells its 403 from RBAC's.
const PASSING_REFUSAL = /admission webhook ".*" denied|ValidatingAdmissionPolicy '.*' .*denied|is being terminated/;

export type EvictionFailure = 'gone' | 'retry' | 'fatal';

export function classifyEviction(error: unknown): EvictionFailure {
  if (!(error instanceof ApiError) || isTransient(error) || PASSING_REFUSAL.test(error.message)) return 'retry';
  // 409: the name now belongs to another pod.
  return error.code === 404 || error.code === 409 ? 'gone' : 'fatal';
}
