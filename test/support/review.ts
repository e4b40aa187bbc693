import { randomUUID } from 'node:crypto';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { pathOf, SECRETS } from '../../src/kube/resources.js';
import type { Replica } from '../../src/sandbox/installation.js';
import { LOOPBACK } from '../../src/sandbox/ports.js';
import type { Cluster, TestNamespace } from './cluster.js';

export async function storedCertificates(cluster: Cluster, name = 'zonewarden-tls') {
  const secret = await cluster.client.find<Record<string, never>>(pathOf(SECRETS, 'zonewarden-system', name));
  return Object.fromEntries(Object.entries<string>(secret?.data ?? {}).map(([key, value]) => [key, atob(value)]));
}

/** Posts straight to one replica, verifying its certificate as the API server would. */
export function post(
  { port }: Replica,
  ca: string,
  path: string,
  body: string | Buffer,
  contentType = 'application/json',
) {
  return new Promise<{ code: number; text: string }>((resolve, reject) => {
    const options = { host: LOOPBACK, port, ca, path, method: 'POST', headers: { 'content-type': contentType } };
    const request = https.request(options, (response) => {
      text(response).then((answer) => resolve({ code: response.statusCode, text: answer }), reject);
    });
    request.on('error', reject).end(body);
  });
}

export function evictionReview(namespace: string, name: string, more = {}) {
  const object = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { namespace, name } };
  const request = { uid: randomUUID(), operation: 'CREATE', subResource: 'eviction', namespace, name, object, ...more };
  return { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request };
}

/** Asks chosen replicas for their verdicts. No eviction follows, so an approval stays in flight. */
export async function reviewer(ns: TestNamespace) {
  const ca = (await storedCertificates(ns.cluster))['ca.crt'];
  return async (replica: Replica, name: string, { timeout = '10s', dryRun = false } = {}) => {
    const body = JSON.stringify(evictionReview(ns.name, name, { dryRun }));
    return JSON.parse((await post(replica, ca, `/validate/eviction?timeout=${timeout}`, body)).text).response;
  };
}
