import { describe, expect, test } from 'vitest';
import { node, ownerRef, pod, workload } from './support/objects.js';
import { Scene } from './support/scene.js';

const ofNewSet = { owner: ownerRef('ReplicaSet', 'new') };

function resize(scene: Scene, wanted: number, more = {}) {
  scene.topology.statefulSets.put(workload('app', wanted, { generation: 2, ...more }));
  return scene;
}

describe('a StatefulSet', () => {
  test.each<[string, (scene: Scene) => unknown, object]>([
    ['all well', () => {}, {}],
    ['an unready pod', (s) => s.change('app-1', { ready: false }), { b: 1 }],
    ['a missing pod', (s) => s.remove('app-2'), { c: 1 }],
    ['a missing pod after a restart', (s) => s.remove('app-2').forgetDepartures(), { '(unknown: app-2)': 1 }],
    ['an evicted pod after a restart', (s) => s.evict('app-2').forgetDepartures(), { c: 1 }],
    ['an unscheduled replacement', (s) => s.remove('app-0').start('app-0', undefined), { a: 1 }],
    [
      'the same, evicted in its turn',
      (s) => s.evict('app-0').start('app-0', undefined).evict('app-0').forgetDepartures(),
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

describe('a Deployment', () => {
  const surging = (scene: Scene) => scene.replicaSet('new', 1).start('surge', 'b', ofNewSet);

  test.each<[string, (scene: Scene) => unknown, object]>([
    ['a replacement starting elsewhere', (s) => s.evict('app-0').start('next', 'b'), { a: 1 }],
    ['the same after a restart', (s) => s.evict('app-0').start('next', 'b').forgetDepartures(), { a: 1 }],
    ['the same after a plain delete', (s) => s.remove('app-0').start('next', 'b'), { a: 1 }],
    [
      'a replacement that was Ready and fell',
      (s) => s.evict('app-0').add('next', 'b').change('next', { ready: false }),
      { b: 1 },
    ],
    [
      'one of two replacements Ready',
      (s) => s.evict('app-0').evict('app-3').add('one', 'b').start('two', 'c'),
      { a: 1 },
    ],
    [
      'a Ready replacement while the old pod terminates',
      (s) => s.change('app-0', { terminatingSince: 1 }).add('next', 'b'),
      {},
    ],
    [
      'a pod that failed and was replaced',
      (s) => s.change('app-0', { phase: 'Failed', ready: false }).add('next', 'a'),
      {},
    ],
    [
      'a starting pod that replaces no known pod',
      (s) => s.remove('app-0').forgetDepartures().start('next', 'b'),
      { b: 1 },
    ],
    [
      'a missing pod that nothing explains',
      (s) => s.remove('app-0').forgetDepartures(),
      { '(unknown: pod 1 of app)': 1 },
    ],
    ['a surge pod', surging, {}],
    [
      'a scale-up beside an eviction',
      (s) => s.evict('app-0').start('next', 'a').resize(7).start('more', 'b'),
      { a: 2, b: 1 },
    ],
    [
      'a loss from before a restart, beside two evictions of which one is made good',
      (s) =>
        s
          .evict('app-0')
          .evict('app-3')
          .add('one', 'a')
          .start('two', 'a')
          .remove('app-1')
          .start('three', 'b')
          .forgetDepartures(),
      { a: 3, b: 1 },
    ],
    [
      'a pod that failed long ago, beside a stuck one',
      (s) =>
        s.remove('app-1').forgetDepartures().add('old', 'a', { phase: 'Failed', ready: false }).start('stuck', 'b'),
      { b: 1 },
    ],
    ['an eviction beside a stuck surge pod', (s) => surging(s).evict('app-0'), { a: 1 }],
    ['the same once it is replaced', (s) => surging(s).evict('app-0').add('next', 'a'), {}],
    ['an eviction beside a Ready spare', (s) => surging(s).ready('surge').evict('app-0').start('next', 'a'), { a: 1 }],
    [
      'an unready pod beside a Ready spare',
      (s) => surging(s).ready('surge').change('app-0', { ready: false }),
      { a: 1 },
    ],
    ['an old pod leaving in a rollout', (s) => surging(s).ready('surge').replicaSet('old', 5).remove('app-0'), {}],
    ['an evicted surge pod', (s) => surging(s).evict('surge').start('again', 'c', ofNewSet), {}],
  ])('%s', (_name, arrange, losses) => {
    const scene = Scene.deployment();
    arrange(scene);
    expect(scene.losses()).toEqual(losses);
  });

  test('a pod that was stuck before an eviction does not keep its reservation open', () => {
    const scene = Scene.deployment({ maxDisruptedZones: 2 }).remove('app-0').start('stuck', 'a').evict('app-1');
    expect(scene.unsettled()).toEqual(['app-1']);
    expect(scene.add('next', 'b').unsettled()).toEqual([]);
    expect(scene.losses()).toEqual({ a: 1 });
  });

  test('an owner that the view lacks never reads as healthy', () => {
    expect(new Scene(ownerRef('ReplicaSet', 'unseen')).approve('app-0')).toContain(
      'cannot tell how many pods ReplicaSet unseen wants',
    );
  });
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
