import { identityOf, type Identity, type KubeObject } from '../kube/identity.js';
import type { Labels } from '../kube/selector.js';

/** The user's: `true` or `false` decides what evictions do in an outage. */
export const FAIL_CLOSED = 'zonewarden.io/fail-closed';
/** Ours: where the user has not decided, it makes them fail. */
export const GUARDED = 'zonewarden.io/guarded';

export interface Namespace extends Identity {
  labels: Labels;
}

export function trimNamespace(raw: KubeObject): Namespace {
  return { labels: raw.metadata?.labels ?? {}, ...identityOf(raw) };
}
