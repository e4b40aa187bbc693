import { once } from 'node:events';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { JOBS, pathOf, ZONE_LEDGERS } from '../../src/kube/resources.js';
import { freePort, LOOPBACK } from '../../src/sandbox/ports.js';
import { run } from '../../src/sandbox/processes.js';
import { podTemplate } from '../../src/sandbox/workloads.js';
import { ACCEPTED, refused } from '../support/answers.js';
import { ApiProxy } from '../support/api-proxy.js';
import { useCluster } from '../support/cluster.js';
import { randomSource } from '../support/random.js';
import { reviewer } from '../support/review.js';

// Random throttling can outlast any timeout, and the longest leaves that to neither luck nor the machine's speed.
const cluster = useCluster({ replicas: 0, nodesPerZone: 1, values: { budgets: { timeoutSeconds: 30 } } });
const file = (name: string) => join(cluster.sandbox.directory, name);
let proxy: ApiProxy;

beforeAll(async () => {
  proxy = await ApiProxy.start(cluster.sandbox);
  // In turn, so that the first leads.
  for (let index = 0; index < 2; index++) await cluster.installation.startReplica({ apiPort: proxy.port });
});

test('while a zone waits for its replacements, the replicas write nothing but the Lease', async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet('kafka', 3);
  await ns.budget();
  ns.holdReplacements();
  await ns.evictEventually('kafka-0');
  const writes = () => proxy.calls.filter(({ method }) => method !== 'GET');
  await expect
    .poll(async () => {
      proxy.calls.length = 0;
      await expect.poll(() => writes().length).toBeGreaterThanOrEqual(2);
      return writes().filter(({ url }) => !url.includes('/leases/'));
    })
    .toEqual([]);
  ns.releaseReplacements();
});

test('with one call in five throttled, 30 evictions at once all pass, and large lists come compressed', async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet('kafka', 30, { zones: ['a'] });
  await ns.budget('kafka', { minAvailable: 0 });
  const random = randomSource(1);
  onTestFinished(() => proxy.heal());
  proxy.throttles = ({ isWatch }) => !isWatch && random(5) === 0;
  const answers = await Promise.all(Array.from({ length: 30 }, (_, ordinal) => ns.evict(`kafka-${ordinal}`)));
  expect(answers.filter(({ code }) => code !== 201)).toEqual([]);
  proxy.heal();

  await ns.untilReady(30);
  await ns.kubectl(['annotate', 'pod', 'kafka-0', `padding=${'x'.repeat(100_000)}`]);
  await cluster.zonewarden(['status', '-n', ns.name], {
    env: { KUBECONFIG: kubeconfig(({ cluster: own }) => (own.server = `https://${LOOPBACK}:${proxy.port}`)) },
  });
  expect(proxy.calls.findLast(({ url }) => url.includes(`${ns.name}/pods?limit=500`))).toMatchObject({
    isCompressed: true,
  });
});

test('a ledger that cannot be written is a condition, whichever replica finds it, and stops no override', async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet();
  await ns.budget('kafka', { backstop: true });
  onTestFinished(() => proxy.heal());
  proxy.fails = ({ method, url }) => method !== 'GET' && url.includes(`${ns.name}/zoneledgers`);
  expect(await (await reviewer(ns))(cluster.installation.replicas[1], 'kafka-0')).toMatchObject({ allowed: false });
  await expect
    .poll(() => ns.condition('LedgerWritable'))
    .toMatchObject({ status: 'False', message: expect.stringContaining('injected failure') });
  ns.holdReplacements();
  for (const name of ['kafka-0', 'kafka-1']) {
    expect(await ns.evict(name)).toEqual(refused(/could not decide|is disrupted/));
    await ns.kubectl(['annotate', 'pod', name, 'zonewarden.io/allow-eviction-until=2100-01-01T00:00:00Z']);
    await ns.evictEventually(name);
  }
  proxy.heal();
  await expect.poll(() => ns.condition('LedgerWritable')).toMatchObject({ status: 'True' });
});

test("a ledger from another cluster's backup is cleared of that cluster's versions", async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet();
  await ns.budget();
  const version = '987654321000';
  const foreign = {
    approval: 'x',
    approvedAt: '2026-01-01T00:00:00Z',
    name: 'kafka-1',
    uid: 'theirs',
    podVersion: version,
    budgetVersion: version,
  };
  const reservations = [
    { ...foreign, labels: { app: 'kafka' }, hadBeenReady: true, zones: { 'topology.kubernetes.io/zone': 'b' } },
  ];
  await ns.create(ZONE_LEDGERS, 'zonewarden', { spec: { settledVersion: version, reservations } });
  await expect.poll(async () => JSON.stringify((await ns.ledger()).spec), { timeout: 20_000 }).not.toContain(version);
  await expect.poll(() => ns.evict('kafka-0'), { timeout: 10_000 }).toEqual(ACCEPTED);
});

test.each([
  ['argocd-controller', 'Removed the autoscaler hints'],
  ['helm', 'Removed the autoscaler hints'],
  ['kubectl', 'nothing was changed'],
])('the uninstall hook, created by %s, says: %s', async (manager, words) => {
  const spec = { suspend: true, template: podTemplate({}, { restartPolicy: 'Never' }) };
  await cluster.client.create(`${pathOf(JOBS, 'default')}?fieldManager=${manager}`, {
    metadata: { name: manager },
    spec,
  });
  expect((await cluster.zonewarden(['cleanup', `--hook-job=default/${manager}`])).stdout).toContain(words);
});

let files = 0;

/** A copy of the sandbox's kubeconfig, changed. */
function kubeconfig(change) {
  const config = JSON.parse(readFileSync(cluster.sandbox.controlPlane.kubeconfig, 'utf8'));
  const { user } = config.users[0];
  change({ config, user, cluster: config.clusters[0].cluster, token: user.token });
  writeFileSync(file(`config-${++files}`), JSON.stringify(config));
  return file(`config-${files}`);
}

/** `script` sets $token. */
function usePlugin(user, script: string, more = {}) {
  const answer =
    '{\\"apiVersion\\":\\"client.authentication.k8s.io/v1\\",\\"kind\\":\\"ExecCredential\\",\\"status\\":{\\"token\\":\\"$token\\"}}';
  writeFileSync(file('plugin.sh'), `#!/bin/sh\n${script}\necho "${answer}"\n`);
  chmodSync(file('plugin.sh'), 0o755);
  delete user.token;
  user.exec = {
    apiVersion: 'client.authentication.k8s.io/v1',
    command: './plugin.sh',
    interactiveMode: 'IfAvailable',
    ...more,
  };
}

describe('a kubeconfig is read as kubectl reads it', () => {
  const both = async (env: object) => {
    const ours = await cluster.zonewarden(['status', '-n', 'default'], { env });
    const theirs = await run(cluster.sandbox.programs.kubectl, ['get', 'nodes'], {
      env: { ...cluster.sandbox.environment, ...env },
    });
    return [ours, theirs];
  };
  const WORKS = [{ code: 0 }, { code: 0 }];

  test.each([
    [
      'a tokenFile',
      ({ user, token }) => {
        writeFileSync(file('token'), `${token}\n`);
        Object.assign(user, { token: undefined, tokenFile: 'token' });
      },
    ],
    ['as-groups', ({ user }) => Object.assign(user, { as: 'nobody', 'as-groups': ['team', 'system:masters'] })],
    ['an unused cluster with no server', ({ config }) => config.clusters.push({ name: 'old', cluster: {} })],
    [
      'a plugin that needs KUBERNETES_EXEC_INFO',
      ({ user, token }) =>
        usePlugin(user, `case "$KUBERNETES_EXEC_INFO" in *'"server":"https'*) token=${token};; esac`, {
          provideClusterInfo: true,
        }),
    ],
  ])('%s', async (_name, change) => {
    expect(await both({ KUBECONFIG: kubeconfig(change) })).toMatchObject(WORKS);
  });

  test('an empty file among several, and a plugin that prompts', async () => {
    writeFileSync(file('empty'), '');
    const config = kubeconfig(({ user, token }) => usePlugin(user, `echo 'Enter the code' >&2; token=${token}`));
    const prompted = { code: 0, stderr: expect.stringContaining('Enter the code') };
    expect(await both({ KUBECONFIG: `${file('empty')}:${config}` })).toMatchObject([prompted, prompted]);
  });

  test('HTTPS_PROXY and NO_PROXY', async () => {
    const agents = new Set();
    const tunnel = http.createServer().on('connect', (request, socket) => {
      agents.add(request.headers['user-agent'] ?? 'ours');
      const upstream = net.connect(cluster.sandbox.controlPlane.apiPort, LOOPBACK, () =>
        socket.write('HTTP/1.1 200 OK\r\n\r\n'),
      );
      socket
        .on('error', () => undefined)
        .pipe(upstream.on('error', () => undefined))
        .pipe(socket);
    });
    const port = await freePort();
    await once(tunnel.listen(port, LOOPBACK), 'listening');
    onTestFinished(() => void tunnel.close());
    // It reaches this machine, but unlike a loopback address it is proxied.
    const KUBECONFIG = kubeconfig(({ cluster: own }) =>
      Object.assign(own, { server: own.server.replace(LOOPBACK, '0.0.0.0'), 'tls-server-name': 'localhost' }),
    );
    const env = { KUBECONFIG, HTTPS_PROXY: `http://${LOOPBACK}:${port}` };
    expect(await both({ ...env, NO_PROXY: 'example.com, 0.0.0.0/8' })).toMatchObject(WORKS);
    expect(agents.size).toBe(0);
    expect(await both({ ...env, NO_PROXY: 'example.com' })).toMatchObject(WORKS);
    expect(agents.size).toBe(2);
  });
});

test("a drain outlasts a plugin's token, and the 403 of an API server that is starting", async () => {
  const ns = await cluster.namespace();
  await cluster.sandbox.addNode('spare', { pool: 'spare' });
  const account = JSON.parse(readFileSync(await cluster.kubeconfigWith(ns.name, ['*']), 'utf8'));
  const own = await ApiProxy.start(cluster.sandbox);
  // Every call after the cordon is turned down for a second, and then the first token is.
  let forbiddenUntil;
  own.forbids = ({ url }) =>
    url.includes('spec.nodeName') && performance.now() < (forbiddenUntil ??= performance.now() + 1000);
  own.expiredToken = () => forbiddenUntil && account.users[0].user.token;
  const KUBECONFIG = kubeconfig(({ user, token, cluster: entry }) => {
    entry.server = `https://${LOOPBACK}:${own.port}`;
    usePlugin(
      user,
      `[ -e '${file('ran')}' ] && token=${token} || token=${account.users[0].user.token}; echo >> '${file('ran')}'`,
    );
  });
  expect(await cluster.zonewarden(['drain', '-l', 'pool=spare', '--uncordon'], { env: { KUBECONFIG } })).toMatchObject({
    code: 0,
  });
  expect(readFileSync(file('ran'), 'utf8')).toBe('\n\n');
});
