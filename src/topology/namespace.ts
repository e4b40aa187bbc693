import { identityOf, type Identity, type KubeObject } from '../kube/identity.js';
import type { Labels } from '../kube/selector.js';

export interface Namespace extends Identity {
  labels: Labels;
}

export function trimNamespace(raw: KubeObject): Namespace {
  return { ...identityOf(raw), labels: raw.metadata?.labels ?? {} };
}
