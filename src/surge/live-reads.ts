// One `kubectl apply` often brings a namespace, a claim and a workload faster than the watches report them.
import type { KubeObject } from '../kube/identity.js';
import type { Connection } from '../kube/informer.js';
import { CLAIMS, isName, NAMESPACES, pathOf, type Resource } from '../kube/resources.js';
import type { Labels } from '../kube/selector.js';
import { within } from '../runtime/clock.js';
import { claimsNamedBy, trimClaim } from './storage.js';
import type { Subject } from './subject.js';
import type { View } from './view.js';

const MOST_CLAIMS_READ = 8;
const PATIENCE_MS = 1000;

/** A list of one needs no right beyond the watch's. If it fails or is slow, the cache stands. */
async function read(
  { client, clock }: Connection,
  resource: Resource,
  namespace: string,
  name: string,
): Promise<KubeObject[]> {
  if (!isName(namespace)) return [];
  const fieldSelector = `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
  const found = client.list<KubeObject>(pathOf(resource, namespace), { fieldSelector }).catch(() => []);
  return within(clock, PATIENCE_MS, found, () => []);
}

/** The namespace's labels as they are now, and the view with any claims that it has yet to hear of. */
export async function catchUp(
  connection: Connection,
  view: View,
  subject: Subject,
): Promise<{ view: View; namespaceLabels: Labels | undefined }> {
  const missing = claimsNamedBy(subject).filter(({ name }) => !view.claims.get(subject.namespace, name));
  const [[namespace], ...found] = await Promise.all([
    read(connection, NAMESPACES, '', subject.namespace),
    ...missing.slice(0, MOST_CLAIMS_READ).map(({ name }) => read(connection, CLAIMS, subject.namespace, name)),
  ]);
  const fresh = found.flat().map(trimClaim);
  const claims: View['claims'] = {
    get: (where, name) => view.claims.get(where, name) ?? fresh.find((claim) => claim.name === name),
  };
  return { view: { ...view, claims }, namespaceLabels: namespace?.metadata?.labels };
}
