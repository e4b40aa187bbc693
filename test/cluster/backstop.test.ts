import { afterEach, expect, onTestFinished, test } from 'vitest';
import { KubeClient } from '../../src/kube/client.js';
import { BUILT_IN_BUDGETS, NODES, pathOf, PODS, STATEFUL_SETS, ZONE_BUDGETS } from '../../src/kube/resources.js';
import { podTemplate } from '../../src/sandbox/workloads.js';
import { RELEASED } from '../../src/topology/pod.js';
import { ZONE_LABEL } from '../../src/topology/zone.js';
import { ACCEPTED, refused } from '../support/answers.js';
import { ApiProxy } from '../support/api-proxy.js';
import { useCluster } from '../support/cluster.js';
import { addOtherWebhook } from '../support/other-webhook.js';
import { addOwnerKind, referenceTo } from '../support/owners.js';

const VALUES = { budgets: { reservationSeconds: 4 } };
const cluster = useCluster({ nodesPerZone: 1, values: VALUES });
const BY_KUBERNETES = refused(/violate the pod's disruption budget/);
const OURS = 'zonewarden-backstop-kafka';
const SERVER = '--as=system:serviceaccount:zonewarden-system:zonewarden';

afterEach(() => cluster.installation.replicas.length > 0 || cluster.revive(1));

const allowed = async (ns, name = OURS) => (await ns.get(BUILT_IN_BUDGETS, name))?.status.disruptionsAllowed;
const names = async (ns) => (await ns.builtInBudgets()).map(({ metadata }) => metadata.name);
const released = async (ns) => (await ns.pods()).filter(({ labels }) => RELEASED in labels).map(({ name }) => name);
const condition = (ns, name = 'kafka') => expect.poll(() => ns.condition('Backstopped', name));

/** In a namespace that fails open. */
async function backstopped(spec = {}, replicas = 6) {
  const ns = await cluster.namespace({});
  await ns.statefulSet('kafka', replicas);
  await ns.budget('kafka', { backstop: true, ...spec });
  await condition(ns).toMatchObject({ status: 'True' });
  await expect.poll(() => allowed(ns)).toBe(1);
  return ns;
}

test('a whole zone goes at the first try, and our own checks pass over the backstop', async () => {
  const ns = await backstopped({ minAvailable: 'Majority' }, 12);
  await expect.poll(() => ns.status()).toMatchObject({ problems: 'none' });
  expect(await ns.dryRun('kafka-0')).toEqual(ACCEPTED);
  expect(await released(ns)).toEqual([]);
  ns.holdReplacements();
  expect(await ns.evict('kafka-0')).toEqual(ACCEPTED);
  expect((await cluster.zonewarden(['explain', 'pod/kafka-3', '-n', ns.name])).stdout).toContain('can be evicted now');
  const answers = await Promise.all([3, 6, 9].map((ordinal) => ns.evict(`kafka-${ordinal}`)));
  expect(answers).toEqual([ACCEPTED, ACCEPTED, ACCEPTED]);
  expect(await ns.evict('kafka-1')).toEqual(refused(/zone a is disrupted/));
  await ns.kubectl(['annotate', 'pod', 'kafka-1', 'zonewarden.io/allow-eviction-until=2100-01-01T00:00:00Z']);
  await ns.evictEventually('kafka-1');
  ns.releaseReplacements();
  await expect.poll(() => allowed(ns), { timeout: 30_000 }).toBe(1);
  expect(await cluster.metric(new RegExp(`backstopped.*"${ns.name}"`))).toBeGreaterThan(0);
});

test('with every replica dead one pod goes at a time, and none while a released one is still terminating', async () => {
  const [quiet, draining] = [await backstopped(), await backstopped()];
  draining.behave(() => ({ stopMs: Infinity }));
  expect(await draining.evict('kafka-0')).toEqual(ACCEPTED);
  expect(await allowed(draining)).toBe(0);
  await cluster.installation.killAll();
  expect(await draining.evict('kafka-1')).toEqual(BY_KUBERNETES);

  quiet.holdReplacements();
  expect(await quiet.evict('kafka-0')).toEqual(ACCEPTED);
  for (const name of ['kafka-1', 'kafka-3']) expect(await quiet.evict(name)).toEqual(BY_KUBERNETES);
  quiet.releaseReplacements();
  await quiet.evictEventually('kafka-1');
  // It follows a StatefulSet's scale by itself.
  await quiet.patch(STATEFUL_SETS, 'kafka', { spec: { replicas: 3 } });
  await quiet.untilReady(3);
  await quiet.evictEventually('kafka-2');
});

test('a replica that has not seen a pod go round it releases no pod of another zone', async () => {
  const ns = await backstopped();
  await cluster.installation.killAll();
  await cluster.expireLease();
  const proxy = await ApiProxy.start(cluster.sandbox);
  await cluster.installation.startReplica({ apiPort: proxy.port });
  onTestFinished(() => proxy.heal());
  proxy.holds = ({ url, isWatch }) => isWatch && url.includes('/pods?');
  ns.behave(() => ({ stopMs: Infinity }));
  await ns.delete(PODS, 'kafka-1');
  await expect.poll(() => allowed(ns)).toBe(0);
  expect(await ns.evict('kafka-0')).toEqual(refused(/kafka-1 has just been evicted or deleted/));
  expect(await released(ns)).toEqual([]);
});

test('a release that is not used is taken back, after a crash and by cleanup too', async () => {
  const ns = await backstopped();
  await addOtherWebhook(ns, () => 403);
  const expectUnusedRelease = async () => {
    await expect.poll(async () => (await ns.evict('kafka-0')) && released(ns)).toEqual(['kafka-0']);
    await cluster.installation.killAll();
    expect(await allowed(ns)).toBe(0);
  };
  await expectUnusedRelease();
  await cluster.revive(1);
  await expect.poll(() => released(ns)).toEqual([]);
  await expect.poll(() => allowed(ns)).toBe(1);

  await expectUnusedRelease();
  const { stdout } = await cluster.zonewarden(['cleanup']);
  expect(stdout).toContain('Took back the release of 1 pod');
  expect(stdout).toContain(`PodDisruptionBudget ${ns.name}/${OURS}`);
  await expect.poll(() => allowed(ns)).toBe(1);
});

test('it never doubles another built-in budget, follows edits, and goes with its budget', async () => {
  const ns = await backstopped();
  const primary = { matchLabels: { 'statefulset.kubernetes.io/pod-name': 'kafka-3' } };
  await ns.create(BUILT_IN_BUDGETS, 'theirs', { spec: { selector: primary, minAvailable: 1 } });
  await expect.poll(() => names(ns)).toEqual(['theirs']);
  await condition(ns).toMatchObject({ status: 'False', message: expect.stringContaining('theirs selects some') });
  await ns.delete(BUILT_IN_BUDGETS, 'theirs');
  await expect.poll(() => names(ns)).toEqual([OURS]);

  await ns.budget('primary', { selector: primary, backstop: true });
  await condition(ns, 'primary').toMatchObject({ status: 'True', message: expect.stringContaining(OURS) });
  expect(await names(ns)).toEqual([OURS]);
  await ns.patch(BUILT_IN_BUDGETS, OURS, { spec: { maxUnavailable: 6 } });
  await expect.poll(() => ns.get(BUILT_IN_BUDGETS, OURS)).toMatchObject({ spec: { maxUnavailable: 1 } });
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { backstop: false } });
  await expect.poll(() => names(ns)).toEqual(['zonewarden-backstop-primary']);
  await ns.delete(ZONE_BUDGETS, 'primary');
  await expect.poll(() => names(ns)).toEqual([]);
});

test('it counts the pods of an owner with no scale, in all partitions', async () => {
  const ns = await cluster.namespace({});
  const owner = referenceTo(await ns.create(await addOwnerKind(cluster, 'Flock', false), 'kafka', {}));
  const add = (name: string) =>
    ns.create(
      PODS,
      name,
      { spec: podTemplate({}, { nodeName: `${name[0]}1` }).spec },
      { labels: { app: 'kafka', shard: name[1] }, ownerReferences: [owner] },
    );
  const size = () => expect.poll(async () => (await ns.get(BUILT_IN_BUDGETS, OURS))?.spec.minAvailable);
  for (const name of ['a0', 'b0', 'c0', 'a1', 'b1']) await add(name);
  await ns.untilReady(5);
  await ns.budget('kafka', { backstop: true, partitionKey: 'shard' });
  await size().toBe(4);
  await add('c1');
  await size().toBe(5);
  await ns.untilReady(6);
  await ns.evictEventually('a0');
  expect(await ns.evict('b1')).toEqual(ACCEPTED);
  await cluster.installation.killAll();
  expect(await ns.evict('c0')).toEqual(BY_KUBERNETES);
});

test('a pod that a policy will not let us label still goes, one at a time', async () => {
  const ns = await backstopped();
  const match = { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': ns.name } } };
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['pods'] }];
  const validations = [{ expression: 'object.metadata.labels == oldObject.metadata.labels' }];
  const api = '/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic';
  const metadata = { name: 'fixed-labels' };
  await ns.client.create(`${api}ies`, {
    metadata,
    spec: { matchConstraints: { ...match, resourceRules }, validations },
  });
  await ns.client.create(`${api}ybindings`, {
    metadata,
    spec: { policyName: metadata.name, validationActions: ['Deny'] },
  });
  await expect.poll(async () => (await ns.kubectl(['label', 'pod/kafka-0', 'a=b', '--dry-run=server'])).code).toBe(1);
  ns.holdReplacements();
  await ns.evictEventually('kafka-0');
  expect(await ns.evict('kafka-3')).toEqual(BY_KUBERNETES);
  await expect.poll(() => ns.events('ReleaseFailed')).toHaveLength(1);
});

test('the scheduler preempts two batch pods rather than a member in a second zone', async () => {
  const ns = await cluster.namespace({});
  const node = (name: string, zone: string) => cluster.sandbox.addNode(name, { [ZONE_LABEL]: zone, pool: 'tight' });
  await Promise.all([node('tight-a', 'a'), node('tight-b', 'b'), node('tight-batch', 'b')]);
  const slots = { 'example.com/slot': '2' };
  for (const name of ['tight-a', 'tight-b', 'tight-batch'])
    await ns.client.mergePatch(pathOf(NODES, '', name, 'status'), { status: { capacity: slots, allocatable: slots } });
  const add = (name: string, app: string, size: number, more: object) => {
    const containers = [{ name: 'main', image: 'app', resources: { limits: { 'example.com/slot': size } } }];
    return ns.create(PODS, name, { spec: { containers, ...more } }, { labels: { app } });
  };
  for (const zone of ['a', 'b']) await add(`member-${zone}`, 'kafka', 2, { nodeName: `tight-${zone}` });
  for (const name of ['batch-0', 'batch-1']) await add(name, 'batch', 1, { nodeName: 'tight-batch' });
  await ns.untilReady(4);
  await ns.budget('kafka', { backstop: true, expectedPods: 2 });
  await expect.poll(() => allowed(ns)).toBe(1);
  await ns.evictEventually('member-a');
  await cluster.sandbox.kubectl(['create', 'priorityclass', 'urgent', '--value=1000']);
  const inZoneB = { priorityClassName: 'urgent', nodeSelector: { pool: 'tight', [ZONE_LABEL]: 'b' } };
  await expect.poll(() => add('urgent', 'urgent', 2, inZoneB)).toBeTruthy();
  await expect.poll(async () => (await ns.pod('urgent')).node).toBe('tight-batch');
  expect(await ns.pod('member-b')).toMatchObject({ ready: true, terminatingSince: undefined });
  for (const name of ['tight-a', 'tight-b', 'tight-batch']) await ns.client.delete(pathOf(NODES, '', name));
});

test('our rights reach only the one label and our own built-in budgets', async () => {
  const ns = await backstopped();
  await ns.create(BUILT_IN_BUDGETS, 'theirs', { spec: { selector: { matchLabels: { app: 'web' } }, minAvailable: 1 } });
  const attempt = async (words: string) => (await ns.kubectl([SERVER, ...words.split(' '), '--dry-run=server'])).stderr;
  expect(await attempt(`label pod kafka-0 ${RELEASED}=true`)).toBe('');
  for (const words of [
    'label pod kafka-0 app-',
    'label pod kafka-0 a=b',
    'annotate pod kafka-0 a=b',
    'set image pod/kafka-0 main=other',
  ])
    expect(await attempt(words)).toContain('may change nothing on a pod but the label');
  for (const words of ['delete pdb theirs', 'create pdb more --selector=a=b --min-available=1'])
    expect(await attempt(words)).toContain('no PodDisruptionBudget but its own');
  const account = KubeClient.fromFile(await cluster.installation.accountKubeconfig('rights'));
  for (const [subresource, patch] of [
    ['', { metadata: { labels: { 'zonewarden.io/backstop': 'true' } } }],
    ['status', { status: { disruptionsAllowed: 9 } }],
  ]) {
    await expect(account.mergePatch(pathOf(BUILT_IN_BUDGETS, ns.name, 'theirs', subresource), patch)).rejects.toThrow(
      'but its own',
    );
  }
  account.close();
});

test('with the rights dropped a backstop still lets one pod go, and it outlives an uninstall', async () => {
  const ns = await backstopped();
  await cluster.installation.upgrade({ budgets: { backstops: false } });
  await condition(ns).toMatchObject({ reason: 'BackstopsSwitchedOff' });
  ns.holdReplacements();
  expect(await ns.evict('kafka-0')).toEqual(ACCEPTED);
  await expect.poll(() => ns.evict('kafka-3')).toEqual(refused(new RegExp(`${OURS} allows no more`)));

  await cluster.sandbox.helm(['uninstall', 'zonewarden', '--namespace=zonewarden-system']);
  await cluster.installation.killAll();
  expect(await ns.evict('kafka-1')).toEqual(BY_KUBERNETES);
  ns.releaseReplacements();
  await ns.evictEventually('kafka-1');
  await cluster.installation.upgrade(VALUES);
});
