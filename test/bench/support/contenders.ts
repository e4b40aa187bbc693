import { readFileSync } from 'node:fs';
import http2 from 'node:http2';
import { join } from 'node:path';
import { MUTATING_WEBHOOKS, pathOf, PODS, VALIDATING_WEBHOOKS } from '../../../src/kube/resources.js';
import { packagePath } from '../../../src/runtime/package.js';
import { Balancer } from '../../../src/sandbox/balancer.js';
import { freePort, LOOPBACK } from '../../../src/sandbox/ports.js';
import { Daemon } from '../../../src/sandbox/processes.js';
import type { Cluster } from '../../support/cluster.js';

/** Namespace labels: each namespace is judged by Zonewarden, by the do-nothing webhook, or by neither. */
export const GUARDED = { judge: 'zonewarden', 'zonewarden.io/fail-closed': 'true' };
export const IDLE = { judge: 'idle' };
export const UNGUARDED = {};

const ONLY_GUARDED = { namespaceSelector: { matchLabels: { judge: 'zonewarden' } } };
export const VALUES = { budgets: ONLY_GUARDED, surge: ONLY_GUARDED, backoff: ONLY_GUARDED };

/** Two do-nothing servers behind a balancer, as Zonewarden's two replicas are, called for the same requests. */
export async function addIdleWebhook({ sandbox, client }: Cluster) {
  const file = (name: string) => join(sandbox.directory, name);
  const [front, ...ports] = [await freePort(), await freePort(), await freePort()];
  for (const port of ports) {
    const args = [
      packagePath('test/bench/support/idle-webhook.mjs'),
      `${port}`,
      file('server.crt'),
      file('server.key'),
    ];
    const daemon = new Daemon(process.execPath, args, {}, file(`idle-${port}.log`));
    sandbox.onStop(() => daemon.kill());
    await daemon.until('the do-nothing webhook', async () => daemon.log().includes('listening'));
  }
  const balancer = new Balancer(() => ports);
  await balancer.listen(front);
  sandbox.onStop(() => balancer.close());

  for (const [resource, resources] of [
    [VALIDATING_WEBHOOKS, ['pods/eviction', 'deployments']],
    [MUTATING_WEBHOOKS, ['pods']],
  ] as const) {
    const webhook = {
      name: 'idle.example.com',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig: { url: `https://${LOOPBACK}:${front}`, caBundle: readFileSync(file('ca.crt')).toString('base64') },
      namespaceSelector: { matchLabels: IDLE },
      rules: [{ apiGroups: ['', 'apps'], apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources }],
    };
    await client.create(pathOf(resource), { metadata: { name: 'idle' }, webhooks: [webhook] });
  }
}

/** Evicts over HTTP/2, as kubectl does, so that "at once" is not limited by a pool of connections. Gives the code. */
export function burstEvicter({ sandbox }: Cluster) {
  const { clusters, users } = JSON.parse(readFileSync(sandbox.controlPlane.kubeconfig, 'utf8'));
  const { server, 'certificate-authority': ca } = clusters[0].cluster;
  const sessions = Array.from({ length: 6 }, () =>
    http2.connect(server, { ca: readFileSync(ca) }).on('error', () => undefined),
  );
  sandbox.onStop(() => sessions.forEach((session) => session.destroy()));
  let turn = 0;
  return (namespace: string, name: string) =>
    new Promise<number>((resolve, reject) => {
      const headers = {
        ':method': 'POST',
        ':path': pathOf(PODS, namespace, name, 'eviction'),
        'content-type': 'application/json',
      };
      const request = sessions[turn++ % sessions.length].request({
        ...headers,
        authorization: `Bearer ${users[0].user.token}`,
      });
      request
        .on('response', (response) => resolve(response[':status']))
        .on('error', reject)
        .resume();
      request.end(JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } }));
    });
}

/** How many calls the API server has served that read pods or StatefulSets one at a time, or touch ledgers. */
export async function decisionCalls({ sandbox }: Cluster) {
  const lines = (await sandbox.kubectl(['get', '--raw=/metrics']))
    .split('\n')
    .filter((line) => line.startsWith('apiserver_request_total'));
  const ours = lines.filter((line) =>
    /resource="(pods|statefulsets)".*subresource="",verb="GET"|resource="zoneledgers".*verb="(GET|PUT|POST)"/.test(
      line,
    ),
  );
  return ours.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}
