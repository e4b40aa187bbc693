import { afterEach, expect, onTestFinished, test } from 'vitest';
import { BUILT_IN_BUDGETS, NODES, pathOf, PODS, ZONE_BUDGETS, ZONE_POLICIES } from '../../../src/kube/resources.js';
import { podTemplate } from '../../../src/sandbox/workloads.js';
import { ZONE_LABEL } from '../../../src/topology/zone.js';
import { ACCEPTED, refused } from '../../support/answers.js';
import { ZONES } from '../../support/cluster.js';
import { ON_DELETE, setImage, TestRollout } from '../../support/rollout.js';
import { cluster } from './cluster.js';

const RACES = Number(process.env.RACES ?? 6);
const ALWAYS = { schedule: '* * * * *', duration: '1h' };
const LEAP_DAY = { schedule: '0 0 29 2 *', duration: '1s', timeZone: 'Europe/Berlin' };
const NEXT_WINDOW = /its next window opens at \d{4}-02-28T23:00:00Z/;
const path = pathOf(ZONE_POLICIES, '', 'rules');
const setPolicy = (spec: object) => cluster.client.mergePatch(path, { spec });
const expectAnswer = (ns, name: string, answer: object) => expect.poll(() => ns.dryRun(name)).toEqual(answer);

async function addPolicy(namespaces, spec: object) {
  const values = namespaces.map(({ name }) => name);
  const namespaceSelector = { matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values }] };
  const { apiVersion, kind } = ZONE_POLICIES;
  await cluster.client.create(pathOf(ZONE_POLICIES), {
    apiVersion,
    kind,
    metadata: { name: 'rules' },
    spec: { namespaceSelector, ...spec },
  });
  await expect
    .poll(() => cluster.metric(/^zonewarden_policy_open/).then(() => cluster.client.get(path)))
    .toHaveProperty('status.state');
}

async function kafka(spec?: object, replicas = 6, more = {}) {
  const ns = await cluster.namespace();
  await ns.statefulSet('kafka', replicas, more);
  if (spec) await ns.budget('kafka', spec);
  return ns;
}

const OVERRIDE = { metadata: { annotations: { 'zonewarden.io/allow-eviction-until': '2100-01-01T00:00:00Z' } } };
const HINT = ['metadata', 'annotations', 'karpenter.sh/do-not-disrupt'];
const nodeNamed = (name: string) => cluster.client.get(pathOf(NODES, '', name));

async function changeNode(name: string, patch: object) {
  await cluster.client.mergePatch(pathOf(NODES, '', name), patch);
  onTestFinished(() =>
    cluster.client.mergePatch(pathOf(NODES, '', name), { metadata: { annotations: null }, spec: { taints: null } }),
  );
}

/** A node of zone a that only the pods given here run on. */
async function ownNode(name: string, spec = {}) {
  await cluster.sandbox.addNode(name, { [ZONE_LABEL]: 'a' }, spec);
  onTestFinished(() => cluster.client.delete(pathOf(NODES, '', name)));
  return async (ns, ...pods: string[]) => {
    for (const pod of pods)
      await ns.create(PODS, pod, { spec: podTemplate({}, { nodeName: name }).spec }, { labels: { app: 'kafka' } });
    await ns.untilReady(pods.length);
  };
}

afterEach(() => cluster.sandbox.kubectl(['delete', 'zonepolicies,zdb,pdb', '--all', '--all-namespaces']));

test("a budget's zone opens only in a window, may finish after it, and a crash opens none", async () => {
  const ns = await kafka({ windows: [ALWAYS] });
  ns.holdReplacements();
  expect(await ns.evict('kafka-0')).toEqual(ACCEPTED);
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { windows: [LEAP_DAY, { ...ALWAYS, duration: '999d' }] } });
  await expectAnswer(ns, 'kafka-1', refused(NEXT_WINDOW));
  expect(await ns.evict('kafka-3')).toEqual(ACCEPTED);
  await expect
    .poll(() => ns.condition('WindowsValid'))
    .toMatchObject({ status: 'False', message: expect.stringContaining('window 2') });
  ns.releaseReplacements();
  await expectAnswer(ns, 'kafka-0', refused(NEXT_WINDOW));
  await expect.poll(() => ns.reserved()).toEqual([]);
  await ns.setReady('kafka-1', false);
  await expectAnswer(ns, 'kafka-1', ACCEPTED);
  expect(await ns.dryRun('kafka-4')).toEqual(refused(NEXT_WINDOW));
});

test('a policy freezes, evacuates and keeps to windows, with a budget or without, and is named everywhere', async () => {
  const [plain, budgeted, outside] = [await kafka(), await kafka({}, 6, { spec: ON_DELETE }), await kafka()];
  await addPolicy([plain, budgeted], { frozen: true });
  const FROZEN = /policy rules: evictions are frozen/;
  for (const ns of [plain, budgeted]) await expectAnswer(ns, 'kafka-0', refused(FROZEN));
  expect(await outside.dryRun('kafka-0')).toEqual(ACCEPTED);
  expect((await cluster.zonewarden(['explain', 'pod/kafka-0', '-n', plain.name])).stdout).toMatch(FROZEN);
  expect((await cluster.zonewarden(['status', '-n', budgeted.name])).stdout).toContain('frozen (policy rules)');
  expect(await cluster.sandbox.kubectl(['get', 'zonepolicies'])).toMatch(/rules +Frozen +2 +none +none/);
  await expect
    .poll(() => cluster.client.get(pathOf(NODES, '', 'b1')))
    .toHaveProperty(['metadata', 'annotations', 'karpenter.sh/do-not-disrupt']);
  const rollout = await TestRollout.create(budgeted);
  await setImage(budgeted, 2);
  await expect.poll(async () => (await budgeted.kubectl(['get', 'zonerollouts', '-ojson'])).stdout).toMatch(FROZEN);

  await plain.setReady('kafka-3', false);
  await expectAnswer(plain, 'kafka-3', ACCEPTED);

  await setPolicy({ frozen: false, onlyZones: ['b'] });
  await expectAnswer(plain, 'kafka-1', ACCEPTED);
  await expectAnswer(plain, 'kafka-0', refused(/only zone b may be drained/));
  await setPolicy({ onlyZones: null, windows: [LEAP_DAY] });
  await expectAnswer(plain, 'kafka-1', refused(NEXT_WINDOW));
  expect(rollout.left).toEqual([]);
  await setPolicy({ enforcement: 'Warn' });
  await plain.evictEventually('kafka-1');
  await expect.poll(() => plain.events('EvictionWouldBeRefused')).toHaveLength(1);
  await rollout.untilComplete(2);
});

test('an override opens no zone for the other pods', async () => {
  const ns = await kafka({ windows: [LEAP_DAY] }, 9);
  ns.holdReplacements();
  await ns.patch(PODS, 'kafka-0', OVERRIDE);
  await ns.evictEventually('kafka-0');
  for (const name of ['kafka-3', 'kafka-6']) expect(await ns.evict(name)).toEqual(refused(NEXT_WINDOW));
});

test("a policy's window lets only the budget or workload that began in it carry on, with the pods that it had", async () => {
  const all = [await kafka({}, 9), await kafka(undefined, 9), await kafka({}, 3), await kafka(undefined, 3)];
  const [begun, waiting] = [all.slice(0, 2), all.slice(2)];
  await addPolicy(all, { windows: [ALWAYS] });
  for (const ns of begun) {
    ns.behave(({ name }) => (name === 'kafka-0' ? { startMs: Infinity } : {}));
    expect(await ns.evict('kafka-0')).toEqual(ACCEPTED);
  }
  await setPolicy({ windows: [LEAP_DAY] });
  await expect.poll(() => cluster.metric(/^zonewarden_policy_open/)).toBe(0);
  for (const ns of waiting) expect(await ns.evict('kafka-0')).toEqual(refused(NEXT_WINDOW));
  for (const ns of begun) {
    const { uid } = await ns.pod('kafka-3');
    expect([await ns.evict('kafka-3'), await ns.evict('kafka-1')]).toEqual([ACCEPTED, refused(NEXT_WINDOW)]);
    await expect.poll(() => ns.pod('kafka-3').then((pod) => pod?.ready && pod.uid !== uid)).toBe(true);
    expect([await ns.dryRun('kafka-3'), await ns.dryRun('kafka-6')]).toEqual([refused(NEXT_WINDOW), ACCEPTED]);
    ns.releaseReplacements();
    await expectAnswer(ns, 'kafka-6', refused(NEXT_WINDOW));
    await expect.poll(async () => (await ns.ledger()).spec.openings).toBeUndefined();
  }
});

test("a pod's annotation passes no policy, and a node's passes it with an Event and no hint", async () => {
  const ns = await kafka({ maxUnavailable: 1 });
  await addPolicy([ns], { frozen: true });
  await ns.patch(PODS, 'kafka-0', OVERRIDE);
  await expectAnswer(ns, 'kafka-0', refused(/evictions are frozen.*on a pod passes budgets, and no policy/));
  await expect
    .poll(async () => (await ns.status()).zones)
    .toMatchObject([{ allowed: 0 }, { allowed: 0 }, { allowed: 0 }]);
  await expect.poll(() => nodeNamed('b1')).toHaveProperty(HINT);

  await changeNode('b1', OVERRIDE);
  await expect.poll(() => nodeNamed('b1')).not.toHaveProperty(HINT);
  await expect
    .poll(async () => (await ns.status()).zones)
    .toMatchObject([{ allowed: 0 }, { allowed: 2 }, { allowed: 0 }]);
  await ns.evictEventually('kafka-1');
  await expect
    .poll(() => ns.events('PolicyOverridden'))
    .toMatchObject([{ message: expect.stringMatching(/policy rules.*node b1/) }]);
});

test('under a spent built-in budget, the status, the command and explain agree with the webhook', async () => {
  const ns = await kafka({});
  ns.holdReplacements();
  await ns.create(BUILT_IN_BUDGETS, 'one', {
    spec: { selector: { matchLabels: { app: 'kafka' } }, maxUnavailable: 1 },
  });
  await expect.poll(async () => (await ns.status()).zones[0].allowed).toBe(1);
  await ns.evictEventually('kafka-0');
  await expect.poll(async () => (await ns.status()).zones[0]).toMatchObject({ healthy: 1, allowed: 0 });
  expect((await cluster.zonewarden(['status', '-n', ns.name])).stdout).toMatch(/1\/2 +waits for a PodDisruptionBudget/);
  expect((await cluster.zonewarden(['explain', 'pod/kafka-3', '-n', ns.name])).stdout).toContain('cannot be evicted');
});

test('a drain follows passTaints, and an override that is added while it waits', async () => {
  const [ns, other] = [await cluster.namespace(), await cluster.namespace()];
  await (
    await ownNode('spot', { taints: [{ key: 'example.com/spot', effect: 'NoSchedule' }] })
  )(ns, 'one');
  await (
    await ownNode('held', { taints: [{ key: 'example.com/own', effect: 'NoSchedule' }] })
  )(other, 'two');
  for (const each of [ns, other]) await each.budget('kafka', { maxUnavailable: 0 });
  expect(await cluster.zonewarden(['drain', 'spot', '--force', '--timeout=30s'])).toMatchObject({ code: 0 });

  const drained = cluster.zonewarden(['drain', 'held', '--force', '--timeout=30s']);
  await expect.poll(() => nodeNamed('held')).toHaveProperty(['metadata', 'annotations', 'zonewarden.io/drain-holder']);
  await other.patch(PODS, 'two', OVERRIDE);
  expect(await drained).toMatchObject({ code: 0 });
});

test('a freeze of every namespace holds a command on an empty node, and one of a few does not', async () => {
  await ownNode('empty', { taints: [{ key: 'example.com/own', effect: 'NoSchedule' }] });
  const patch = () => cluster.zonewarden(['drain', 'empty', '--exec=echo patched', '--uncordon', '--timeout=3s']);
  await addPolicy([await cluster.namespace()], { frozen: true });
  expect((await patch()).stdout).toContain('| patched');
  await cluster.client.jsonPatch(path, [{ op: 'replace', path: '/spec/namespaceSelector', value: {} }]);
  const { code, stdout } = await patch();
  expect([code, stdout.includes('| patched')]).toEqual([1, false]);
  expect(stdout).toContain('policy rules: evictions are frozen');
});

test('only administrators may write one', async () => {
  await cluster.sandbox.kubectl(['create', 'clusterrolebinding', 'owner', '--clusterrole=admin', '--user=owner']);
  const can = async (verb: string) =>
    (await cluster.sandbox.tryKubectl(['auth', 'can-i', '--as=owner', verb, 'zonepolicies'])).code === 0;
  await expect.poll(() => can('list')).toBe(true);
  expect(await can('create')).toBe(false);
});

test(
  'under sameZone, each race between namespaces opens exactly one zone',
  { timeout: 60_000 + RACES * 10_000 },
  async () => {
    const namespaces = [await kafka({}, 3), await kafka({}, 3), await kafka({}, 3)];
    await addPolicy(namespaces, { sameZone: true });
    for (let race = 0; race < RACES; race++) {
      for (const ns of namespaces) ns.holdReplacements();
      const answers = await Promise.all(namespaces.map((ns, index) => ns.evict(`kafka-${(index + race) % 3}`)));
      expect(answers.filter(({ code }) => code !== 201)).toEqual([
        refused(/policy rules: zone/),
        refused(/policy rules: zone/),
      ]);
      for (const ns of namespaces) ns.releaseReplacements();
      await expect.poll(async () => (await Promise.all(namespaces.map((ns) => ns.reserved()))).flat()).toEqual([]);
    }
  },
);

test('under sameZone, parallel drains over two zonal workloads finish, a zone at a time', async () => {
  const namespaces = [await kafka({}, 6), await kafka({}, 3)];
  await addPolicy(namespaces, { sameZone: true });
  for (const ns of namespaces) ns.behave(() => ({ startMs: 300 }));
  let mostZones = 0;
  const look = async () => {
    const pods = await cluster.client.list<Record<string, never>>('/api/v1/pods');
    const ready = new Set(
      pods
        .filter(({ metadata, status }) => !metadata.deletionTimestamp && status.phase === 'Running')
        .map(({ metadata }) => `${metadata.namespace}/${metadata.name}`),
    );
    const down = namespaces.flatMap((ns, index) =>
      [0, 1, 2, 3, 4, 5].slice(0, index ? 3 : 6).filter((ordinal) => !ready.has(`${ns.name}/kafka-${ordinal}`)),
    );
    mostZones = Math.max(mostZones, new Set(down.map((ordinal) => ordinal % 3)).size);
  };
  const looking = setInterval(() => void look(), 100);
  // A zone's pods have nowhere to go until its one node is back, so two zones half drained would wait for ever.
  const drains = ZONES.map(async (zone) => {
    await cluster.sandbox.kubectl(['drain', '-l', `${ZONE_LABEL}=${zone}`]);
    await cluster.sandbox.kubectl(['uncordon', `${zone}1`]);
  });
  await Promise.all(drains).finally(() => clearInterval(looking));
  expect(mostZones).toBe(1);
});

test('under sameZone, a budget that only warns holds no other', async () => {
  const [warned, enforced] = [await kafka({ enforcement: 'Warn' }, 3), await kafka({}, 3)];
  await addPolicy([warned, enforced], { sameZone: true });
  await warned.setReady('kafka-0', false);
  await expect.poll(() => warned.status()).toMatchObject({ disruptedZones: 'a' });
  await warned.untilSeen();
  expect(await enforced.dryRun('kafka-1')).toEqual(ACCEPTED);
});
