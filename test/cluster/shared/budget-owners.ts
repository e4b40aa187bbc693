import { expect, test } from 'vitest';
import { DEPLOYMENTS, NODES, pathOf, PODS, STATEFUL_SETS, ZONE_BUDGETS } from '../../../src/kube/resources.js';
import { podTemplate } from '../../../src/sandbox/workloads.js';
import { OwnerReader } from '../../../src/topology/owner-reader.js';
import { ZONE_LABEL } from '../../../src/topology/zone.js';
import { ACCEPTED, refused } from '../../support/answers.js';
import { ZONES } from '../../support/cluster.js';
import { addOwnerKind, referenceTo } from '../../support/owners.js';
import { cluster } from './cluster.js';

async function withCordoned(nodes: string[], work: () => Promise<void>) {
  // A real cluster also taints a cordoned node, which takes its zone out of spread constraints.
  const cordon = (spec: object) =>
    Promise.all(nodes.map((node) => cluster.client.mergePatch(pathOf(NODES, '', node), { spec })));
  await cordon({ unschedulable: true, taints: [{ key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' }] });
  try {
    await work();
  } finally {
    await cordon({ unschedulable: null, taints: null });
  }
}

/** Two pods a zone. `inZone` has the first pods' names. */
async function web(spec = {}, budgetSpec = {}) {
  const ns = await cluster.namespace();
  const selector = { matchLabels: { app: 'web' } };
  const spread = {
    maxSkew: 1,
    topologyKey: ZONE_LABEL,
    whenUnsatisfiable: 'DoNotSchedule',
    nodeTaintsPolicy: 'Honor',
    labelSelector: selector,
  };
  const template = podTemplate({ app: 'web' }, { topologySpreadConstraints: [spread] });
  await ns.create(DEPLOYMENTS, 'web', { spec: { replicas: 6, selector, template, ...spec } });
  await ns.untilReady(6);
  await ns.budget('web', budgetSpec);
  const pods = await ns.pods();
  const inZone = Object.fromEntries(
    ZONES.map((zone) => [zone, pods.filter(({ node }) => node === `${zone}1`).map(({ name }) => name)]),
  );
  ns.holdReplacements();
  return { ns, inZone };
}

async function untilRunning(ns, count: number) {
  await expect
    .poll(async () => (await ns.pods()).filter((pod) => pod.phase === 'Running' && !pod.terminatingSince))
    .toHaveLength(count);
}

async function addPods(ns, ownerReferences?: object[]) {
  for (const zone of ZONES) await addPod(ns, zone, ownerReferences);
  await ns.untilReady(3);
}

function addPod(ns, zone: string, ownerReferences?: object[]) {
  const { metadata, spec } = podTemplate({ app: 'kafka' }, { nodeName: `${zone}1` });
  return ns.create(PODS, `kafka-${zone}`, { spec }, { ...metadata, ownerReferences });
}

async function customOwner(ns, kind: string, isScalable: boolean, { spec = { replicas: 3 }, ...api } = {}) {
  const resource = await addOwnerKind(cluster, kind, isScalable, api);
  return { resource, references: [referenceTo(await ns.create(resource, 'kafka', { spec }))] };
}

test('an unschedulable replacement is charged to the zone of the pod that it replaces', async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet();
  await ns.budget();
  await withCordoned(['a1'], async () => {
    await ns.delete(PODS, 'kafka-0');
    await expect.poll(() => ns.dryRun('kafka-1')).toEqual(refused(/zone a is disrupted \(kafka-0 unscheduled/));
    await ns.evictEventually('kafka-3');
  });
  await ns.evictEventually('kafka-1');
});

test('a pod whose zone cannot be told is a disrupted zone of its own', async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet();
  await ns.budget();
  // The seventh pod has no volume to bind.
  await ns.patch(STATEFUL_SETS, 'kafka', { spec: { replicas: 7 } });
  for (const name of ['kafka-0', 'kafka-1', 'kafka-2']) {
    await expect.poll(() => ns.dryRun(name)).toEqual(refused(/zone \(unknown: kafka-6\) is disrupted/));
  }
});

test("pods leaving in a StatefulSet's scale-down are no loss, and their reservations are released", async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet();
  await ns.budget();
  ns.behave(() => ({ stopMs: Infinity }));
  expect(await ns.evict('kafka-5')).toEqual(ACCEPTED);

  await ns.patch(STATEFUL_SETS, 'kafka', { spec: { replicas: 4 } });
  await ns.evictEventually('kafka-0');
  expect(await ns.reserved()).toEqual(['kafka-0']);
});

test('one StatefulSet a zone works under one budget, even when a set has no pod at all', async () => {
  const ns = await cluster.namespace();
  for (const zone of ZONES) {
    const labels = { app: 'ingester', zone };
    const template = podTemplate(labels, { nodeSelector: { [ZONE_LABEL]: zone } });
    const spec = {
      replicas: 2,
      serviceName: 'ingester',
      ordinals: { start: 5 },
      selector: { matchLabels: labels },
      template,
    };
    await ns.create(STATEFUL_SETS, `ingester-${zone}`, { spec });
  }
  await ns.untilReady(6);
  await ns.budget('ingester');
  // A missing ServiceAccount keeps the replacements from being created.
  const useAccount = (serviceAccountName) =>
    ns.patch(STATEFUL_SETS, 'ingester-b', {
      spec: { updateStrategy: { type: 'OnDelete', rollingUpdate: null }, template: { spec: { serviceAccountName } } },
    });
  await useAccount('absent');

  expect([await ns.evict('ingester-b-5'), await ns.evict('ingester-b-6')]).toEqual([ACCEPTED, ACCEPTED]);
  await expect
    .poll(() => ns.evict('ingester-a-5'))
    .toEqual(refused(/zone b is disrupted \(ingester-b-5 missing.*ingester-b-6 missing/));
  await useAccount('default');
  await ns.evictEventually('ingester-a-5');
});

test.each(['an eviction', 'a plain delete'])(
  "after %s, a Deployment's replacement is charged to the zone that it left until it is first Ready",
  async (how) => {
    const { ns, inZone } = await web();
    await withCordoned(['a1'], async () => {
      await (how === 'an eviction' ? ns.evict(inZone.a[0]) : ns.delete(PODS, inZone.a[0]));
      await expect.poll(() => ns.pod(inZone.a[0])).toBeUndefined();
      await untilRunning(ns, 6);
      await ns.untilSeen();

      const waitsForA = refused(
        /zone a is disrupted \(web-\S+ awaiting a Ready replacement for \d+s\), so . must wait/,
      );
      expect([await ns.evict(inZone.b[0]), await ns.evict(inZone.c[0])]).toEqual([waitsForA, waitsForA]);
      expect(await ns.evict(inZone.a[1])).toEqual(ACCEPTED);
      ns.releaseReplacements();
      await ns.evictEventually(inZone.b[0]);
    });
  },
);

test('a surge pod that is not Ready is no loss, and stands in for no evicted pod', async () => {
  const { ns, inZone } = await web({ strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } } });
  await ns.patch(DEPLOYMENTS, 'web', { spec: { template: { metadata: { annotations: { revision: '2' } } } } });
  await untilRunning(ns, 7);
  await ns.untilSeen();
  for (const zone of ZONES) expect(await ns.dryRun(inZone[zone][0])).toEqual(ACCEPTED);

  expect(await ns.evict(inZone.a[0])).toEqual(ACCEPTED);
  await expect.poll(() => ns.pod(inZone.a[0])).toBeUndefined();
  await untilRunning(ns, 7);
  for (const zone of ['b', 'c']) expect(await ns.evict(inZone[zone][0])).toEqual(refused(/zone a is disrupted/));
});

/** The old pods stay unavailable to the Deployment, which then takes one of them for the next revision. */
async function withFallenSpare() {
  const strategy = { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } };
  const { ns, inZone } = await web({ minReadySeconds: 300, strategy });
  const roll = (revision: string) =>
    ns.patch(DEPLOYMENTS, 'web', { spec: { template: { metadata: { annotations: { revision } } } } });
  // It takes from its oldest ReplicaSet first, and their ages are in whole seconds.
  const [{ createdAt }] = await ns.pods();
  await expect.poll(Date.now).toBeGreaterThan(createdAt + 1000);
  await roll('2');
  await untilRunning(ns, 7);
  const spare = (await ns.pods()).find(({ ready }) => !ready);
  await ns.setReady(spare.name, true);
  await ns.setReady(spare.name, false);
  await expect
    .poll(async () => (await ns.status('web')).roster.fleets[0])
    .toMatchObject({
      others: spare.name,
      served: expect.arrayContaining([expect.objectContaining({ pods: spare.name })]),
    });
  await ns.untilSeen();
  return { ns, inZone, spare, roll };
}

test('a surge pod that has crashed can be evicted, and shuts no zone by it', async () => {
  const { ns, inZone, spare } = await withFallenSpare();
  expect(await ns.evict(spare.name)).toEqual(ACCEPTED);
  await expect.poll(() => ns.reserved()).toEqual([]);
  for (const zone of ZONES) await expect.poll(() => ns.dryRun(inZone[zone][0])).toEqual(ACCEPTED);
});

test('a surge pod that has crashed is still no loss after a scale-up', async () => {
  const { ns, inZone } = await withFallenSpare();
  await ns.patch(DEPLOYMENTS, 'web', { spec: { replicas: 7 } });
  await untilRunning(ns, 8);
  await expect.poll(async () => (await ns.status('web')).roster.fleets[0].others.split(' ')).toHaveLength(2);
  for (const zone of ZONES) await expect.poll(() => ns.dryRun(inZone[zone][0])).toEqual(ACCEPTED);
});

test('a surge pod that has crashed stands in for no pod that the next revision takes', async () => {
  const { ns, inZone, roll } = await withFallenSpare();
  await roll('3');
  await ns.untilReady(5);
  const names = (await ns.pods()).filter(({ ready }) => ready).map(({ name }) => name);
  const short = ZONES.find((zone) => inZone[zone].some((name) => !names.includes(name)));
  for (const zone of ZONES.filter((each) => each !== short))
    await expect.poll(() => ns.dryRun(inZone[zone][0])).toEqual(refused(new RegExp(`zone ${short} is disrupted`)));
});

test('a Ready spare in one zone hides no loss in another', async () => {
  const { ns, inZone } = await web({
    minReadySeconds: 5,
    strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
  });
  await ns.patch(DEPLOYMENTS, 'web', { spec: { template: { metadata: { annotations: { revision: '2' } } } } });
  await untilRunning(ns, 7);
  await ns.patch(DEPLOYMENTS, 'web', { spec: { paused: true } });
  const spare = (await ns.pods()).find(({ ready }) => !ready);
  await ns.setReady(spare.name, true);
  const [lossZone, otherZone] = ZONES.filter((zone) => spare.node !== `${zone}1`);

  await ns.setReady(inZone[lossZone][0], false);
  await expect
    .poll(() => ns.dryRun(inZone[otherZone][0]))
    .toEqual(refused(new RegExp(`zone ${lossZone} is disrupted`)));
});

test("a Deployment's scale-down is no loss, and releases a reservation that it makes pointless", async () => {
  const { ns, inZone } = await web();
  expect(await ns.evict(inZone.a[0])).toEqual(ACCEPTED);
  await expect.poll(() => ns.pod(inZone.a[0])).toBeUndefined();
  ns.behave(() => ({ startMs: Infinity, stopMs: Infinity }));

  await ns.patch(DEPLOYMENTS, 'web', { spec: { replicas: 4 } });
  await expect.poll(() => ns.reserved()).toEqual([]);
  await expect.poll(() => ns.status('web')).toMatchObject({ expectedPods: 4, healthyPods: 4, disruptedZones: 'none' });
});

test('an owner with a scale subresource says how many pods are missing', async () => {
  const ns = await cluster.namespace();
  const { resource, references } = await customOwner(ns, 'Herd', true);
  await addPods(ns, references);
  await ns.budget();
  // A user who cannot read it is told so, and not given a verdict that the server would not give.
  const env = { KUBECONFIG: await cluster.kubeconfigWith(ns.name, ['list']) };
  expect(await cluster.zonewarden(['explain', 'pod/kafka-a', '-n', ns.name], { env })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/forbidden.*herds\/scale/),
  });

  expect(await ns.evict('kafka-a')).toEqual(ACCEPTED);
  await expect.poll(() => ns.pod('kafka-a')).toBeUndefined();
  expect(await ns.evict('kafka-b')).toEqual(refused(/zone a is disrupted/));
  await ns.patch(resource, 'kafka', { spec: { replicas: 2 } });
  await ns.evictEventually('kafka-b');
});

test('an owner that gives no count is still awaited for the pod that was evicted', async () => {
  const ns = await cluster.namespace();
  const { references } = await customOwner(ns, 'PodSet', false);
  await addPods(ns, references);
  await ns.budget();
  await expect.poll(() => ns.status()).toMatchObject({ problems: 'CountUnknown' });

  ns.behave(() => ({ removeMs: Infinity }));
  expect(await ns.evict('kafka-a')).toEqual(ACCEPTED);
  await expect.poll(() => ns.pod('kafka-a')).toMatchObject({ phase: 'Succeeded' });
  await ns.untilSeen();
  expect(await ns.evict('kafka-b')).toEqual(refused(/zone a is disrupted/));
  ns.releaseReplacements();
  await expect.poll(() => ns.pod('kafka-a')).toBeUndefined();
  expect(await ns.evict('kafka-b')).toEqual(refused(/zone a is disrupted/));
  await addPod(ns, 'a', references);
  await ns.evictEventually('kafka-b');
});

test('bare pods count as they stand, unless expectedPods says how many there should be', async () => {
  const ns = await cluster.namespace();
  await addPods(ns);
  await ns.budget();
  expect(await ns.evict('kafka-a')).toEqual(ACCEPTED);
  await expect.poll(() => ns.dryRun('kafka-b')).toEqual(ACCEPTED);

  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { expectedPods: 3 } });
  await expect.poll(() => ns.dryRun('kafka-b')).toEqual(refused(/is disrupted/));
  await addPod(ns, 'a');
  await ns.evictEventually('kafka-b');
  await expect.poll(() => ns.pod('kafka-b')).toBeUndefined();
  expect(await ns.evict('kafka-c')).toEqual(refused(/zone b is disrupted/));
});

test('a failed look-up of an owner never reads as healthy', async () => {
  const ns = await cluster.namespace();
  await addPods(ns, [
    { apiVersion: 'absent.example.com/v1', kind: 'Ghost', name: 'kafka', uid: 'u', controller: true },
  ]);
  await ns.budget();

  expect(await ns.evict('kafka-a')).toEqual(refused(/cannot tell how many pods Ghost kafka wants .* zone a must wait/));
  await expect.poll(() => ns.status()).toMatchObject({ problems: 'OwnerUnknown' });

  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { expectedPods: 3 } });
  await expect.poll(() => ns.dryRun('kafka-a')).toEqual(ACCEPTED);
});

test('a pod that has completed is no loss', async () => {
  const ns = await cluster.namespace();
  await addPods(ns);
  await ns.budget();
  const status = { phase: 'Succeeded', conditions: [{ type: 'Ready', status: 'False' }] };
  await ns.client.mergePatch(pathOf(PODS, ns.name, 'kafka-a', 'status'), { status });

  await expect.poll(() => ns.status()).toMatchObject({ expectedPods: 2, disruptedZones: 'none' });
  expect(await ns.evict('kafka-b')).toEqual(ACCEPTED);
});

test('an owner whose API version is no longer served is read in one that is', async () => {
  const ns = await cluster.namespace();
  const { resource, references } = await customOwner(ns, 'Flock', true, { versions: ['v2'] });
  // A version that the garbage collector never knew: it takes a newly withdrawn one's 404 for a deleted owner.
  await addPods(ns, [{ ...references[0], apiVersion: 'example.com/v1' }]);
  await ns.budget();

  ns.holdReplacements();
  await ns.evictEventually('kafka-a');
  await expect.poll(() => ns.pod('kafka-a')).toBeUndefined();
  expect(await ns.evict('kafka-b')).toEqual(refused(/zone a is disrupted/));
  await ns.patch(resource, 'kafka', { spec: { replicas: 2 } });
  await ns.evictEventually('kafka-b');
});

test('an owner is not taken for deleted when the version that it was read in is withdrawn', async () => {
  const ns = await cluster.namespace();
  const { resource, references } = await customOwner(ns, 'Swarm', true, { versions: ['v2', 'v1'] });
  const reader = new OwnerReader(ns.client);
  await expect.poll(() => reader.read(ns.name, references[0])).toMatchObject({ wanted: 3 });

  await ns.client.jsonPatch(resource.definition, [{ op: 'replace', path: '/spec/versions/1/served', value: false }]);
  await expect.poll(() => ns.get(resource, 'kafka')).toBeUndefined();
  // Discovery follows the definition on its own.
  await expect
    .poll(() => ns.kubectl(['get', '--raw', `/apis/${resource.apiVersion}`]))
    .not.toMatchObject({
      stdout: expect.stringContaining(resource.plural),
    });
  expect(await reader.read(ns.name, references[0])).toMatchObject({ wanted: 3 });
});

test('a StrimziPodSet needs no expectedPods', async () => {
  const ns = await cluster.namespace();
  const listed = (...zones: string[]) => ({
    pods: zones.map((zone) => ({ metadata: { name: `kafka-${zone}`, labels: { app: 'kafka' } } })),
  });
  const api = { group: 'core.strimzi.io', versions: ['v1beta2'], spec: listed('a', 'b', 'c') };
  const { resource, references } = await customOwner(ns, 'StrimziPodSet', false, api);
  await addPods(ns, references);
  await ns.budget();
  await expect.poll(() => ns.status()).toMatchObject({ problems: 'none', expectedPods: 3 });

  await ns.delete(PODS, 'kafka-a');
  await expect.poll(() => ns.dryRun('kafka-b')).toEqual(refused(/zone a is disrupted \(kafka-a missing/));
  await ns.patch(resource, 'kafka', { spec: listed('b', 'c') });
  await ns.evictEventually('kafka-b');
});

test('an approval outlives kubectl delete --cascade=orphan', async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet();
  await ns.budget();
  const { spec } = await ns.get(STATEFUL_SETS, 'kafka');
  ns.behave(() => ({ stopMs: Infinity }));
  expect(await ns.evict('kafka-0')).toEqual(ACCEPTED);
  await ns.kubectl(['delete', 'statefulset', 'kafka', '--cascade=orphan']);
  ns.holdReplacements();
  await expect.poll(() => ns.status()).toMatchObject({ problems: 'CountUnknown' });
  await expect.poll(() => ns.dryRun('kafka-1')).toEqual(refused(/zone a is disrupted \(kafka-0 awaiting/));

  await ns.create(STATEFUL_SETS, 'kafka', { spec });
  await expect.poll(() => ns.pod('kafka-0')).toMatchObject({ phase: 'Running' });
  expect(await ns.reserved()).toEqual(['kafka-0']);
  ns.releaseReplacements();
  await ns.evictEventually('kafka-1');
});

test('a scale-up is no loss, and a pod that is always unready may be tolerated', async () => {
  const { ns, inZone } = await web();
  await ns.patch(DEPLOYMENTS, 'web', { spec: { replicas: 9 } });
  await untilRunning(ns, 9);
  await expect.poll(async () => (await ns.status('web')).roster.fleets[0].others.split(' ')).toHaveLength(3);
  for (const zone of ZONES) expect(await ns.dryRun(inZone[zone][0])).toEqual(ACCEPTED);

  await ns.setReady(inZone.a[0], false);
  await expect.poll(() => ns.dryRun(inZone.b[0])).toEqual(refused(/zone a is disrupted/));
  await ns.patch(ZONE_BUDGETS, 'web', { spec: { toleratedUnavailable: '50%' } });
  await expect.poll(() => ns.status('web')).toMatchObject({ healthyPods: 5, disruptedZones: 'none' });
  await ns.evictEventually(inZone.b[0]);
  expect(await ns.evict(inZone.c[0])).toEqual(refused(/zone b is disrupted/));
});

test('a command knows how long a pod has been missing, and a budget whose pods are all Pending still selects them', async () => {
  const { ns, inZone } = await web();
  await withCordoned(['a1', 'b1', 'c1'], async () => {
    for (const name of Object.values(inZone).flat()) await ns.delete(PODS, name);
    await expect.poll(() => ns.status('web')).toMatchObject({ healthyPods: 0, problems: 'none' });
    const { stdout } = await cluster.zonewarden(['status', '-n', ns.name, '-o', 'json']);
    const recorded = (await ns.status('web')).roster.fleets[0].vacancies.map(({ since }) => since);
    const shown = JSON.parse(stdout).budgets[0].zones.flatMap(({ unavailable }) =>
      unavailable.map(({ since }) => since),
    );
    expect(shown).toHaveLength(6);
    expect(new Set(shown)).toEqual(new Set(recorded));
  });
});
