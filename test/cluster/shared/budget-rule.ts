import { expect, test } from 'vitest';
import { NODES, pathOf, PODS, ZONE_BUDGETS } from '../../../src/kube/resources.js';
import { ZONE_LABEL } from '../../../src/topology/zone.js';
import { ACCEPTED, refused } from '../../support/answers.js';
import { cluster } from './cluster.js';

/** kafka-0 and kafka-3 are in zone a, kafka-1 and kafka-4 in b, and so on. Replacements stay unready. */
async function kafka(spec = {}, replicas = 6) {
  const ns = await cluster.namespace();
  await ns.statefulSet('kafka', replicas);
  await ns.budget('kafka', spec);
  ns.holdReplacements();
  return ns;
}

async function makeUnready(ns, ...names: string[]) {
  const { healthyPods } = await ns.status();
  for (const name of names) await ns.setReady(name, false);
  await expect.poll(() => ns.status()).toMatchObject({ healthyPods: healthyPods - names.length });
  await ns.untilSeen();
}

test('kubectl drain of every node at once empties a whole zone at a time', async () => {
  const ns = await kafka({}, 12);
  ns.behave(() => ({ startMs: 1500 }));
  const witness = await ns.witness();
  const nodes = ['a1', 'a2', 'b1', 'b2', 'c1', 'c2'];
  const before = (await ns.pods()).map(({ uid }) => uid);

  await cluster.sandbox.kubectl(['cordon', ...nodes]);
  const drains = nodes.map(async (node) => {
    const result = await ns.kubectl(['drain', node, '--timeout=150s']);
    // A zone's nodes come back together, so that no replacement starts before the zone is empty.
    await expect
      .poll(async () => (await ns.pods()).some((pod) => pod.node?.[0] === node[0] && before.includes(pod.uid)))
      .toBe(false);
    await cluster.sandbox.kubectl(['uncordon', node]);
    return result;
  });
  const results = await Promise.all(drains);
  await ns.untilReady(12);

  expect(results.map(({ code }) => code)).toEqual([0, 0, 0, 0, 0, 0]);
  expect(results.map(({ stderr }) => stderr).join()).toMatch(/budget kafka: zone . is disrupted/);
  expect(witness).toMatchObject({ mostZonesDown: 1, mostPodsDownInAZone: 4 });
  expect(witness.order.toSorted()).toEqual(['a', 'b', 'c']);
});

test('a refusal names the budget, the zones and the pods awaited, and recovery lifts it', async () => {
  const ns = await kafka();
  expect(await ns.evict('kafka-0')).toEqual(ACCEPTED);
  await expect
    .poll(() => ns.evict('kafka-1'))
    .toEqual(refused(/budget kafka: zone a is disrupted \(kafka-0 not ready for \d+s\), so b must wait$/));
  expect(await ns.evict('kafka-3')).toEqual(ACCEPTED);

  ns.releaseReplacements();
  await ns.evictEventually('kafka-1');
});

test.each([
  [2, 2],
  ['50%', 2],
  ['34%', 2],
  ['33%', 1],
  [0, 0],
  ['0%', 0],
])('maxUnavailable %s lets %i of a zone of three go', async (maxUnavailable, allowed) => {
  const ns = await kafka({ maxUnavailable }, 9);
  const answers = await Promise.all(['kafka-0', 'kafka-3', 'kafka-6'].map((name) => ns.evict(name)));

  expect(answers.filter(({ code }) => code === 201)).toHaveLength(allowed);
  const why =
    allowed === 0 ? /maxUnavailable is 0, so no pod may leave zone a/ : /zone a has \d pods? unavailable and allows/;
  expect(answers.filter(({ code }) => code !== 201)).toEqual(Array(3 - allowed).fill(refused(why)));
});

test('maxDisruptedZones 2 opens two zones and not a third', async () => {
  const ns = await kafka({ maxDisruptedZones: 2 });
  expect([await ns.evict('kafka-0'), await ns.evict('kafka-1')]).toEqual([ACCEPTED, ACCEPTED]);
  expect(await ns.evict('kafka-2')).toEqual(refused(/zone a is disrupted .*zone b is disrupted .*so c must wait/));
});

test('with two zones already down, no Ready pod may go, but unready ones may', async () => {
  const ns = await kafka();
  await makeUnready(ns, 'kafka-0', 'kafka-1');

  expect(await ns.evict('kafka-3')).toEqual(refused(/zone b is disrupted \(kafka-1 not ready/));
  expect(await ns.evict('kafka-0')).toEqual(ACCEPTED);
});

test('IfHealthyBudget holds back unready pods only while the budget is not met', async () => {
  const ns = await kafka({ unhealthyPodEvictionPolicy: 'IfHealthyBudget' });
  await makeUnready(ns, 'kafka-0', 'kafka-1');
  expect(await ns.evict('kafka-0')).toEqual(refused(/zone b is disrupted/));

  await ns.setReady('kafka-1', true);
  await ns.evictEventually('kafka-0');
});

test('a plain delete is let through, and counts while the pod terminates', async () => {
  const ns = await kafka();
  ns.behave(() => ({ stopMs: Infinity }));
  await ns.delete(PODS, 'kafka-0');
  await expect.poll(() => ns.dryRun('kafka-1')).toEqual(refused(/zone a is disrupted \(kafka-0 terminating/));
});

test('Warn never refuses, and reports what Enforce would have', async () => {
  const ns = await kafka({ enforcement: 'Warn' });
  expect(await ns.evict('kafka-0')).toEqual(ACCEPTED);
  const body = JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: 'kafka-1' } });
  const result = await ns.kubectl(['create', '--raw', pathOf(PODS, ns.name, 'kafka-1', 'eviction'), '-f', '-'], body);

  expect(result).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('would be refused by budget kafka: zone a'),
  });
  await expect.poll(() => ns.events('EvictionWouldBeRefused')).toHaveLength(1);
  expect(await cluster.metric(/decisions_total.*verdict="warned",reason="OtherZoneDisrupted"/)).toBe(1);
});

test('overlapping budgets must all agree, and one refusal holds nothing in the other', async () => {
  const ns = await kafka();
  ns.releaseReplacements();
  await ns.statefulSet('zookeeper', 3);
  ns.holdReplacements();
  await ns.budget('all', { selector: { matchExpressions: [{ key: 'app', operator: 'Exists' }] }, maxUnavailable: 2 });

  expect(await ns.evict('zookeeper-0')).toEqual(ACCEPTED);
  expect(await ns.evict('kafka-1')).toEqual(refused(/request: budget all: zone a is disrupted \(zookeeper-0[^;]*$/));
  expect(await ns.evict('kafka-0')).toEqual(ACCEPTED);
  expect(await ns.evict('kafka-3')).toEqual(refused(/budget all: zone a has 2 pods unavailable/));
  expect(await ns.reserved()).toEqual(['kafka-0', 'zookeeper-0']);
});

test('a change to a budget, and its deletion, take effect', async () => {
  const ns = await kafka({ maxUnavailable: 0 });
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { maxUnavailable: 1 } });
  await ns.evictEventually('kafka-0');
  expect(await ns.evict('kafka-1')).toMatchObject({ code: 429 });

  await ns.delete(ZONE_BUDGETS, 'kafka');
  await ns.evictEventually('kafka-1');
});

test('a rack label works as the topology key', async () => {
  for (const rack of ['r1', 'r2']) await cluster.sandbox.addNode(`rack-${rack}`, { [ZONE_LABEL]: 'racked', rack });
  const ns = await cluster.namespace();
  await ns.statefulSet('kafka', 4, { topologyKey: 'rack', zones: ['r1', 'r2'] });
  await ns.budget('kafka', { topologyKey: 'rack', minAvailable: 0 });
  ns.holdReplacements();

  expect([await ns.evict('kafka-0'), await ns.evict('kafka-2')]).toEqual([ACCEPTED, ACCEPTED]);
  expect(await ns.evict('kafka-1')).toEqual(refused(/zone r1 is disrupted .* so r2 must wait/));
});

test('the nodes that lack the label may be in any zone, so their pods go one at a time', async () => {
  for (const cell of ['x', 'y']) await cluster.sandbox.addNode(`plain-${cell}`, { cell });
  await cluster.sandbox.addNode('cell-z', { cell: 'z', [ZONE_LABEL]: 'z' });
  const ns = await cluster.namespace();
  await ns.statefulSet('kafka', 3, { topologyKey: 'cell', zones: ['x', 'y', 'z'] });
  await ns.budget();
  ns.holdReplacements();

  expect([await ns.evict('kafka-0'), await ns.evict('kafka-1')]).toEqual([ACCEPTED, refused(/may be in any zone/)]);
  expect(await ns.evict('kafka-2')).toEqual(refused(/zone \(unlabelled\) is disrupted/));
});

test('a lost node blocks the other zones, before and after its pods are removed', async () => {
  await cluster.sandbox.addNode('doomed', { [ZONE_LABEL]: 'd' });
  const ns = await cluster.namespace();
  await ns.statefulSet('kafka', 2, { zones: ['d', 'b'] });
  await ns.budget();

  await cluster.client.delete(pathOf(NODES, '', 'doomed'));
  await expect.poll(() => ns.dryRun('kafka-1')).toEqual(refused(/zone d is disrupted \(kafka-0 on a lost node\)/));
  await ns.delete(PODS, 'kafka-0', { gracePeriodSeconds: 0 });
  await expect.poll(() => ns.dryRun('kafka-1')).toEqual(refused(/zone d is disrupted \(kafka-0 unscheduled/));
});
