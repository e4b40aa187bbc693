import { beforeAll, describe, expect, test } from 'vitest';
import { BUILT_IN_BUDGETS, ZONE_BUDGETS } from '../../../src/kube/resources.js';
import { TestNamespace } from '../../support/cluster.js';
import { cluster } from './cluster.js';

async function problemsOf(ns, name = 'kafka') {
  const failing = (await ns.status(name))?.conditions.filter(({ status }) => status === 'False');
  return failing && Object.fromEntries(failing.map(({ type, message }) => [type, message]));
}

describe('the CRD', () => {
  let ns: TestNamespace;
  beforeAll(async () => void (ns = await cluster.namespace()));
  const check = (fields: object) => ({ checks: [{ name: 'up', httpGet: { port: 80 }, ...fields }] });
  const expression = (requirement: object) => ({ selector: { matchExpressions: [requirement] } });

  test.each([
    [{ maxUnavailable: undefined }, 'spec.maxUnavailable: Required'],
    [{ selector: undefined }, 'spec.selector: Required'],
    ...[-1, '101%', '-5%', '50', 'half', '1.5%', '50 %', ''].map((value) => [
      { maxUnavailable: value },
      'a percentage from 0% to 100%',
    ]),
    [{ maxUnavailable: 1.5 }, 'spec.maxUnavailable'],
    [{ maxDisruptedZones: 0 }, 'spec.maxDisruptedZones'],
    ...[-1, '101%', 'majority', '3'].map((minAvailable) => [{ minAvailable }, 'or Majority']),
    [check({ httpGet: undefined }), 'exactly one of'],
    [check({ prometheus: { server: 'main', query: 'up' } }), 'exactly one of'],
    [check({ httpGet: { port: 0 } }), 'from 1 to 65535'],
    [check({ httpGet: { port: 80, path: '@elsewhere/' } }), 'httpGet.path'],
    [check({ expect: { metric: 'lag' } }), 'needs either in, or min or max'],
    [check({ expect: { metric: 'lag', field: 'lag', max: 0 } }), 'needs either field or metric'],
    [check({ expect: { metric: 'lag', in: ['0'] } }), 'in goes with field'],
    [check({ expect: { metric: 'lag', min: 1, max: 0.5 } }), 'min must not be above max'],
    [check({ httpGet: undefined, object: { apiVersion: 'v1', kind: 'Pod', name: 'a' } }), 'needs expect.field'],
    [{ checks: [check({}).checks, check({}).checks].flat() }, 'Duplicate value'],
    [{ checks: Array.from('abcdefghi').flatMap((name) => check({ name }).checks) }, 'at most 8'],
    [{ expectedPods: -1 }, 'spec.expectedPods'],
    [{ topologyKey: '' }, 'spec.topologyKey'],
    [{ topologyKey: 'not a label' }, 'spec.topologyKey'],
    [{ enforcement: 'warn' }, 'supported values: "Enforce", "Warn"'],
    [{ unhealthyPodEvictionPolicy: 'Never' }, 'spec.unhealthyPodEvictionPolicy'],
    [{ selector: { matchLabels: { 'a b': 'c' } } }, 'valid label key'],
    [{ selector: { matchLabels: { app: 'a b' } } }, 'spec.selector.matchLabels.app'],
    [expression({ key: 'app', operator: 'In' }), 'In and NotIn need values'],
    [expression({ key: 'app', operator: 'Exists', values: ['x'] }), 'take none'],
    [expression({ key: 'app', operator: 'Gt', values: ['1'] }), 'operator'],
  ])('refuses %j', async (spec, message) => {
    await expect(
      ns.create(ZONE_BUDGETS, 'bad', { spec: { selector: {}, maxUnavailable: 1, ...spec } }),
    ).rejects.toThrow(message);
  });

  test('fills in the defaults', async () => {
    expect((await ns.create(ZONE_BUDGETS, 'good', { spec: { selector: {}, maxUnavailable: 1 } })).spec).toMatchObject({
      topologyKey: 'topology.kubernetes.io/zone',
      maxDisruptedZones: 1,
      unhealthyPodEvictionPolicy: 'AlwaysAllow',
      enforcement: 'Enforce',
    });
  });

  test('explains its fields', async () => {
    await expect
      .poll(async () => (await ns.kubectl(['explain', 'zdb.spec.maxUnavailable'])).stdout)
      .toContain('How many pods of one zone');
  });
});

test("the status and kubectl get show each zone's counts", async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet('kafka', 9);
  await ns.budget('kafka', { maxUnavailable: 2 });
  await expect
    .poll(async () => (await ns.status()).zones)
    .toEqual(['a', 'b', 'c'].map((name) => ({ name, expected: 3, healthy: 3, allowed: 2 })));
  expect(await problemsOf(ns)).toEqual({});

  await ns.setReady('kafka-1', false);
  await expect
    .poll(async () => (await ns.status()).zones)
    .toEqual([
      { name: 'a', expected: 3, healthy: 3, allowed: 0 },
      { name: 'b', expected: 3, healthy: 2, allowed: 1, unavailable: ['kafka-1'] },
      { name: 'c', expected: 3, healthy: 3, allowed: 0 },
    ]);
  expect((await ns.kubectl(['get', 'zdb'])).stdout).toMatch(/DISRUPTED ZONES.*\nkafka +2 +9 +8 +b +none/);
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { maxUnavailable: 1 } });
  await expect.poll(() => ns.status()).toMatchObject({ observedGeneration: 2 });
});

test('conditions expose a budget that is not doing its job', async () => {
  const ns = await cluster.namespace({});
  await ns.budget('kafka', { topologyKey: 'rack', enforcement: 'Warn' });
  expect(await problemsOf(ns)).toEqual({
    PodsSelected: expect.stringContaining('selects no pods'),
    Enforced: expect.stringContaining('never refused'),
    FailsClosed: expect.stringContaining('only warns'),
  });

  await ns.statefulSet();
  await ns.create(BUILT_IN_BUDGETS, 'strimzi', {
    spec: { maxUnavailable: 1, selector: { matchLabels: { app: 'kafka' } } },
  });
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { enforcement: 'Enforce' } });
  await expect
    .poll(() => problemsOf(ns))
    .toEqual({
      NodesLabelled: expect.stringMatching(/lack the label rack .*a\d/),
      SurvivesZoneLoss: expect.stringContaining('(unlabelled) has 6 of the 6'),
    });

  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { topologyKey: null } });
  await expect.poll(() => problemsOf(ns)).toEqual({ Uncapped: expect.stringContaining('strimzi allows 1 pod') });
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { maxUnavailable: 1 } });
  await expect.poll(() => problemsOf(ns)).toEqual({});
});

test("a budget in Zonewarden's own namespace says that it is not enforced", async () => {
  const ns = new TestNamespace(cluster, 'zonewarden-system');
  await ns.budget();
  expect(await problemsOf(ns)).toMatchObject({ Enforced: expect.stringContaining('not sent to Zonewarden') });
});

test('many refusals through both replicas become one Event', async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet();
  await ns.budget('kafka', { maxUnavailable: 0 });
  await Promise.all(Array.from({ length: 20 }, (_unused, index) => ns.evict(`kafka-${3 * (index % 2)}`)));

  const event = { type: 'Warning', involvedObject: { kind: 'ZoneDisruptionBudget', name: 'kafka' } };
  await expect.poll(() => ns.events('EvictionRefused')).toMatchObject([event]);
  expect((await ns.kubectl(['describe', 'zdb', 'kafka'])).stdout).toMatch(/EvictionRefused.*no pod may leave zone a/);
});
