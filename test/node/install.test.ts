import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { ApiError } from '../../src/kube/client.js';
import { pathOf, PODS, SECRETS, VALIDATING_WEBHOOKS, ZONE_BUDGETS } from '../../src/kube/resources.js';
import { Daemon } from '../../src/sandbox/processes.js';
import { certificatesIn } from '../../src/tls/x509.js';
import { BUSYBOX, CHART, IMAGE, useRig } from './support/rig.js';

// The tests of this file follow one installation through its life, in order.
const rig = useRig();
const OURS = 'zonewarden-system';
const secretPath = pathOf(SECRETS, OURS, 'zonewarden-tls');
const webhooksPath = pathOf(VALIDATING_WEBHOOKS, '', 'zonewarden');

async function evict(query = '') {
  const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: 'broker' } };
  try {
    await rig.client.create(pathOf(PODS, 'app', 'broker', 'eviction') + query, eviction);
    return '201';
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return error.code === 429 && error.message.includes('maxUnavailable is 0')
      ? '429'
      : `${error.code} ${error.message}`;
  }
}

/** The distinct answers to a steady stream of evictions while the work is done. */
async function answersDuring(work: () => Promise<unknown>, query = '') {
  const answers = new Set<string>();
  const finished = new AbortController();
  const caller = async () => {
    while (!finished.signal.aborted) {
      answers.add(await evict(query));
      await sleep(30);
    }
  };
  await Promise.all([caller(), caller(), caller(), work().finally(() => finished.abort())]);
  return [...answers].sort();
}

async function serverPods() {
  return rig.client.list<Record<string, never>>(pathOf(PODS, OURS), {
    labelSelector: 'app.kubernetes.io/component=server',
  });
}

async function untilReplaced(old: string[]) {
  await expect
    .poll(async () =>
      (await serverPods()).map(
        ({ metadata, status }) => !old.includes(metadata.name) && status.containerStatuses?.[0].ready,
      ),
    )
    .toEqual([true, true]);
}

function nodeAnnotations() {
  return rig.kubectl(['get', 'nodes', '-o=jsonpath={.items[*].metadata.annotations}']);
}

async function stored(key: string) {
  const secret = await rig.client.find<Record<string, never>>(secretPath);
  return Buffer.from(secret?.data[key] ?? '', 'base64').toString();
}

async function untilEveryReplicaServesTheStoredCertificate() {
  await expect
    .poll(async () => {
      const expiry = Date.parse(certificatesIn(await stored('tls.crt'))[0]?.validTo) / 1000;
      const pages = (await serverPods()).map(({ status }) =>
        rig.script('x', 'busybox', 'wget', '-qO-', `http://${status.podIP}:8080/metrics`),
      );
      return (await Promise.all(pages)).map((page) => page.includes(`{certificate="serving"} ${expiry}\n`));
    })
    .toEqual([true, true]);
}

beforeAll(async () => {
  await rig.addNamespace(OURS, { 'pod-security.kubernetes.io/enforce': 'restricted' });
  await rig.addNamespace('app', { 'zonewarden.io/fail-closed': 'true' });
  await rig.kubectl([
    'run',
    'broker',
    '-n',
    'app',
    `--image=${BUSYBOX}`,
    '--labels=app=broker',
    '--',
    'sleep',
    '86400',
  ]);
  await rig.kubectl(['wait', '-n', 'app', '--for=condition=Ready', 'pod/broker', '--timeout=3m']);
});

test('helm install --wait runs the image under the restricted profile, and a budget refuses an eviction', async () => {
  const notes = await rig.install();
  const budget = /<<EOF\n([^]*)\nEOF/.exec(notes)[1].replace('app: kafka', 'app: broker').replace('50%', '0');
  await rig.kubectl(['apply', '-n', 'app', '-f', '-'], budget);

  await expect.poll(() => evict('?dryRun=All')).toBe('429');
  const [{ metadata }] = await serverPods();
  const facts =
    'console.log(process.version, process.getuid(), ["node_modules/typescript", "dist/sandbox", "node_modules/yaml/dist/index.d.ts"].some((path) => require("fs").existsSync("/app/" + path)))';
  expect(await rig.kubectl(['exec', '-n', OURS, metadata.name, '--', 'node', '-e', facts])).toMatch(
    /^v24\.\S+ 65532 false/,
  );
});

test('helm test passes, and fails when the API server cannot reach the webhooks', async () => {
  const helmTest = () => rig.helm(['test', 'zonewarden', '-n', OURS, '--logs']);
  const pointAt = (value: number) =>
    rig.client.jsonPatch(webhooksPath, [{ op: 'replace', path: '/webhooks/0/clientConfig/service/port', value }]);
  expect(await helmTest()).toContain('Succeeded');

  await pointAt(444);
  await expect(helmTest()).rejects.toThrow('zonewarden-test');
  expect(await rig.kubectl(['logs', '-n', OURS, 'zonewarden-test'])).toContain(
    'waiting for the API server to reach Zonewarden',
  );
  await rig.kubectl(['delete', 'pod', '-n', OURS, 'zonewarden-test']);
  // Under the name that Helm 4 owns the field by.
  await rig.client.jsonPatch(`${webhooksPath}?fieldManager=helm`, [
    { op: 'replace', path: '/webhooks/0/clientConfig/service/port', value: 443 },
  ]);
});

test('an upgrade that replaces every pod drops no request', async () => {
  const old = (await serverPods()).map(({ metadata }) => metadata.name);
  const answers = await answersDuring(async () => {
    await rig.install({ podAnnotations: { revision: '2' } });
    await untilReplaced(old);
  });
  expect(answers).toEqual(['429']);
});

test('deleting the leader drops no request, and it hands the Lease over', async () => {
  const holder = () => rig.kubectl(['get', 'lease', 'zonewarden', '-n', OURS, '-o=jsonpath={.spec.holderIdentity}']);
  await expect.poll(holder).toMatch(/_/);
  const [leader] = (await holder()).split('_');
  // The log goes with the pod, so follow it before the deletion.
  const follow = ['logs', '-n', OURS, '--follow', leader];
  const follower = new Daemon(rig.programs.kubectl, follow, rig.environment, join(rig.directory, 'leader.log'));
  onTestFinished(() => follower.kill());
  await follower.until("the leader's log", async () => follower.log().includes('became the leader'));
  const answers = await answersDuring(async () => {
    await rig.kubectl(['delete', 'pod', '-n', OURS, leader]);
    await untilReplaced([leader]);
  });
  expect(answers).toEqual(['429']);
  await expect.poll(() => follower.log()).toContain('handed over the lease');
  await expect.poll(holder).toMatch(new RegExp(`^(?!${leader}).+_`));
});

test.each([
  ['a renewal', 'tls.crt', { servingSeconds: 86_400 }],
  ['a rotation of the CA', 'ca.crt', { servingSeconds: 86_400, caSeconds: 864_000 }],
])('%s drops no request and restarts no pod', async (_name, key, tls) => {
  const identities = async () =>
    (await serverPods()).map(({ metadata, status }) => [metadata.uid, status.containerStatuses[0].restartCount]);
  const [before, pods] = [await stored(key), await identities()];
  const answers = await answersDuring(async () => {
    await rig.install({ podAnnotations: { revision: '2' }, tls });
    await expect.poll(() => stored(key)).not.toBe(before);
    await untilEveryReplicaServesTheStoredCertificate();
  });
  expect(answers).toEqual(['429']);
  expect(await identities()).toEqual(pods);
});

test('a deleted Secret heals, and drops no request', async () => {
  const answers = await answersDuring(async () => {
    await rig.client.delete(secretPath);
    await untilEveryReplicaServesTheStoredCertificate();
  });
  expect(answers).toEqual(['429']);
});

test('a wiped caBundle heals', async () => {
  const { webhooks } = await rig.client.get<Record<string, never>>(webhooksPath);
  await rig.client.jsonPatch(
    webhooksPath,
    webhooks.map((_webhook, index) => ({ op: 'remove', path: `/webhooks/${index}/clientConfig/caBundle` })),
  );

  const bundles = async () =>
    (await rig.client.get<Record<string, never>>(webhooksPath)).webhooks.map(({ clientConfig }) =>
      atob(clientConfig.caBundle ?? ''),
    );
  const authority = (await stored('ca.crt')).trim();
  await expect.poll(async () => (await bundles()).every((bundle) => bundle.includes(authority))).toBe(true);
  await expect.poll(evict).toBe('429');
});

test('switching autoscaler hints off lifts them, though the server loses its right to', async () => {
  await expect.poll(nodeAnnotations).toContain('scale-down-disabled');
  await rig.install({ podAnnotations: { revision: '2' }, autoscalerHints: { enabled: false } });
  expect(await nodeAnnotations()).not.toMatch(/scale-down-disabled|do-not-disrupt|zonewarden/);

  await rig.install({ podAnnotations: { revision: '2' } });
  await expect.poll(nodeAnnotations).toContain('scale-down-disabled');
});

test('an uninstall drops no request; then evictions work and the budgets remain', async () => {
  const answers = await answersDuring(() => rig.helm(['uninstall', 'zonewarden', '-n', OURS, '--wait']), '?dryRun=All');

  expect(answers).toEqual(['201', '429']);
  expect(await nodeAnnotations()).not.toMatch(/scale-down-disabled|do-not-disrupt|zonewarden/);
  expect(await rig.client.list(pathOf(ZONE_BUDGETS, 'app'))).toHaveLength(1);
  expect(await rig.kubectl(['get', 'clusterroles,clusterrolebindings,priorityclasses', '-o=name'])).not.toContain(
    'zonewarden',
  );
  await expect.poll(serverPods).toEqual([]);
});

test('helm template and kubectl apply install it, and applying again changes nothing', async () => {
  const render = ['template', 'zonewarden', CHART, '-n', OURS, '--kube-version=1.30.0', '--values=-'];
  const manifests = await rig.helm(render, JSON.stringify({ image: IMAGE }));
  await rig.kubectl(['apply', '-f', '-'], manifests);
  await untilReplaced([]);
  // The uninstall hook is applied too, and must leave the webhooks alone.
  await rig.kubectl(['wait', '-n', OURS, '--for=condition=Complete', 'job', '--all', '--timeout=2m']);
  await expect.poll(() => evict('?dryRun=All')).toBe('429');

  const generations = () =>
    rig.kubectl(
      ['get', '-f', '-', '-o=jsonpath={range .items[*]}{.metadata.uid} {.metadata.generation}{"\\n"}{end}'],
      manifests,
    );
  const before = await generations();
  expect(await rig.tryKubectl(['diff', '-f', '-'], manifests)).toMatchObject({ code: 0, stdout: '' });
  expect(await answersDuring(() => rig.kubectl(['apply', '-f', '-'], manifests))).toEqual(['429']);
  expect(await generations()).toBe(before);
});
