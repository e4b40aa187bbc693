import { describe, expect, test } from 'vitest';
import {
  BUILT_IN_BUDGETS,
  CONFIG_MAPS,
  pathOf,
  PODS,
  STATEFUL_SETS,
  ZONE_ROLLOUTS,
} from '../../../src/kube/resources.js';
import { addZonalVolume, podTemplate } from '../../../src/sandbox/workloads.js';
import { ZONE_LABEL } from '../../../src/topology/zone.js';
import { ZONES } from '../../support/cluster.js';
import { addOtherWebhook } from '../../support/other-webhook.js';
import { breakTags, image, kafka, ON_DELETE, setImage, TestRollout } from '../../support/rollout.js';
import { cluster } from './cluster.js';

async function given(replicas: number, rolloutSpec = {}, setSpec = {}) {
  const namespace = await cluster.namespace();
  await namespace.statefulSet('kafka', replicas, { spec: { ...ON_DELETE, ...setSpec } });
  const rollout = await TestRollout.create(namespace, rolloutSpec);
  await rollout.until('Complete');
  return { namespace, rollout, witness: await namespace.witness() };
}

function addSet(namespace, name: string, { replicas = 2, nodeSelector = {}, spec = {}, metadata = {} } = {}) {
  const labels = { app: 'kafka', set: name };
  const fields = { replicas, podManagementPolicy: 'Parallel', selector: { matchLabels: labels }, ...ON_DELETE };
  const template = podTemplate(labels, { nodeSelector });
  return namespace.create(STATEFUL_SETS, name, { spec: { ...fields, template, ...spec } }, { labels, ...metadata });
}

/** Lets the batch that is out come back, once it has this many pods. */
async function release(namespace, rollout, count: number) {
  await expect.poll(() => rollout.left.length).toBe(count);
  const out = rollout.batches.at(-1).slice();
  for (const name of out) {
    await expect.poll(() => namespace.pod(name)).toMatchObject({ phase: 'Running', ready: false });
  }
  for (const name of out) await namespace.setReady(name, true);
}

describe('order and pace', () => {
  test('zones go alphabetically, ordinals descend, and the ramp carries on and restarts', async () => {
    const { namespace, rollout, witness } = await given(12, { maxUnavailable: 3 });
    const expected = [kafka(9), kafka(6, 3), kafka(0), kafka(10, 7, 4), kafka(1), kafka(11, 8, 5), kafka(2)];
    namespace.holdReplacements();
    await setImage(namespace, 2);
    await rollout.until('WaitingForPods', 'kafka-9 not ready');
    const table = (await namespace.kubectl(['get', 'zonerollouts'])).stdout;
    expect(table).toMatch(/NAME +PHASE +ZONE +PROGRESS +AGE\nkafka +Rolling +a +1\/12/);
    expect((await namespace.kubectl(['get', 'zonerollouts', '-o', 'wide'])).stdout).toContain('waiting for zone a');
    for (const count of [1, 3, 4, 7, 8, 11, 12]) await release(namespace, rollout, count);
    await rollout.untilComplete(2);
    expect(rollout.batches).toEqual(expected);

    await setImage(namespace, 3);
    await release(namespace, rollout, 13);
    await release(namespace, rollout, 15);
    namespace.releaseReplacements();
    await rollout.untilComplete(3);
    expect(rollout.batches.slice(7, 9)).toEqual(expected.slice(0, 2));
    expect(witness).toMatchObject({ mostZonesDown: 1, mostPodsDownInAZone: 3, order: [...ZONES, ...ZONES] });
    await expect.poll(async () => (await namespace.events('RolloutComplete')).length).toBe(2);
    expect(await cluster.metric(/^zonewarden_rollout_evictions_total.*"evicted"/)).toBe(24);
  });

  test('growthFactor 0 takes a share of the zone at once, from the first ordinal given', async () => {
    const namespace = await cluster.namespace();
    await addSet(namespace, 'kafka', {
      replicas: 5,
      nodeSelector: { [ZONE_LABEL]: 'b' },
      spec: { ordinals: { start: 8 } },
    });
    await namespace.untilReady(5);
    const rollout = await TestRollout.create(namespace, { maxUnavailable: '50%', growthFactor: 0 });
    namespace.holdReplacements();
    await setImage(namespace, 2);
    for (const count of [3, 5]) await release(namespace, rollout, count);
    await rollout.untilComplete(2);
    expect(rollout.batches).toEqual([kafka(12, 11, 10), kafka(9, 8)]);
  });

  test('a batch waits for minReadySeconds, and a zone for settleSeconds as well', async () => {
    const { namespace, rollout } = await given(4, { settleSeconds: 2 }, { minReadySeconds: 1 });
    await setImage(namespace, 2);
    await rollout.until('Settling', 'zone a');
    await rollout.untilComplete(2);
    const gap = (from: string, to: string) => rollout.leftAt.get(to) - rollout.readyAt.get(from);
    // The record hears of a Ready pod a little late.
    expect(gap('kafka-3', 'kafka-0')).toBeGreaterThan(700);
    expect(gap('kafka-0', 'kafka-1')).toBeGreaterThan(2700);
    expect(gap('kafka-1', 'kafka-2')).toBeGreaterThan(2700);
  });

  test('one StatefulSet a zone rolls as one, whichever is changed first', async () => {
    const namespace = await cluster.namespace();
    for (const zone of ZONES) await addSet(namespace, `kafka-${zone}`, { nodeSelector: { [ZONE_LABEL]: zone } });
    await namespace.untilReady(6);
    const rollout = await TestRollout.create(namespace);
    const witness = await namespace.witness();
    namespace.holdReplacements();
    await setImage(namespace, 2, 'kafka-c');
    await rollout.until('WaitingForPods', 'kafka-c-1 not ready');
    await Promise.all(['kafka-b', 'kafka-a'].map((name) => setImage(namespace, 2, name)));
    await expect.poll(() => rollout.status()).toMatchObject({ zone: 'a', progress: '1/6' });
    namespace.releaseReplacements();
    await rollout.untilComplete(2);
    expect(rollout.left).toEqual(['c-1', 'a-1', 'a-0', 'b-1', 'b-0', 'c-0'].map((pod) => `kafka-${pod}`));
    expect(witness.mostZonesDown).toBe(1);
  });

  test('pods on nodes without the label go one at a time', async () => {
    const { namespace, rollout } = await given(3, { topologyKey: 'example.com/rack', growthFactor: 0 });
    await setImage(namespace, 2);
    await rollout.untilComplete(2);
    expect(rollout.batches).toEqual([kafka(2), kafka(1), kafka(0)]);
  });

  test('a paused rollout evicts nothing, and its deadline does not run', async () => {
    const { namespace, rollout } = await given(3, { progressDeadlineSeconds: 1, paused: true });
    await setImage(namespace, 2);
    await rollout.until('Paused');
    const waited = await namespace.kubectl(['wait', '--for=condition=Complete', 'zonerollout/kafka', '--timeout=2s']);
    expect(waited.code).not.toBe(0);
    expect(await rollout.status()).toMatchObject({ phase: 'Paused', progress: '0/3' });
    expect(rollout.left).toEqual([]);
    await rollout.change({ paused: false, progressDeadlineSeconds: 600 });
    await rollout.untilComplete(2);
    expect(await namespace.events('ProgressDeadlineExceeded')).toEqual([]);
  });

  test('kubectl wait straight after a template change waits for the new rollout', async () => {
    const { namespace } = await given(3);
    for (const tag of [2, 3, 1]) {
      await namespace.kubectl(['set', 'image', 'statefulset/kafka', `main=${image(tag)}`]);
      const waited = await namespace.kubectl([
        'wait',
        '--for=condition=Complete',
        'zonerollout/kafka',
        '--timeout=60s',
      ]);
      expect(waited.code).toBe(0);
      const images = await namespace.kubectl(['get', 'pods', '-o', 'jsonpath={.items[*].spec.containers[0].image}']);
      expect(images.stdout).toBe(Array(3).fill(image(tag)).join(' '));
    }
  });

  test('Complete is withdrawn before a template change is stored, but not by a dry run', async () => {
    const { namespace, rollout } = await given(3);
    await namespace.kubectl(['set', 'image', 'statefulset/kafka', `main=${image(2)}`, '--dry-run=server']);
    expect(await rollout.status()).toMatchObject({ phase: 'Complete' });

    const withdrawn = [];
    const { metadata } = await namespace.get(ZONE_ROLLOUTS, 'kafka');
    const path = `${pathOf(ZONE_ROLLOUTS, namespace.name)}?watch=true&resourceVersion=${metadata.resourceVersion}`;
    const note = (line: string) => withdrawn.push(JSON.parse(line).object);
    cluster.client.stream(path, 60_000, cluster.sandbox.signal, note).catch(() => undefined);
    const changed = await setImage(namespace, 2);
    await rollout.untilComplete(2);
    expect(withdrawn[0].status).toMatchObject({ phase: 'Rolling', announced: [{ name: 'kafka', generation: 2 }] });
    // One etcd numbers the writes of both.
    expect(Number(withdrawn[0].metadata.resourceVersion)).toBeLessThan(Number(changed.metadata.resourceVersion));
  });

  test('a complete rollout stays so while a pod is replaced', async () => {
    const { namespace, rollout } = await given(3);
    const complete = await rollout.condition('Complete');
    await namespace.setReady('kafka-1', false);
    await namespace.setReady('kafka-1', true);
    await namespace.evictEventually('kafka-2');
    await expect.poll(() => rollout.left).toEqual(kafka(2));
    await rollout.untilComplete(1);
    expect(await rollout.condition('Complete')).toEqual(complete);
  });
});

describe.concurrent('budgets and drains', () => {
  test('a rollout and drains of another zone never have two zones down', async () => {
    const { namespace, rollout, witness } = await given(12);
    await namespace.budget();
    namespace.behave(() => ({ startMs: 400 }));
    await setImage(namespace, 2);
    await expect.poll(() => rollout.left.length).toBeGreaterThan(0);
    // The same nodes hold other tests' pods, so this asks for the evictions as a drain does, only faster.
    for (const node of ['c1', 'c2']) {
      const pods = (await namespace.pods()).filter((pod) => pod.node === node);
      await Promise.all(pods.map(({ name }) => namespace.evictEventually(name)));
    }
    await rollout.untilComplete(2);
    expect(witness.zonesDown()).toEqual([]);
    expect(witness.mostZonesDown).toBe(1);
  });

  test('a rollout waits for kubectl drain, leaves the pods that it updated, and holds it off in turn', async () => {
    const { namespace, rollout, witness } = await given(6, { paused: true });
    await namespace.patch(PODS, 'kafka-5', { metadata: { labels: { drained: 'yes' } } });
    await namespace.budget();
    namespace.holdReplacements();
    await setImage(namespace, 2);
    await rollout.until('Paused');
    const { node } = await namespace.pod('kafka-5');
    expect((await namespace.kubectl(['drain', node, '--pod-selector=drained=yes'])).code).toBe(0);
    await namespace.kubectl(['uncordon', node]);
    await rollout.change({ paused: false });
    await rollout.until('WaitingForPods', 'zone c (kafka-5');
    await release(namespace, rollout, 1);

    await rollout.until('WaitingForPods', 'zone a (kafka-3');
    expect(await namespace.reserved()).toContain('kafka-3');
    expect(await namespace.evict('kafka-2')).toMatchObject({ code: 429 });
    namespace.releaseReplacements();
    await rollout.untilComplete(2);
    expect(rollout.left).toEqual(kafka(5, 3, 0, 4, 1, 2));
    expect(witness.mostZonesDown).toBe(1);
  });

  test('a zone budget smaller than the batch sets the pace', async () => {
    const { namespace, rollout, witness } = await given(9, { growthFactor: 0 });
    await namespace.budget('kafka', { maxUnavailable: 2 });
    namespace.holdReplacements();
    await setImage(namespace, 2);
    await rollout.until('EvictionRefused', 'kafka-0 was refused');
    expect((await rollout.condition('Progressing')).message).toContain('budget kafka: zone a has 2 pods unavailable');
    namespace.releaseReplacements();
    await rollout.untilComplete(2);
    expect(witness).toMatchObject({ mostZonesDown: 1, mostPodsDownInAZone: 2 });
  });

  test("another webhook's 409 is a refusal, shown and retried", async () => {
    const { namespace, rollout } = await given(3);
    let code = 409;
    await addOtherWebhook(namespace, () => code);
    await setImage(namespace, 2);
    await rollout.until('EvictionRefused', 'the other webhook says no');
    code = undefined;
    await rollout.untilComplete(2);
    expect(rollout.left).toEqual(kafka(0, 1, 2));
  });

  test("a budget's refusal is shown as a sentence that does not change with time", async () => {
    const { namespace, rollout } = await given(3);
    await namespace.budget('kafka', { settleSeconds: 600 });
    await setImage(namespace, 2);
    await rollout.until('EvictionRefused', 'zone a has recovered and is settling, so b must wait');
    expect(rollout.left).toEqual(kafka(0));
  });

  test('a built-in budget holds, and its refusal is shown and retried', async () => {
    const { namespace, rollout, witness } = await given(6, { growthFactor: 0 });
    await namespace.create(BUILT_IN_BUDGETS, 'kafka', {
      spec: { selector: { matchLabels: { app: 'kafka' } }, maxUnavailable: 0 },
    });
    await setImage(namespace, 2);
    await rollout.until('EvictionRefused', 'disruption budget');
    expect(rollout.left).toEqual([]);
    await namespace.patch(BUILT_IN_BUDGETS, 'kafka', { spec: { maxUnavailable: 1 } });
    await rollout.untilComplete(2);
    expect(rollout.left).toEqual(kafka(3, 0, 4, 1, 5, 2));
    expect(witness.mostPodsDownInAZone).toBe(1);
  });
});

describe.concurrent('bad revisions', () => {
  test.each([
    ['a fix', ['set', 'image', 'statefulset/kafka', `main=${image(3)}`], 3, kafka(4, 1, 3, 0, 5, 2)],
    ['a rollback', ['rollout', 'undo', 'statefulset/kafka'], 1, kafka(4, 1, 3, 0)],
  ])('stop the rollout, and %s replaces the broken pods first', async (_, command, tag, order) => {
    const { namespace, rollout, witness } = await given(6);
    await namespace.budget('kafka', { unhealthyPodEvictionPolicy: 'IfHealthyBudget' });
    await namespace.create(BUILT_IN_BUDGETS, 'kafka', {
      spec: { selector: { matchLabels: { app: 'kafka' } }, maxUnavailable: 2 },
    });
    namespace.behave((pod) => ({ startMs: pod.images[0] === image('bad') && pod.node[0] === 'b' ? Infinity : 0 }));
    await setImage(namespace, 'bad');
    await rollout.until('WaitingForPods', 'zone b (kafka-1 not ready, kafka-4 not ready)');
    await rollout.change({ progressDeadlineSeconds: 1 });
    await rollout.until('ProgressDeadlineExceeded', 'zone b (kafka-1 not ready, kafka-4 not ready)');
    const warnings = () => namespace.events('ProgressDeadlineExceeded');
    await expect.poll(warnings).toContainEqual(expect.objectContaining({ message: expect.stringMatching(/-1 .*-4 /) }));
    expect(await rollout.condition('Complete')).toMatchObject({ status: 'False' });
    expect(rollout.left).toEqual(kafka(3, 0, 4, 1));

    expect((await namespace.kubectl(command)).code).toBe(0);
    await rollout.untilComplete(tag);
    expect(rollout.left.slice(4)).toEqual(order);
    expect(witness.mostZonesDown).toBe(1);
  });

  test('OrderedReady cannot wedge on broken pods in several zones', async () => {
    const { namespace, rollout } = await given(6, {}, { podManagementPolicy: 'OrderedReady' });
    await setImage(namespace, 2);
    await rollout.untilComplete(2);
    // Zone a goes first, but its pod is not created again until the lower ordinal in zone b is Ready.
    for (const name of kafka(3, 1)) await namespace.setReady(name, false);
    await setImage(namespace, 3);
    await rollout.untilComplete(3);
    expect(rollout.left.slice(6)).toEqual(kafka(3, 1, 0, 4, 5, 2));
  });

  test('an unschedulable revision is rolled back', async () => {
    const { namespace, rollout } = await given(3);
    const require = (disk) =>
      namespace.patch(STATEFUL_SETS, 'kafka', { spec: { template: { spec: { nodeSelector: disk && { disk } } } } });
    await require('none');
    await rollout.until('WaitingForPods', 'zone a (kafka-0 unscheduled)');
    await require(null);
    await expect.poll(() => rollout.left).toEqual(kafka(0, 0));
    await rollout.untilComplete(1);
  });

  test('a built-in budget that holds back a broken pod is named with its remedy', async () => {
    const { namespace, rollout } = await given(3);
    breakTags(namespace, 'bad');
    await setImage(namespace, 'bad');
    await rollout.until('WaitingForPods', 'kafka-0 not ready');
    await namespace.create(BUILT_IN_BUDGETS, 'kafka', {
      spec: { selector: { matchLabels: { app: 'kafka' } }, minAvailable: 3 },
    });
    await expect.poll(() => namespace.get(BUILT_IN_BUDGETS, 'kafka')).toMatchObject({ status: { desiredHealthy: 3 } });
    await setImage(namespace, 1);
    await rollout.until('EvictionRefused', 'unhealthyPodEvictionPolicy to AlwaysAllow');
    await namespace.patch(BUILT_IN_BUDGETS, 'kafka', { spec: { unhealthyPodEvictionPolicy: 'AlwaysAllow' } });
    await rollout.untilComplete(1);
  });
});

describe.concurrent('changes in mid-rollout', () => {
  test('scaling up and down', async () => {
    const { namespace, rollout } = await given(6);
    namespace.holdReplacements();
    await setImage(namespace, 2);
    await rollout.until('WaitingForPods', 'kafka-3 not ready');
    await namespace.patch(STATEFUL_SETS, 'kafka', { spec: { replicas: 3 } });
    await rollout.until('WaitingForPods', 'kafka-0 not ready');
    await expect.poll(async () => (await namespace.pods()).length).toBe(3);

    await addZonalVolume(cluster.sandbox, { namespace: namespace.name, name: 'kafka', zones: ZONES, replicas: 7 }, 6);
    await namespace.patch(STATEFUL_SETS, 'kafka', { spec: { replicas: 7 } });
    await rollout.until('WaitingForPods', 'kafka-6 not ready');
    expect(rollout.left.toSorted()).toEqual(kafka(0, 3, 3, 4, 5));
    namespace.releaseReplacements();
    await rollout.untilComplete(2);
    expect(rollout.left.slice(5)).toEqual(kafka(1, 2));
    expect(await rollout.status()).toMatchObject({ progress: '7/7' });
  });

  test('a pod that moves zone is awaited there, and not evicted again', async () => {
    const namespace = await cluster.namespace();
    await addSet(namespace, 'kafka', { replicas: 3, nodeSelector: { [ZONE_LABEL]: 'a' } });
    await namespace.untilReady(3);
    const rollout = await TestRollout.create(namespace, { maxUnavailable: 1 });
    namespace.holdReplacements();
    const template = podTemplate({}, { nodeSelector: { [ZONE_LABEL]: 'b' } });
    await namespace.patch(STATEFUL_SETS, 'kafka', { spec: { template } });
    await rollout.until('WaitingForPods', 'zone b (kafka-2 not ready)');
    namespace.releaseReplacements();
    await rollout.until('Complete');
    expect(rollout.batches).toEqual([kafka(2), kafka(1), kafka(0)]);
  });
});

describe.concurrent('StatefulSets that are not ours to roll', () => {
  test('each is left alone with its remedy, while the others roll', async () => {
    const namespace = await cluster.namespace();
    const { metadata: owner } = await namespace.create(CONFIG_MAPS, 'operator', {});
    const ownerReferences = [
      { apiVersion: 'v1', kind: 'ConfigMap', name: 'operator', uid: owner.uid, controller: true },
    ];
    const partitioned = { updateStrategy: { type: 'RollingUpdate', rollingUpdate: { partition: 1 } } };
    const sets = {
      ours: {},
      owned: { metadata: { ownerReferences } },
      grafana: { metadata: { labels: { app: 'kafka', 'rollout-group': 'kafka' } } },
      rolling: { spec: partitioned },
      shared: {},
    };
    for (const [name, more] of Object.entries(sets)) await addSet(namespace, name, { replicas: 1, ...more });
    await namespace.untilReady(5);
    const rival = await TestRollout.create(namespace, { selector: { matchLabels: { set: 'shared' } } }, 'rival');
    const rollout = await TestRollout.create(namespace);
    for (const name of Object.keys(sets)) await setImage(namespace, 2, name);
    await expect.poll(() => rollout.readyAt.get('ours-0') > rollout.leftAt.get('ours-0')).toBe(true);
    await rollout.until('LeftAlone');

    const { status, message } = await rollout.condition('Accepted');
    expect(status).toBe('False');
    expect(message).toMatch(/grafana has the rollout-group label.*owned has the controller owner ConfigMap operator/);
    expect(message).toMatch(/rolling .*OnDelete.*shared is also selected by ZoneRollout rival/);
    expect(await rival.condition('Accepted')).toMatchObject({ status: 'False', reason: 'SelectedTwice' });
    expect(rollout.left).toEqual(['ours-0']);

    await namespace.delete(ZONE_ROLLOUTS, 'rival');
    await namespace.patch(STATEFUL_SETS, 'owned', { metadata: { ownerReferences: null } });
    await namespace.patch(STATEFUL_SETS, 'grafana', { metadata: { labels: { 'rollout-group': null } } });
    await namespace.patch(STATEFUL_SETS, 'rolling', {
      spec: { updateStrategy: { type: 'OnDelete', rollingUpdate: null } },
    });
    await rollout.untilComplete(2);
  });

  test('a selector that finds nothing is not Complete', async () => {
    const rollout = await TestRollout.create(await cluster.namespace());
    expect(await rollout.condition('Complete')).toMatchObject({ status: 'False', reason: 'NoStatefulSets' });
  });

  test.each([
    [{ maxUnavailable: 0 }, 'from 1 up'],
    [{ maxUnavailable: '0%' }, 'from 1%'],
    [{ growthFactor: 0.5 }, 'must be 0, or at least 1'],
    [{ settleSeconds: -1 }, 'settleSeconds'],
    [{ progressDeadlineSeconds: 0 }, 'progressDeadlineSeconds'],
  ])('%j is refused', async (spec, message) => {
    await expect(TestRollout.create(await cluster.namespace(), spec)).rejects.toThrow(message);
  });
});
