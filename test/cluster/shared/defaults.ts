import { describe, expect, test } from 'vitest';
import { KubeClient } from '../../../src/kube/client.js';
import { NAMESPACES, pathOf, PODS, ZONE_BUDGETS, ZONE_POLICIES } from '../../../src/kube/resources.js';
import { waitFor } from '../../../src/runtime/clock.js';
import { GUARDED } from '../../../src/topology/namespace.js';
import { addDeployment, addSet } from '../../support/adoption.js';
import { ACCEPTED, refused } from '../../support/answers.js';
import { reviewer } from '../../support/review.js';
import { cluster } from './cluster.js';

const FAILING = [{ name: 'up', httpGet: { port: 'absent' } }];
const FAILED = { code: 500, message: expect.stringContaining('failed calling webhook') };

const labelsOf = async (ns) => (await cluster.client.get(pathOf(NAMESPACES, '', ns.name))).metadata.labels;
const expectGuarded = (ns, isGuarded: boolean) =>
  expect.poll(async () => GUARDED in (await labelsOf(ns))).toBe(isGuarded);

async function kafka(spec?: object, labels = {}, zones = 'abcabc') {
  const ns = await cluster.namespace(labels);
  await addSet(ns, 'kafka', zones);
  await ns.untilReady(zones.length);
  if (spec) await ns.budget('kafka', spec);
  if (spec?.backstop) await waitFor('the backstop', async () => (await ns.condition('Backstopped')).status === 'True');
  return ns;
}

async function evictedOf(ns, names?: string[]) {
  ns.holdReplacements();
  const evicted = [];
  for (const name of names ?? (await ns.pods()).map((pod) => pod.name))
    if ((await ns.evict(name)).code === 201) evicted.push(name);
  return evicted.length;
}

describe('the default floor', () => {
  test.for([
    ['aaabc', {}, 2],
    ['aa', {}, 1],
    ['a', {}, 1],
    ['aaabc', { minAvailable: 0 }, 3],
    ['aaabc', { maxDisruptedZones: 2 }, 4],
  ])('of members in %s with %j lets %i go', async ([zones, spec, going]) => {
    expect(await evictedOf(await kafka(spec, {}, zones))).toBe(going);
  });

  test('keeps one interchangeable pod, and a majority of the members beside them', async () => {
    const ns = await cluster.namespace();
    await addSet(ns, 'kafka', 'aaa');
    const spec = { containers: [{ name: 'main', image: 'main' }], nodeName: 'a1' };
    await addDeployment(ns, 'web', 4, { template: { metadata: { labels: { app: 'web' } }, spec } });
    await ns.untilReady(7);
    await ns.budget('all', { selector: {} });
    await ns.budget('web');
    const web = (await ns.pods()).map(({ name }) => name).filter((name) => name.startsWith('web'));
    expect([await evictedOf(ns, ['kafka-0', 'kafka-1', 'kafka-2']), await evictedOf(ns, web)]).toEqual([1, 3]);
  });
});

test('an OrderedReady pod waits for an earlier one that is down, but not for one that was evicted', async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet('kafka', 6, { spec: { podManagementPolicy: 'OrderedReady' } });
  await ns.budget();
  await ns.setReady('kafka-0', false);
  await expect.poll(() => ns.dryRun('kafka-3')).toEqual(refused(/OrderedReady.*kafka-0 not ready/));
  await ns.setReady('kafka-0', true);
  await expect.poll(() => ns.dryRun('kafka-3')).toEqual(ACCEPTED);
  expect(await evictedOf(ns, ['kafka-0', 'kafka-3'])).toBe(2);
});

test('under Warn, a backstop releases only the pods that the rule would allow', async () => {
  const ns = await kafka({ backstop: true, enforcement: 'Warn' });
  expect(await evictedOf(ns)).toBe(2);
  expect(await ns.reserved()).toEqual(['kafka-0', 'kafka-3']);
});

test('a selector with a label that comes from the node gets a condition', async () => {
  const ns = await kafka({ selector: { matchLabels: { 'topology.kubernetes.io/region': 'eu' } } });
  expect(await ns.condition('PodsSelected')).toMatchObject({ reason: 'SelectsByNodeLabel' });
});

test('the ServiceAccount may change its own label on a namespace, and no other', async () => {
  const ns = await cluster.namespace();
  const client = KubeClient.fromFile(await cluster.installation.accountKubeconfig('labeller'));
  const patch = (metadata: object) => client.mergePatch(pathOf(NAMESPACES, '', ns.name), { metadata });
  await patch({ labels: { [GUARDED]: 'true' } });
  for (const metadata of [
    { labels: { 'zonewarden.io/fail-closed': null } },
    { labels: { x: 'y' } },
    { annotations: { x: 'y' } },
  ])
    await expect(patch(metadata)).rejects.toThrow('may change nothing on a namespace');
});

test('in an outage, just the namespaces with a promise to keep fail closed, and a drain waits it out', async () => {
  const closed = await Promise.all([
    kafka({}),
    kafka({ backstop: true, checks: FAILING }),
    kafka({ backstop: true, minAvailable: 'Majority' }, {}, 'ab'),
    kafka({ backstop: true }, { frozen: 'true' }),
    kafka({ backstop: true }),
  ]);
  const [optedOut, backstopped, warning, former] = await Promise.all([
    kafka({}, { 'zonewarden.io/fail-closed': 'false' }),
    kafka({ backstop: true }),
    kafka({ enforcement: 'Warn' }),
    kafka({}),
  ]);
  const { apiVersion, kind } = ZONE_POLICIES;
  const spec = { namespaceSelector: { matchLabels: { frozen: 'true' } }, frozen: true };
  await cluster.client.create(pathOf(ZONE_POLICIES), { apiVersion, kind, metadata: { name: 'freeze' }, spec });
  // A release whose eviction never follows.
  expect(await (await reviewer(closed[4]))(cluster.installation.replicas[0], 'kafka-0')).toMatchObject({
    allowed: true,
  });
  for (const ns of [...closed, former]) await expectGuarded(ns, true);
  await former.delete(ZONE_BUDGETS, 'kafka');
  for (const ns of [backstopped, warning, former]) await expectGuarded(ns, false);
  const failsClosed = (all) => Promise.all(all.map(async (ns) => (await ns.condition('FailsClosed')).status));
  await expect
    .poll(() => failsClosed([closed[0], closed[1], backstopped, optedOut, warning]))
    .toEqual(['True', 'True', 'True', 'False', 'False']);

  await cluster.sandbox.addNode('spare', { 'topology.kubernetes.io/zone': 'a' });
  const containers = [{ name: 'main', image: 'main' }];
  await closed[0].create(PODS, 'tool', { spec: { nodeName: 'spare', containers } });
  await cluster.installation.killAll();
  for (const ns of closed) expect(await ns.evict('kafka-0')).toEqual(FAILED);
  expect(await Promise.all([optedOut, warning, former, backstopped].map((ns) => evictedOf(ns)))).toEqual([6, 6, 6, 1]);

  const drained = cluster.zonewarden(['drain', 'spare', '--force', '--timeout=2m']);
  await expect.poll(() => cluster.sandbox.kubectl(['get', 'node', 'spare'])).toContain('SchedulingDisabled');
  expect(await closed[0].pod('tool')).toMatchObject({ terminatingSince: undefined });
  await cluster.revive(1);
  expect(await drained).toMatchObject({ code: 0 });
});

test('an uninstall leaves a budget of one for each enforcing budget, and a reinstall takes it away', async () => {
  const [ns, warning] = await Promise.all([kafka({}), kafka({ enforcement: 'Warn' })]);
  await expectGuarded(ns, true);
  const { stdout } = await cluster.zonewarden(['cleanup', '--webhooks']);
  expect(stdout).toContain(`PodDisruptionBudget ${ns.name}/zonewarden-backstop-kafka`);
  await expectGuarded(ns, false);
  await expect.poll(() => ns.condition('Enforced')).toMatchObject({ reason: 'NotRunning' });
  await expect.poll(() => ns.builtInBudgets()).toMatchObject([{ status: { disruptionsAllowed: 1 } }]);
  expect([await evictedOf(ns), await warning.builtInBudgets()]).toEqual([1, []]);

  await cluster.installation.upgrade({});
  await expect.poll(() => ns.builtInBudgets()).toEqual([]);
});
