// States that real clusters are in, and tidy examples are not.
import { expect, onTestFinished, test } from 'vitest';
import { CheckResults } from '../../../src/budget/state/check-results.js';
import { BudgetState } from '../../../src/budget/state/state.js';
import { judge } from '../../../src/budget/index.js';
import { budget, NAMESPACE, ownerRef, workload } from './support/objects.js';
import { Scene } from './support/scene.js';

test("an owner's helper pods stand in for no member", () => {
  const scene = Scene.custom(6).add('exporter', 'c', { labels: { app: 'exporter' } });
  expect(scene.evict('app-0').start('new', 'a').losses()).toEqual({ a: 1 });
  expect(scene.restart().losses()).toEqual({ a: 1 });
  expect(scene.ready('new').losses()).toEqual({});
  expect(scene.remove('app-1').losses()).toEqual({ b: 1 });
});

test('a budget over some of its members sees no loss in a scale-down', () => {
  const scene = Scene.custom(7).add('primary', 'c', { labels: { app: 'primary' } });
  scene.scale = { ...scene.scale, wanted: 6 };
  scene.snapshot();
  expect(scene.remove('app-0').losses()).toEqual({});
});

test('evicting an unready replacement does not make the loss tolerable', () => {
  const scene = Scene.statefulSet({ toleratedUnavailable: 1 }).evict('app-0').start('app-0', 'a').evict('app-0');
  expect(scene.approve('app-1')).toContain('zone a is disrupted');
});

test('a pod that is relabelled out of its ReplicaSet is a loss until it is replaced', () => {
  const scene = Scene.deployment();
  scene.topology.replicaSets.put(
    workload('old', 6, { owner: ownerRef('Deployment', 'app'), templateLabels: { app: 'app' } }),
  );
  scene.change('app-0', { labels: { app: 'debug' } }).change('app-0', { owner: undefined });
  expect(scene.start('new', 'a').losses()).toEqual({ a: 1 });
  expect(scene.ready('new').losses()).toEqual({});
});

test('surplus pods count while their scale-down is held', () => {
  const scene = Scene.statefulSet({ maxUnavailable: 3, minAvailable: 3 }).change('app-0', { ready: false });
  scene.topology.statefulSets.put(workload('app', 3, { isOrdered: true }));
  expect(scene.change('app-4', { ready: false }).losses()).toEqual({ a: 1, b: 1 });
  expect(scene.ready('app-4').approve('app-3')).toBeUndefined();
});

test("the floor stops a drain, but not an operator's scale-down", () => {
  const scene = Scene.custom(5, { minAvailable: '100%', guardDeletes: [{ kind: 'User', name: 'operator' }] });
  expect(scene.approve('app-0')).toContain('minAvailable is 6');
  expect(scene.approve('app-0', undefined, { username: 'operator' })).toBeUndefined();
  expect(scene.approve('app-3', undefined, { username: 'operator' })).toContain('minAvailable');
});

test('a zone that is settling stays held when a partitionKey is added', () => {
  const scene = Scene.statefulSet({ settleSeconds: 300 }).evict('app-0').add('app-0', 'a');
  scene.budgets.put(budget({ settleSeconds: 300, partitionKey: 'shard' }));
  expect(scene.approve('app-1')).toContain('is settling');
});

test("with checks that pass, one partition's loss shuts no other", () => {
  const check = { name: 'up', httpGet: { port: 80 } };
  const { topology } = Scene.statefulSet().change('app-0', { ready: false, labels: { app: 'app', shard: '0' } });
  onTestFinished(() => topology.close());
  let now = 0;
  const clock = { now: () => now, wallTime: () => now };
  const checks = new CheckResults(clock);
  const state = new BudgetState({ topology, api: {}, clock, checks, watches: { isStale: () => false } });
  const checked = budget({ partitionKey: 'shard', checks: [check] });
  state.budgets.put(checked);
  const isOtherOpen = () => judge(state, topology.pods.get(NAMESPACE, 'app-1'), { as: 'evict' }).room > 0;
  expect(isOtherOpen()).toBe(false);
  now++;
  checks.begin(checked, check)(undefined);
  expect(isOtherOpen()).toBe(true);
});
