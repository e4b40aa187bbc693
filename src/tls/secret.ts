import { randomUUID } from 'node:crypto';
import { ignoring, type KubeClient } from '../kube/client.js';
import { identityOf, type Identity, type KubeObject } from '../kube/identity.js';
import { pathOf, SECRETS } from '../kube/resources.js';
import { MATERIAL_KEYS, type Material } from './material.js';

export interface CertificateSecret extends Identity {
  material: Material;
}

export function trimSecret(raw: KubeObject & { data?: Record<string, string> }): CertificateSecret {
  const entries = MATERIAL_KEYS.map((key) => [key, Buffer.from(raw.data?.[key] ?? '', 'base64').toString()]);
  return { ...identityOf(raw), material: Object.fromEntries(entries) as Material };
}

/** Stores the material unless another replica was quicker. Either way, the watch brings the winner's. */
export async function storeSecret(
  client: KubeClient,
  { namespace, name, resourceVersion }: Pick<Identity, 'namespace' | 'name'> & Partial<Identity>,
  material: Material,
): Promise<void> {
  const path = pathOf(SECRETS, namespace, name);
  const data = Object.fromEntries(MATERIAL_KEYS.map((key) => [key, Buffer.from(material[key]).toString('base64')]));
  if (resourceVersion) {
    await client.mergePatch(path, { metadata: { resourceVersion }, data }).catch(ignoring(404, 409));
    return;
  }
  // RBAC with `resourceNames` forbids POST, but apply can create. Under a shared field manager the second replica
  // would silently overwrite the first one's CA; under its own it gets a conflict.
  const metadata = { namespace, name, labels: { 'app.kubernetes.io/name': 'zonewarden' } };
  const secret = { apiVersion: 'v1', kind: 'Secret', type: 'kubernetes.io/tls', metadata, data };
  await client.apply(path, secret, `zonewarden-${randomUUID()}`).catch(ignoring(409));
}
