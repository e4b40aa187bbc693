import { describe, expect, test } from 'vitest';
import { labelsOfMember } from '../../../src/topology/workload.js';
import { node, ownerRef, pod, workload } from './support/objects.js';
import { Scene } from './support/scene.js';

function resize(scene: Scene, wanted: number, more = {}) {
  scene.topology.statefulSets.put(workload('app', wanted, { generation: 2, ...more }));
  return scene;
}

describe('a StatefulSet', () => {
  test.each<[string, (scene: Scene) => unknown, object]>([
    ['all well', () => {}, {}],
    ['an unready pod', (s) => s.change('app-1', { ready: false }), { b: 1 }],
    ['a missing pod', (s) => s.remove('app-2'), { c: 1 }],
    ['a missing pod after a restart', (s) => s.remove('app-2').restart().restart(), { c: 1 }],
    ['the same with no roster', (s) => s.remove('app-2').forget(), { '(unknown: app-2)': 1 }],
    [
      'pods lost while no process ran',
      (s) => s.restart(() => s.remove('app-2').remove('app-5').start('app-5', undefined)),
      { c: 2 },
    ],
    ['an evicted pod after a restart', (s) => s.evict('app-2').forget(), { c: 1 }],
    ['an unscheduled replacement', (s) => s.remove('app-0').start('app-0', undefined), { a: 1 }],
    [
      'the same, evicted in its turn',
      (s) => s.evict('app-0').start('app-0', undefined).evict('app-0').forget(),
      { a: 1 },
    ],
    ['a replacement starting in another zone', (s) => s.evict('app-0').start('app-0', 'b'), { a: 1, b: 1 }],
    ['a replacement Ready in another zone', (s) => s.evict('app-0').add('app-0', 'b'), {}],
    ['a pod that leaves in a scale-down', (s) => resize(s, 5).change('app-5', { terminatingSince: 1 }), {}],
    ['an evicted pod, until a scale-down is confirmed', (s) => resize(s.evict('app-5'), 5), { c: 1 }],
    ['a surplus pod that is evicted', (s) => resize(s, 5).approve('app-5'), {}],
    ['ordinals that start later', (s) => resize(s, 5, { firstOrdinal: 1 }).remove('app-0'), {}],
    [
      'an evicted pod whose node rejoins in another zone',
      (s) => s.evict('app-0').topology.nodes.put({ ...node('b'), name: 'a' }),
      { a: 1 },
    ],
    ['a node that is down', (s) => s.topology.nodes.put({ ...node('b'), isDown: true }), { b: 2 }],
  ])('%s', (_name, arrange, losses) => {
    const scene = Scene.statefulSet();
    arrange(scene);
    expect(scene.losses()).toEqual(losses);
  });

  test('a label that the replacement lacks does not release its reservation', () => {
    const scene = Scene.statefulSet({ selector: { matchLabels: { role: 'primary' } } });
    scene
      .change('app-0', { labels: { role: 'primary' } })
      .evict('app-0')
      .start('app-0', 'a');
    expect(scene.losses()).toEqual({ a: 1 });
  });

  test('a pod that a scale-down will take may go while another zone is down', () => {
    expect(resize(Scene.statefulSet(), 5).evict('app-0').approve('app-5')).toBeUndefined();
  });

  test('but not while Kubernetes is holding the scale-down, and then it is charged until it has gone', () => {
    const scene = resize(Scene.statefulSet({ maxUnavailable: 2 }), 3, { isOrdered: true }).change('app-0', {
      ready: false,
    });
    expect(scene.approve('app-5')).toContain('zone a is disrupted');
    expect(scene.approve('app-3')).toBeUndefined();
    expect(scene.terminate('app-3').ready('app-0').approve('app-1')).toContain('zone a is disrupted');
  });

  test('with every wanted pod Ready, an ordered scale-down is not held', () => {
    expect(resize(Scene.statefulSet({ maxUnavailable: 0 }), 3, { isOrdered: true }).approve('app-5')).toBeUndefined();
  });

  test('an approval outlives an owner that orphans its pods, and passes to the one made in its place', () => {
    const scene = Scene.statefulSet();
    scene.change('app-0', { labels: labelsOfMember(workload('app', 6), 'app-0') }).evict('app-0');
    for (let index = 1; index < 6; index++) scene.change(`app-${index}`, { owner: undefined });
    scene.topology.statefulSets.remove(workload('app', 6));
    expect(scene.snapshot().entries).toMatchObject([{ phase: 'doubtful' }]);
    expect(scene.losses()).toEqual({ a: 1 });
    scene.topology.statefulSets.put(workload('app', 6, { uid: 'successor' }));
    expect(scene.snapshot().entries).toMatchObject([{ phase: 'open' }]);
    expect(scene.losses()).toEqual({ a: 1 });
  });

  test('an approval ends with an owner that takes its pods along', () => {
    const scene = Scene.statefulSet().evict('app-0');
    scene.topology.statefulSets.remove(workload('app', 6));
    for (let index = 1; index < 6; index++) scene.terminate(`app-${index}`);
    expect(scene.snapshot().entries[0].phase).toBe('unconfirmed');
  });

  test('pods on nodes that lack the label go one at a time', () => {
    const scene = Scene.statefulSet({ topologyKey: 'mistyped' }).evict('app-0');
    expect(scene.approve('app-3')).toContain('nodes that lack the label mistyped may be in any zone');
    expect(scene.add('app-0', 'a').approve('app-1')).toBeUndefined();
  });

  test('two billion wanted pods are refused quickly', () => {
    expect(resize(Scene.statefulSet(), 2_000_000_000).approve('app-0')).toMatch(
      /\(unknown: app-6\) is disrupted.* and \d+ more/,
    );
  });

  test('a pod that the view has not seen does not raise a percentage limit', () => {
    const scene = Scene.statefulSet({ maxUnavailable: '50%' });
    expect(scene.approve('app-9', pod('app-9', 'a', { resourceVersion: '99' }))).toBeUndefined();
    expect(scene.approve('app-0')).toContain('zone a has 1 pod unavailable and allows 1');
  });
});

test('an owner that the view lacks never reads as healthy', () => {
  expect(new Scene(ownerRef('ReplicaSet', 'unseen')).approve('app-0')).toContain(
    'cannot tell how many pods ReplicaSet unseen wants',
  );
});

test("an approved Job's pod that completes instead holds its zone no longer", () => {
  const scene = new Scene(ownerRef('Job', 'job', 'batch/v1'));
  scene.approve('app-0');
  expect(scene.change('app-0', { phase: 'Succeeded', ready: false }).unsettled()).toEqual([]);
});

test('with a partitionKey, each value has its own zone, and a loss of unknown labels counts in all', () => {
  const scene = Scene.statefulSet({ partitionKey: 'shard' });
  for (let index = 0; index < 6; index++)
    scene.change(`app-${index}`, { labels: { app: 'app', shard: `${Math.floor(index / 3)}` } });

  expect(scene.evict('app-0').approve('app-1')).toContain('budget budget (shard=0): zone a is disrupted');
  expect(scene.approve('app-4')).toBeUndefined();
  expect(resize(scene, 1000).approve('app-4')).toContain('944 more of app missing');
});

test('a full ledger refuses new approvals, and still takes a retry', () => {
  const scene = Scene.statefulSet();
  const labels = { app: 'app', padding: 'x'.repeat(600_000) };
  scene.change('app-0', { labels }).change('app-3', { labels });

  expect(scene.approve('app-0')).toBeUndefined();
  expect(scene.approve('app-3')).toContain('ledger is at its limit of 1 MiB');
  expect(scene.approve('app-0')).toBeUndefined();
});
