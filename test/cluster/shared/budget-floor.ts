import { expect, test } from 'vitest';
import { BUILT_IN_BUDGETS, pathOf, PODS, ZONE_BUDGETS } from '../../../src/kube/resources.js';
import { ACCEPTED, refused } from '../../support/answers.js';
import { cluster } from './cluster.js';

const LOPSIDED = { zones: ['a', 'a', 'a', 'b', 'c'] };

test('evictions at once through both replicas stop at the floor, and the rest follow', async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet('kafka', 5, LOPSIDED);
  await ns.budget('kafka', { minAvailable: 'Majority' });
  expect(await ns.condition('SurvivesZoneLoss')).toMatchObject({
    status: 'False',
    message: expect.stringContaining('Zone a has 3 of the 5 pods. Losing it would leave 2, and minAvailable is 3'),
  });
  ns.holdReplacements();
  const answers = await Promise.all([0, 1, 2].map((ordinal) => ns.evict(`kafka-${ordinal}`)));
  const last = answers.findIndex(({ code }) => code !== 201);
  expect(answers.toSpliced(last, 1)).toEqual([ACCEPTED, ACCEPTED]);
  expect(answers[last]).toEqual(refused(/minAvailable is 3 \(Majority\), with 3 pods available/));
  ns.releaseReplacements();
  await ns.evictEventually(`kafka-${last}`);
});

test('with no floor, taking the majority or the last pod passes with a warning and an Event', async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet('kafka', 3, { zones: ['a'] });
  await ns.budget('kafka', { maxDisruptedZones: 2 });
  expect(await ns.condition('SurvivesZoneLoss')).toMatchObject({ reason: 'ZoneLossBreaksMajority' });
  ns.holdReplacements();
  const warnings = [];
  for (const name of ['kafka-0', 'kafka-1', 'kafka-2']) {
    const body = JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } });
    const { code, stderr } = await ns.kubectl(
      ['create', '--raw', pathOf(PODS, ns.name, name, 'eviction'), '-f-'],
      body,
    );
    warnings.push([code, /takes (its [\w ]+)/.exec(stderr)?.[1]]);
  }
  expect(warnings).toEqual([
    [0, undefined],
    [0, 'its majority'],
    [0, 'its last Ready pod'],
  ]);
  for (const reason of ['MajorityLost', 'LastPodEvicted']) await expect.poll(() => ns.events(reason)).toHaveLength(1);
});

test('nobody is advised to relax a built-in budget that keeps a majority, or guards a primary', async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet('kafka', 5, LOPSIDED);
  await ns.create(BUILT_IN_BUDGETS, 'theirs', {
    spec: { maxUnavailable: 1, selector: { matchLabels: { app: 'kafka' } } },
  });
  await ns.budget('kafka', { minAvailable: 0 });
  const advice = () => expect.poll(async () => (await ns.condition('Uncapped')).message);
  await advice().toContain('is what keeps a majority, so keep it');
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { minAvailable: 'Majority' } });
  await advice().toContain('so keep it until this budget has copies');
  await ns.patch(ZONE_BUDGETS, 'kafka', {
    spec: { copies: [{ name: 'x', httpGet: { port: 'none' }, field: 'x', minAvailable: 1 }] },
  });
  await advice().toContain('so relax or delete it');

  const primary = { matchLabels: { 'statefulset.kubernetes.io/pod-name': 'kafka-3' } };
  await ns.patch(BUILT_IN_BUDGETS, 'theirs', { spec: { maxUnavailable: null, minAvailable: 1, selector: primary } });
  await advice().toContain('such as a primary, so keep it');
  const { stdout } = await cluster.zonewarden(['explain', 'pod/kafka-3', '-n', ns.name]);
  expect(stdout).toContain('Wait until PodDisruptionBudget theirs has room.');
});
