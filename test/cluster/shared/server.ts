import { beforeAll, expect, test } from 'vitest';
import { CONFIG_MAPS, pathOf } from '../../../src/kube/resources.js';
import { ACCEPTED, refused } from '../../support/answers.js';
import { TestNamespace } from '../../support/cluster.js';
import { evictionReview, post, storedCertificates } from '../../support/review.js';
import { cluster } from './cluster.js';

const MEBIBYTE = 1024 * 1024;
let closed: TestNamespace;
let open: TestNamespace;

beforeAll(async () => {
  [closed, open] = [await cluster.namespace(), await cluster.namespace({ 'zonewarden.io/fail-closed': 'false' })];
});

async function send(body: unknown, contentType?: string) {
  const ca = (await storedCertificates(cluster))['ca.crt'];
  const text = typeof body === 'string' ? body : JSON.stringify(body);
  return post(cluster.installation.replicas[0], ca, '/validate/eviction', text, contentType);
}

function logLines() {
  return cluster.installation.replicas
    .flatMap(({ daemon }) => daemon.log().trim().split('\n'))
    .map((line) => JSON.parse(line));
}

test('budgets are enforced whether or not a namespace fails closed, with one log line and one count a decision', async () => {
  for (const ns of [closed, open]) {
    await ns.statefulSet('kafka', 3);
    await ns.budget('kafka', { maxUnavailable: 0 });
    expect(await ns.evict('kafka-0')).toEqual(refused(/maxUnavailable is 0/));
  }

  const line = {
    webhook: 'eviction',
    name: 'kafka-0',
    user: 'admin',
    verdict: 'refused',
    reason: 'ZoneLimitReached',
    budget: 'kafka',
    zone: 'a',
  };
  await expect
    .poll(() => logLines().filter(({ msg, webhook }) => msg === 'decision' && webhook === 'eviction'))
    .toMatchObject([line, line]);
  expect(await cluster.metric(/^zonewarden_decisions_total.*verdict="refused",reason="ZoneLimitReached"/)).toBe(2);
});

test.each([
  ['no JSON', '{"token": "hunter2" oops', 'the body is not JSON'],
  ['an empty body', '', 'AdmissionReview is invalid'],
  ['an array', [], 'must be object'],
  ['no request', { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview' }, "required property 'request'"],
  ['no UID', evictionReview('ns', 'pod', { uid: undefined }), "required property 'uid'"],
  ['a name that is no string', evictionReview('ns', 'pod', { name: 7 }), 'request.name must be string'],
  ['another subresource', evictionReview('ns', 'pod', { subResource: 'exec' }), 'not the eviction of a named pod'],
  ['a bad Eviction', evictionReview('ns', 'pod', { object: { deleteOptions: { dryRun: 1 } } }), 'deleteOptions.dryRun'],
])('a review with %s gets 400', async (_what, body, cause) => {
  expect(await send(body)).toEqual({ code: 400, text: expect.stringContaining(cause) });
  expect(JSON.stringify(logLines())).not.toContain('hunter2');
});

test('a review of 7 MiB is answered, a larger one gets 413, and the server carries on', async () => {
  const ofSize = (bytes: number) => JSON.stringify(evictionReview(closed.name, 'kafka-0')).padEnd(bytes);
  expect(await send(ofSize(7 * MEBIBYTE + 1))).toEqual({ code: 413, text: expect.stringContaining('limit of 7 MiB') });
  expect(await send(ofSize(100), 'text/plain')).toMatchObject({ code: 400 });
  expect(await send(ofSize(7 * MEBIBYTE))).toEqual({ code: 200, text: expect.stringContaining('"code":429') });
});

test("a pod's name stays a name in the API path", async () => {
  const answer = await send(evictionReview(closed.name, 'x/../kafka-0'));
  expect(answer).toEqual({ code: 400, text: '"x/../kafka-0" is not a name\n' });
});

test('switching budgets off drops their RBAC and their watches, and switching on needs no restart', async () => {
  const canWriteLedger = async () =>
    (
      await closed.kubectl([
        'auth',
        'can-i',
        'update',
        'zoneledgers',
        '--as=system:serviceaccount:zonewarden-system:zonewarden',
      ])
    ).stdout.trim();
  await cluster.installation.upgrade({ budgets: { enabled: false } });
  await expect.poll(() => closed.dryRun('kafka-0')).toEqual(ACCEPTED);
  await expect.poll(() => cluster.metric(/^zonewarden_zone_expected_pods/)).toBe(0);
  expect(await canWriteLedger()).toBe('no');

  await cluster.installation.upgrade({});
  await expect.poll(() => closed.dryRun('kafka-0')).toEqual(refused(/maxUnavailable is 0/));
  expect(await canWriteLedger()).toBe('yes');
});

test('bad settings stop a start-up by name, and leave a running server on its last good ones', async () => {
  const path = pathOf(CONFIG_MAPS, 'zonewarden-system', 'zonewarden');
  const { data } = await cluster.client.get<{ data: object }>(path);
  await cluster.client.mergePatch(path, { data: { 'settings.yaml': 'budgets: {enabled: false, turnSecond: 5}' } });

  expect(await cluster.zonewarden(['serve'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('budgets.turnSecond is not a known field'),
  });
  await expect.poll(() => logLines().filter(({ msg }) => msg.startsWith('ignoring the change'))).toHaveLength(2);
  expect(await closed.dryRun('kafka-0')).toEqual(refused(/maxUnavailable is 0/));
  await cluster.client.mergePatch(`${path}?fieldManager=helm`, { data });
});

test.each([
  [['--port', '70000'], '--port'],
  [['--url', 'http://plain'], '--url'],
  [['--bind-address', 'nowhere'], '--bind-address'],
  [['--namespace', 'Not/One'], '--namespace'],
  [['--kubeconfig', '/no/such/file'], '/no/such/file'],
  [['--colour'], '--colour'],
])('serve %j stops with a message that names the flag', async (flags, named) => {
  const { code, stderr } = await cluster.zonewarden(['serve', ...flags]);
  expect(code).toBeGreaterThan(0);
  expect(stderr).toContain(named);
});

test('on SIGTERM a replica goes unready, hands over the Lease, keeps answering, and exits cleanly', async () => {
  const isLeader = async ({ healthUrl }) =>
    (await (await fetch(`${healthUrl}/metrics`)).text()).includes('\nzonewarden_leader 1');
  const [first, second] = cluster.installation.replicas;
  const [leader, follower] = (await isLeader(first)) ? [first, second] : [second, first];
  leader.daemon.signal('SIGTERM');

  await expect.poll(async () => (await fetch(`${leader.healthUrl}/readyz`)).status).toBe(503);
  const answers = new Set();
  await expect
    .poll(async () => {
      answers.add((await closed.dryRun('kafka-0')).code);
      return cluster.installation.replicas;
    })
    .toEqual([follower]);
  expect([...answers]).toEqual([429]);
  expect(await leader.daemon.exited).toBe(0);
  expect(leader.daemon.log()).toContain('handed over the lease');
  await expect.poll(() => isLeader(follower)).toBe(true);
});

test('while no replica runs, evictions fail only in the namespaces that ask for it, or everywhere by chart value', async () => {
  await cluster.installation.killAll();
  expect(await closed.dryRun('kafka-0')).toMatchObject({ code: 500 });
  expect(await open.dryRun('kafka-0')).toEqual(ACCEPTED);

  await cluster.installation.upgrade({ budgets: { failurePolicy: 'Fail' } });
  await expect.poll(() => open.dryRun('kafka-0')).toMatchObject({ code: 500 });
  expect(await new TestNamespace(cluster, 'zonewarden-system').dryRun('ours')).toMatchObject({ code: 404 });
});

test('the emergency switch lets evictions pass, and the next upgrade undoes it', async () => {
  await cluster.sandbox.kubectl(['delete', 'validatingwebhookconfiguration', 'zonewarden']);
  await expect.poll(() => closed.dryRun('kafka-0')).toEqual(ACCEPTED);

  await cluster.installation.upgrade({});
  await cluster.revive(1);
  await expect.poll(() => closed.dryRun('kafka-0')).toEqual(refused(/maxUnavailable is 0/));
});
