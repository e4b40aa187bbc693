import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import https from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect } from 'vitest';
import { pathOf, VALIDATING_WEBHOOKS } from '../../src/kube/resources.js';
import { freePort, LOOPBACK } from '../../src/sandbox/ports.js';
import type { TestNamespace } from './cluster.js';
import { onTestFinished } from './current-test.js';

/**
 * Someone else's webhook on evictions and resizes, for one namespace and one test. `judge` gives the HTTP code to
 * refuse a pod with, or nothing to allow it, and may take its time.
 */
export async function addOtherWebhook(ns: TestNamespace, judge: (pod: string) => unknown) {
  const read = (name: string) => readFileSync(join(ns.cluster.sandbox.directory, name));
  const answer = async (request, response) => {
    const { uid, name } = (await json(request)).request;
    const code = name === 'probe' ? 418 : await judge(name);
    const verdict = { uid, allowed: !code, status: code && { code, message: 'the other webhook says no' } };
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: verdict }));
  };
  const server = https.createServer(
    { cert: read('server.crt'), key: read('server.key') },
    (...call) => void answer(...call),
  );
  const port = await freePort();
  await once(server.listen(port, LOOPBACK), 'listening');

  const name = `other-${ns.name}`;
  await ns.client.create(pathOf(VALIDATING_WEBHOOKS), {
    metadata: { name },
    webhooks: [
      {
        name: 'other.example.com',
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        timeoutSeconds: 30,
        clientConfig: { url: `https://${LOOPBACK}:${port}`, caBundle: read('ca.crt').toString('base64') },
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': ns.name } },
        rules: [
          { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods/eviction'] },
          { apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['pods/resize'] },
        ],
      },
    ],
  });
  onTestFinished(async () => {
    await ns.client.delete(pathOf(VALIDATING_WEBHOOKS, '', name));
    server.close().closeAllConnections();
  });
  await expect.poll(() => ns.evict('probe')).toMatchObject({ code: 418 });
}
