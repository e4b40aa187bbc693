import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CONFIG_MAPS, NODES, pathOf, SECRETS, ZONE_BUDGETS } from '../../src/kube/resources.js';
import { freePort, LOOPBACK } from '../../src/sandbox/ports.js';
import { Daemon } from '../../src/sandbox/processes.js';
import { podTemplate } from '../../src/sandbox/workloads.js';
import { issueAuthority, issueServing } from '../../src/tls/issue.js';
import { ACCEPTED, refused } from '../support/answers.js';
import { useCluster } from '../support/cluster.js';
import { onTestFinished } from '../support/current-test.js';
import { application } from '../support/install-programs.js';
import { PodProcesses, serve } from '../support/pod-processes.js';

const [port, prometheusPort] = [await freePort(), await freePort()];
const url = `http://${LOOPBACK}:${prometheusPort}`;
const cluster = useCluster({
  nodesPerZone: 1,
  values: {
    checks: {
      objects: [{ apiGroup: '', kind: 'ConfigMap', resource: 'configmaps' }],
      prometheus: { main: { url }, private: { url, namespaces: ['another'] } },
    },
  },
});
const LAG = { name: 'in-sync', httpGet: { port: 'metrics', path: '/metrics' }, expect: { metric: 'lag', max: 0 } };
const file = (name: string) => join(cluster.sandbox.directory, name);

/** Pods that serve their `lag`, unless given another answer. */
async function brokers(checks: object[], { replicas = 3, tls, ...spec } = {}) {
  const ns = await cluster.namespace();
  const lags = {};
  const answers = {};
  const pods = new PodProcesses(ns, (ordinal, address) =>
    serve(
      address,
      port,
      (request, response) => (answers[ordinal] ?? ((to) => to.end(`lag ${lags[ordinal] ?? 0}\n`)))(response, request),
      tls,
    ),
  );
  onTestFinished(() => Promise.all([ns.delete(ZONE_BUDGETS, 'kafka'), pods.close()]));
  const containers = [{ name: 'main', image: 'example.com/app:1', ports: [{ name: 'metrics', containerPort: port }] }];
  await ns.statefulSet('kafka', replicas, { spec: { template: podTemplate({ app: 'kafka' }, { containers }) } });
  await ns.budget('kafka', { checks, ...spec });
  const condition = async () => (await ns.status()).conditions.find(({ type }) => type === 'ChecksPassing');
  const expectRefusal = (message: RegExp, name = 'kafka-1') =>
    expect.poll(() => ns.dryRun(name)).toEqual(refused(message));
  const expectAcceptance = (name = 'kafka-1') => expect.poll(() => ns.dryRun(name)).toEqual(ACCEPTED);
  return { ns, pods, lags, answers, condition, expectRefusal, expectAcceptance };
}

test('the next zone waits until the last has caught up, even if every replica is killed meanwhile', async () => {
  const { ns, lags, condition, expectRefusal } = await brokers([LAG], { replicas: 6 });
  await ns.evictEventually('kafka-0');
  lags[0] = 12;
  await ns.untilReady(6);
  const cause = /check in-sync: kafka-0 reports 12, wanted at most 0/;
  await expectRefusal(cause);
  expect(await ns.dryRun('kafka-3'), 'the held zone may carry on').toEqual(ACCEPTED);

  await expect.poll(condition).toMatchObject({ status: 'False', message: expect.stringMatching(cause) });
  expect(await cluster.metric(new RegExp(`check_passing.*"${ns.name}"`))).toBe(0);
  expect((await cluster.zonewarden(['explain', 'pod/kafka-1', '-n', ns.name])).stdout).toMatch(cause);
  expect((await cluster.zonewarden(['status', '-n', ns.name])).stdout).toMatch(cause);
  const hint = async () => (await cluster.client.get(pathOf(NODES, '', 'b1'))).metadata.annotations;
  await expect.poll(hint).toMatchObject({ 'karpenter.sh/do-not-disrupt': 'true' });

  await cluster.installation.killAll();
  let isBack = false;
  const restart = cluster.installation.startReplicas(2).then(() => (isBack = true));
  for (let answer; !isBack || !cause.test(answer.message);) {
    answer = await ns.dryRun('kafka-1');
    expect(answer.code).not.toBe(201);
  }
  await restart;
  await cluster.expireLease();

  lags[0] = 0;
  await ns.evictEventually('kafka-1');
});

test('a slow page passes with timeoutSeconds, and a drain says when Zonewarden is not running', async () => {
  const { ns, answers, expectRefusal, expectAcceptance } = await brokers([{ ...LAG, timeoutSeconds: 1 }]);
  answers[0] = (response) => setTimeout(() => response.end('lag 0\n'), 1200);
  await expectRefusal(/kafka-0 gave no answer within 1s/);
  await cluster.installation.killAll();
  const { stderr } = await cluster.zonewarden(['drain', 'b1', '--timeout=4s']);
  await cluster.revive();
  await cluster.zonewarden(['drain', 'abort']);
  expect(stderr).toContain('Zonewarden is not running');
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { checks: [{ ...LAG, timeoutSeconds: 5 }] } });
  await expectAcceptance();
});

test.concurrent(
  'a Secret is sent only once it has opted in, to a pod that its ca.crt vouches for, and never shown',
  async () => {
    const [ca, stranger] = [await issueAuthority(new Date(), 3600), await issueAuthority(new Date(), 3600)];
    const leaf = await issueServing(ca, ['db.example.com'], new Date(), 3600);
    const httpGet = { port, scheme: 'HTTPS', secretName: 'monitor' };
    const check = { name: 'green', httpGet, expect: { field: 'status', in: ['green'] } };
    const { ns, answers, condition, expectRefusal, expectAcceptance } = await brokers([check], {
      tls: { ...leaf, requestCert: true, rejectUnauthorized: false },
    });
    const heard = new Set();
    let status = 'green';
    const answer = (response, { headers, socket }) => {
      heard.add(`${headers.authorization} ${socket.getPeerCertificate().subjectaltname}`);
      response.end(JSON.stringify({ status }));
    };
    for (const ordinal of [0, 1, 2]) answers[ordinal] = answer;
    const stringData = { username: 'monitor', password: 'hunter2\n', 'tls.crt': leaf.cert, 'tls.key': leaf.key };
    await ns.create(SECRETS, 'monitor', { stringData: { ...stringData, 'ca.crt': stranger.cert } });
    await expect.poll(condition).toMatchObject({ message: expect.stringContaining('is not granted') });
    for (const command of /run: (.*)\)/.exec((await condition()).message)[1].split(' && '))
      await cluster.sandbox.kubectl(command.split(' ').slice(1));
    await expectRefusal(/kafka-\d could not be verified/);
    expect(heard.size).toBe(0);

    await ns.patch(SECRETS, 'monitor', { stringData: { 'ca.crt': ca.cert } });
    await expectAcceptance();
    expect([...heard]).toEqual([`Basic ${btoa('monitor:hunter2')} DNS:db.example.com`]);
    status = 'bad password hunter2';
    await expectRefusal(/reports bad password \*\*\*, wanted/);

    // A right to every Secret is no opt-in by this one.
    await ns.kubectl([
      'create',
      'rolebinding',
      'all',
      '--clusterrole=edit',
      '--serviceaccount=zonewarden-system:zonewarden',
    ]);
    await expectRefusal(/has not opted in.*label secret monitor/);
    await ns.kubectl(['label', 'secret', 'monitor', 'zonewarden.io/checks=true']);
    await expectRefusal(/reports bad password/);
    expect(cluster.installation.replicas.map(({ daemon }) => daemon.log()).join()).not.toContain('hunter2');
  },
);

test.concurrent(
  'an answer that is wrong, hung, endless or a redirect means wait, shows no body and delays no other',
  async () => {
    const { answers, expectRefusal, expectAcceptance } = await brokers([LAG]);
    const other = await brokers([{ name: 'up', httpGet: { port: `${port}` } }]);
    const page = Buffer.from('other 1\n'.repeat(100_000));
    const flood = (response) => response.write(page, (error) => error || flood(response));
    const location = `http://${other.pods.addressOf(0)}:${port}/`;
    for (const [answer, message] of [
      [(response) => response.writeHead(503).end('secret'), /kafka-0 answered with HTTP 503, so/],
      [(response) => response.writeHead(302, { location }).end(), /kafka-0 answered with HTTP 302/],
      [(response) => response.end('secret 1\n'), /kafka-0 has no series of lag, so/],
      [(response) => response.destroy(), /kafka-0 gave no answer/],
      [() => undefined, /kafka-0 gave no answer within 3s/],
      [flood, /kafka-0 (sent more than 32 MiB|gave no answer within)/],
    ]) {
      answers[0] = answer;
      await expectRefusal(message);
      await other.expectAcceptance();
    }
    delete answers[0];
    await expectAcceptance();
  },
);

test.concurrent(
  'a query of a real Prometheus waits for a target that is behind, and for one that is down',
  async () => {
    const query = 'count(lag == 0 and timestamp(lag) > $recoveredAt) == $expectedPods';
    const check = (server: string) => ({ name: 'lag', prometheus: { server, query } });
    const { ns, pods, lags, answers, expectRefusal, expectAcceptance } = await brokers([check('main')]);
    await expectRefusal(/Prometheus main gave no answer/);

    const targets = [0, 1, 2].map((ordinal) => `${pods.addressOf(ordinal)}:${port}`);
    const job = { job_name: 'db', scrape_interval: '500ms', static_configs: [{ targets }] };
    writeFileSync(file('prometheus.yaml'), JSON.stringify({ scrape_configs: [job] }));
    const flags = [
      `--config.file=${file('prometheus.yaml')}`,
      `--storage.tsdb.path=${file('tsdb')}`,
      `--web.listen-address=${LOOPBACK}:${prometheusPort}`,
    ];
    const prometheus = new Daemon(await application('prometheus'), flags, {}, file('prometheus.log'));
    onTestFinished(() => prometheus.kill());
    await ns.evictEventually('kafka-0');
    lags[0] = 5;
    await ns.untilReady(3);
    await expectRefusal(/Prometheus main has an empty answer/);

    answers[0] = (response) => response.destroy();
    const isDown = async () => (await (await fetch(`${url}/api/v1/query?query=up==0`)).json()).data.result.length;
    await expect.poll(isDown).toBe(1);
    lags[0] = 0;
    expect(await ns.dryRun('kafka-1')).toEqual(refused(/empty answer/));
    delete answers[0];
    await expectAcceptance();

    for (const server of ['private', 'constructor']) {
      await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { checks: [check(server)] } });
      await expectRefusal(new RegExp(`Prometheus ${server} is not in the chart's`));
    }
  },
);

test.concurrent('a field of a JSON answer over HTTPS, held for a time', async () => {
  const tls = { cert: readFileSync(file('server.crt')), key: readFileSync(file('server.key')) };
  const check = { name: 'green', httpGet: { port, scheme: 'HTTPS' }, expect: { field: 'status', in: ['green'] } };
  const { answers, expectRefusal, expectAcceptance } = await brokers([{ ...check, holdSeconds: 4 }], { tls });
  await expectRefusal(/sent an answer that is not JSON/);
  for (const ordinal of [0, 1, 2]) answers[ordinal] = (response) => response.end('{"status":"yellow"}');
  await expectRefusal(/check green: kafka-\d reports yellow, wanted green/);
  for (const ordinal of [0, 1, 2]) answers[ordinal] = (response) => response.end('{"status":"green"}');
  await expectRefusal(/has not yet for 4s/);
  await expectAcceptance();
});

test.concurrent(
  'maxUnavailable: 1 means one pod, then a pass, then the next, and a moving value rewrites little',
  async () => {
    const { ns, lags, answers, condition, expectAcceptance } = await brokers([LAG], { replicas: 6, maxUnavailable: 1 });
    await ns.evictEventually('kafka-0');
    answers[0] = (response) => response.end(`lag ${(lags[0] = (lags[0] ?? 0) + 1)}\n`);
    await expect.poll(condition).toMatchObject({ message: expect.stringContaining('kafka-0 reports') });
    await expect.poll(() => ns.status()).toMatchObject({ healthyPods: 6 });
    await ns.untilSeen();
    const messages = new Set();
    for (const from = lags[0]; lags[0] < from + 12;) {
      expect(await ns.evict('kafka-3')).toEqual(refused(/check in-sync: kafka-0 reports/));
      messages.add((await condition()).message);
    }
    expect(messages.size).toBeLessThanOrEqual(2);
    delete answers[0];
    lags[0] = 0;
    await expectAcceptance('kafka-3');
  },
);

test.concurrent('a check that turns bad at rest holds the very next eviction', async () => {
  const { ns, lags, answers, condition } = await brokers([LAG]);
  await expect.poll(condition).toMatchObject({ status: 'True' });
  let askedAt = performance.now();
  answers[1] = (response) => response.end(`lag ${((askedAt = performance.now()), lags[1] ?? 0)}\n`);
  await expect.poll(() => performance.now() - askedAt, { message: 'a rest of 3 s' }).toBeGreaterThan(3000);
  lags[1] = 9;
  expect(await ns.evict('kafka-0')).toEqual(refused(/kafka-1 reports 9/));
});

test.concurrent('while a check fails no zone opens, but an unready pod and an override pass', async () => {
  const { ns, lags, expectRefusal } = await brokers([LAG]);
  lags[2] = 'NaN';
  for (const name of ['kafka-0', 'kafka-1', 'kafka-2']) await expectRefusal(/kafka-2 reports NaN/, name);
  await ns.kubectl(['annotate', 'pod', 'kafka-0', 'zonewarden.io/allow-eviction-until=2100-01-01T00:00:00Z']);
  await expect.poll(() => ns.dryRun('kafka-0')).toEqual(ACCEPTED);
  await ns.setReady('kafka-1', false);
  await expect.poll(() => ns.dryRun('kafka-1')).toEqual(ACCEPTED);
});

test.concurrent('a pod that flaps opens no zone while a check fails', async () => {
  const { ns, lags, expectRefusal } = await brokers([LAG], { replicas: 6 });
  lags[1] = 5;
  await expectRefusal(/kafka-1 reports 5/, 'kafka-3');
  await ns.setReady('kafka-0', false);
  await expect.poll(async () => (await ns.ledger())?.spec.recoveries).toMatchObject([{ zone: 'a' }]);
  expect(await ns.evict('kafka-3')).toEqual(refused(/kafka-1 reports 5/));
  await ns.setReady('kafka-0', true);
  await expect.poll(async () => (await ns.ledger()).spec.recoveries[0].recoveredAt).toBeDefined();
  for (const name of ['kafka-0', 'kafka-3']) expect(await ns.evict(name)).toEqual(refused(/kafka-1 reports 5/));
});

test.concurrent('an object is read only if the administrator has listed its kind', async () => {
  const check = (kind: string, name: string) => ({
    name: 'operator',
    object: { apiVersion: 'v1', kind, name },
    expect: { field: 'data.health', in: ['green'] },
  });
  const { ns, expectRefusal, expectAcceptance } = await brokers([check('ConfigMap', 'logs')]);
  await expectRefusal(/ConfigMap logs was not found/);
  await ns.create(CONFIG_MAPS, 'logs', { data: { health: 'red' } });
  await expectRefusal(/ConfigMap logs reports red, wanted green/);
  await ns.patch(CONFIG_MAPS, 'logs', { data: { health: 'green' } });
  await expectAcceptance();
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { checks: [check('Pod', 'kafka-0')] } });
  await expectRefusal(/checks.objects does not list/);
});

test.concurrent(
  'a path that cannot be read is refused when it is applied, and a budget with no checks reports none',
  async () => {
    const ns = await cluster.namespace();
    await ns.budget();
    expect(await ns.condition('ChecksPassing')).toBeUndefined();
    const apply = (field: string) =>
      ns.patch(ZONE_BUDGETS, 'kafka', { spec: { checks: [{ ...LAG, expect: { field, in: ['x'] } }] } }).then(
        () => true,
        (error) => !/must be a path such as/.test(error.message),
      );
    const good = ['a', 'a.b[0]', '[*].a', 'a[*].b', 'a[role=follower].b', 'a[x.y/z]', 'a[k=]', '@timestamp'];
    const bad = [
      'a[]',
      'a..b',
      'a.*.b',
      '$.a',
      '{.a}',
      'a[?(@.b=="c")]',
      'a[b==c]',
      'a[b!=c]',
      "a['b']",
      'a[b="c"]',
      'a[-1]',
      'a[0:2]',
    ];
    for (const field of [...good, ...bad]) expect([field, await apply(field)]).toEqual([field, good.includes(field)]);
    await ns.delete(ZONE_BUDGETS, 'kafka');
  },
);
