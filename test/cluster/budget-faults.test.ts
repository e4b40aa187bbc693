import { cpSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeAll, expect, test } from 'vitest';
import { PODS, STATEFUL_SETS } from '../../src/kube/resources.js';
import { ACCEPTED, refused } from '../support/answers.js';
import { ApiProxy } from '../support/api-proxy.js';
import { useCluster } from '../support/cluster.js';
import { reviewer } from '../support/review.js';

// `troubled` reaches the API through the proxy, and `sound` directly.
const cluster = useCluster({ replicas: 1 });
let proxy: ApiProxy;
let sound;
let troubled;

beforeAll(async () => {
  proxy = await ApiProxy.start(cluster.sandbox);
  [sound] = cluster.installation.replicas;
  troubled = await cluster.installation.startReplica({ apiPort: proxy.port });
});
afterEach(() => proxy.heal());

const isPodWatch = ({ url, isWatch }) => isWatch && url.startsWith('/api/v1/pods');
const tooMany = (message: RegExp) => ({
  allowed: false,
  status: { code: 429, reason: 'TooManyRequests', message: expect.stringMatching(message) },
});

async function kafka(spec = {}) {
  const ns = await cluster.namespace();
  await ns.statefulSet();
  await ns.budget('kafka', spec);
  return { ns, review: await reviewer(ns) };
}

test('a refusal needs no API call, and suggests no retry delay', async () => {
  const { review } = await kafka({ maxUnavailable: 0 });
  proxy.holds = ({ isWatch }) => !isWatch;
  expect(await review(troubled, 'kafka-0')).toEqual({ uid: expect.any(String), ...tooMany(/maxUnavailable is 0/) });
});

test('a pod that the cache thinks unready is read live, and judged as Ready', async () => {
  const { ns, review } = await kafka();
  await ns.setReady('kafka-0', false);
  await ns.setReady('kafka-1', false);
  await expect.poll(() => ns.status()).toMatchObject({ healthyPods: 4 });
  await ns.untilSeen();

  proxy.holds = isPodWatch;
  await ns.setReady('kafka-1', true);
  expect(await review(troubled, 'kafka-1')).toMatchObject(tooMany(/zone a is disrupted/));
});

test("a view older than a reservation does not take the pod's predecessor for its replacement", async () => {
  const { ns, review } = await kafka();
  const { uid } = await ns.pod('kafka-0');
  proxy.holds = isPodWatch;
  await ns.delete(PODS, 'kafka-0');
  await expect
    .poll(async () => (await ns.pods()).some((pod) => pod.name === 'kafka-0' && pod.uid !== uid && pod.ready))
    .toBe(true);
  await expect.poll(() => review(sound, 'kafka-0')).toMatchObject({ allowed: true });

  expect(await review(troubled, 'kafka-1')).toMatchObject(tooMany(/zone a is disrupted \(kafka-0 being evicted/));
});

/** Replaces the pod while `troubled` is reading it. Gives nothing if the machine was so slow that the read timed out. */
async function raceWithRead(isPruned: boolean) {
  const { ns, review } = await kafka();
  const { uid } = await ns.pod('kafka-0');
  const isRead = ({ url }) => url.endsWith(`${ns.name}/pods/kafka-0`);
  proxy.holds = isRead;
  const slow = review(troubled, 'kafka-0', { timeout: '30s' });
  await expect.poll(() => proxy.calls.some((call) => isRead(call) && call.isAnswered), { interval: 5 }).toBe(true);

  if (!isPruned) ns.holdReplacements();
  expect(await review(sound, 'kafka-0')).toMatchObject({ allowed: true });
  await ns.delete(PODS, 'kafka-0', { gracePeriodSeconds: 0 });
  await expect.poll(async () => (await ns.pod('kafka-0'))?.node).toBeDefined();
  await expect.poll(() => ns.reserved()).toEqual(isPruned ? [] : ['kafka-0']);
  proxy.heal();
  const answer = await slow;
  if (answer.status?.message.includes('did not answer within')) return undefined;
  return { ns, uid, answer, reads: proxy.calls.filter(isRead).length };
}

test.each([
  ['still in the ledger', false],
  ['already pruned', true],
])('a pod replaced while its read was on the way is read again, with the other approval %s', async (_how, isPruned) => {
  let race;
  for (let attempt = 0; attempt < 5 && !race; attempt++) race = await raceWithRead(isPruned);
  expect(race?.answer).toMatchObject({ allowed: true });
  expect(race.reads).toBeGreaterThan(1);
  const { uid: replacement } = await race.ns.pod('kafka-0');
  expect(replacement).not.toBe(race.uid);
  expect((await race.ns.ledger()).spec.reservations).toMatchObject([{ uid: replacement }]);
});

test('a scale-down that only the cache still shows releases nothing', async () => {
  const { ns, review } = await kafka();
  await ns.patch(STATEFUL_SETS, 'kafka', { spec: { replicas: 5 } });
  await expect.poll(() => ns.status()).toMatchObject({ expectedPods: 5 });
  await expect.poll(() => ns.pod('kafka-5')).toBeUndefined();
  await ns.untilSeen();

  proxy.holds = ({ url, isWatch }) => isWatch && url.includes('statefulsets');
  await ns.patch(STATEFUL_SETS, 'kafka', { spec: { replicas: 6 } });
  await ns.untilReady(6);
  ns.holdReplacements();
  await expect.poll(() => review(troubled, 'kafka-5')).toMatchObject({ allowed: true });
  await ns.delete(PODS, 'kafka-5');
  await expect.poll(() => ns.pod('kafka-5')).toMatchObject({ hasBeenReady: false });

  expect(await review(troubled, 'kafka-0')).toMatchObject(tooMany(/zone c is disrupted/));
});

test('the next zone opens from the watch alone, with the reservation still in the ledger', async () => {
  const { ns, review } = await kafka();
  await sound.daemon.kill();
  try {
    ns.holdReplacements();
    await ns.evictEventually('kafka-0');
    await expect.poll(() => ns.pod('kafka-0')).toMatchObject({ hasBeenReady: false, phase: 'Running' });
    proxy.fails = ({ method }) => method !== 'GET';
    ns.releaseReplacements();

    await expect.poll(() => review(troubled, 'kafka-1', { dryRun: true })).toMatchObject({ allowed: true });
    expect(await ns.reserved()).toEqual(['kafka-0']);
  } finally {
    await cluster.expireLease();
    sound = await cluster.installation.startReplica();
  }
});

test.each([
  ['reading the pod', ({ url }) => url.endsWith('/pods/kafka-0')],
  ['reading its owner', ({ url }) => url.endsWith('/statefulsets/kafka')],
  ['writing the ledger', ({ url, method }) => method !== 'GET' && url.includes('zoneledgers')],
])('a failure in %s is a 429 that names the budget and the zone', async (_what, fails) => {
  const { ns, review } = await kafka();
  proxy.fails = fails;
  expect(await review(troubled, 'kafka-0')).toMatchObject(
    tooMany(/^budget kafka: .*injected failure.* zone a must wait/),
  );
  expect(await ns.ledger()).toBeUndefined();
});

test('a budget that only warns refuses nothing, even then', async () => {
  const { review } = await kafka({ enforcement: 'Warn' });
  proxy.fails = ({ method }) => method !== 'GET';
  expect(await review(troubled, 'kafka-0')).toMatchObject({
    allowed: true,
    warnings: [expect.stringContaining('injected failure')],
  });
});

test('a throttled read is made by a later round, so that a prune in between does not waste it', async () => {
  const { ns, review } = await kafka();
  const isRead = ({ url }) => url.endsWith(`${ns.name}/pods/kafka-0`);
  proxy.throttles = isRead;
  const slow = review(troubled, 'kafka-0', { timeout: '30s' });
  await expect.poll(() => proxy.calls.some(isRead)).toBe(true);
  expect(await review(troubled, 'kafka-3')).toMatchObject({ allowed: true });
  await ns.delete(PODS, 'kafka-3', { gracePeriodSeconds: 0 });
  await expect.poll(() => ns.reserved()).toEqual([]);

  // The prune must have reached it, too.
  expect(await review(troubled, 'kafka-3', { dryRun: true })).toMatchObject({ allowed: true });
  proxy.heal();
  expect(await slow).toMatchObject({ allowed: true });
  expect(proxy.calls.filter((call) => isRead(call) && call.isAnswered)).toHaveLength(1);
});

test('a throttled write is not sent again for a caller that has had its answer', async () => {
  const { ns, review } = await kafka();
  proxy.throttles = ({ method, url }) => method !== 'GET' && url.includes(`${ns.name}/zoneledgers`);
  expect(await review(troubled, 'kafka-0', { timeout: '2s' })).toMatchObject(tooMany(/could not decide/));

  proxy.heal();
  expect(await review(troubled, 'kafka-1')).toMatchObject({ allowed: true });
  expect(await ns.reserved()).toEqual(['kafka-1']);
});

test.each([
  ['its owner hangs', 'holds', '/statefulsets/kafka'],
  ['the pod fails', 'fails', '/pods/kafka-1'],
])('an override is let out of the backstop when the read of %s', async (_name, fault, path) => {
  const { ns, review } = await kafka({ backstop: true });
  await expect.poll(() => ns.condition('FailsClosed')).toMatchObject({ status: 'True' });
  await ns.setReady('kafka-0', false);
  await ns.kubectl(['annotate', 'pod', 'kafka-1', 'zonewarden.io/allow-eviction-until=2100-01-01T00:00:00Z']);
  await expect.poll(() => review(troubled, 'kafka-1', { dryRun: true })).toMatchObject({ allowed: true });
  await expect.poll(async () => (await ns.builtInBudgets())[0]?.status).toMatchObject({ currentHealthy: 5 });

  const isRelease = ({ method, url }) => method === 'PATCH' && url.includes(`${ns.name}/pods/kafka-1`);
  proxy[fault] = ({ method, url }) => method === 'GET' && url.endsWith(ns.name + path);
  expect(await review(troubled, 'kafka-1')).toMatchObject({ allowed: true });
  expect(proxy.calls.filter(isRelease)).toMatchObject([{ isAnswered: true }]);
});

test("with a slow API it answers before the caller's timeout, and then holds no zone", async () => {
  const { ns, review } = await kafka();
  proxy.holds = ({ url }) => url.endsWith('/pods/kafka-0');
  expect(await review(troubled, 'kafka-0', { timeout: '2s' })).toMatchObject(tooMany(/could not decide in time/));

  proxy.heal();
  expect(await review(troubled, 'kafka-1')).toMatchObject({ allowed: true });
  expect(await ns.reserved()).toEqual(['kafka-1']);
});

test('a watch that goes silent makes the view stale: selected pods are refused, others pass, and it stays Ready', async () => {
  const { ns, review } = await kafka();
  await ns.statefulSet('other', 1);
  proxy.holds = isPodWatch;
  const dryRun = (name: string) => review(troubled, name, { dryRun: true });
  await expect
    .poll(() => dryRun('kafka-0'), { interval: 500 })
    .toMatchObject(tooMany(/budget kafka: .* stale \(it cannot watch pods.* zone a must wait/));

  expect(await dryRun('other-0')).toMatchObject({ allowed: true });
  expect((await fetch(`${troubled.healthUrl}/readyz`)).status).toBe(200);
  proxy.heal();
  await expect.poll(() => dryRun('kafka-0')).toMatchObject({ allowed: true });
});

test('the view recovers after the API server restarts', async () => {
  const { ns } = await kafka();
  await cluster.sandbox.controlPlane.kill('kube-apiserver');
  await cluster.sandbox.controlPlane.startApiServer(cluster.client);

  await ns.setReady('kafka-0', false);
  await expect.poll(() => ns.status()).toMatchObject({ disruptedZones: 'a' });
  await ns.untilSeen();
  expect(await ns.evict('kafka-1')).toEqual(refused(/zone a is disrupted/));
  await expect.poll(() => ns.evict('kafka-3')).toEqual(ACCEPTED);
});

test('after etcd is restored to an older revision, the view follows it back', async () => {
  const { ns, review } = await kafka();
  const { controlPlane, directory } = cluster.sandbox;
  const [data, backup] = [join(directory, 'etcd'), join(directory, 'backup')];
  cpSync(data, backup, { recursive: true });
  for (let write = 0; write < 300; write++)
    await ns.patch(PODS, 'kafka-5', { metadata: { annotations: { write: `${write}` } } });
  expect(await review(sound, 'kafka-2')).toMatchObject({ allowed: true });
  await ns.untilSeen();

  for (const component of ['kube-apiserver', 'etcd']) await controlPlane.kill(component);
  rmSync(data, { recursive: true });
  renameSync(backup, data);
  await controlPlane.startEtcd();
  await controlPlane.startApiServer(cluster.client);
  await ns.setReady('kafka-0', false);
  for (const replica of [sound, troubled]) {
    const dryRun = (name: string) => review(replica, name, { dryRun: true });
    await expect
      .poll(() => dryRun('kafka-1'))
      .toMatchObject(tooMany(/^budget kafka: zone a is disrupted \(kafka-0 not ready/));
    await expect.poll(() => dryRun('kafka-3')).toMatchObject({ allowed: true });
  }
});
