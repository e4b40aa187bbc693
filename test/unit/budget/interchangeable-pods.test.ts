import { describe, expect, test } from 'vitest';
import { ownerRef } from './support/objects.js';
import { Scene } from './support/scene.js';

type Case = [name: string, arrange: (scene: Scene) => unknown, losses: object];

const NEW = { owner: ownerRef('ReplicaSet', 'new') };
const DOWN = { ready: false };
const FAILED = { phase: 'Failed', ready: false };
const surging = (s: Scene) => s.replicaSet('new', 1).start('surge', 'b', NEW);
/** A replica takes a snapshot at least every second, and Kubernetes waits longer to act on a crash. */
const spareFell = (s: Scene) => (surging(s).ready('surge').change('surge', DOWN).snapshot(), s);
const rolledBack = (s: Scene) => (
  surging(s).ready('surge').change('app-0', DOWN).replicaSet('old', 6, 3).snapshot(),
  s
);
const growing = (s: Scene) => s.resize(7).start('more', 'b');

/** Replaces one pod at a time, each new one landing in the next zone. The last is never Ready. */
function stuckAtTheEnd(s: Scene, zones: string) {
  for (const [index, zone] of zones.split('').entries()) {
    s.replicaSet('old', 5 - index).snapshot();
    s.remove(`app-${index}`).replicaSet('new', index + 1);
    s.start(`new-${index}`, zone, NEW);
    if (index < 5) s.ready(`new-${index}`);
  }
  return s;
}

// These hold however seldom snapshots are taken, and after a restart.
const SEEN: Case[] = [
  ['a replacement starting elsewhere', (s) => s.evict('app-0').start('next', 'b'), { a: 1 }],
  ['the same after a plain delete', (s) => s.remove('app-0').start('next', 'b'), { a: 1 }],
  ['a replacement that was Ready and fell', (s) => s.evict('app-0').add('next', 'b').change('next', DOWN), { b: 1 }],
  ['one of two replacements Ready', (s) => s.evict('app-0').evict('app-3').add('one', 'b').start('two', 'c'), { a: 1 }],
  ['a Ready replacement while the old pod terminates', (s) => s.terminate('app-0').add('next', 'b'), {}],
  ['a pod that failed and was replaced', (s) => s.change('app-0', FAILED).add('next', 'a'), {}],
  ['a pod that failed and was not', (s) => s.change('app-0', FAILED).start('next', undefined), { a: 1 }],
  [
    'two lost zones, of which one is whole again',
    (s) => s.remove('app-0').remove('app-1').add('one', 'a').start('two', undefined),
    { b: 1 },
  ],
  [
    'two lost zones, and a Ready pod that may replace either',
    (s) => s.remove('app-0').remove('app-1').add('one', 'c').start('two', 'c'),
    { a: 1, b: 1 },
  ],
  [
    'the same once both are Ready, beside an addition',
    (s) => growing(s).remove('app-0').remove('app-1').add('one', 'c').start('two', 'c').ready('two'),
    {},
  ],

  ['a starting addition', growing, {}],
  ['an unschedulable addition', (s) => s.resize(7).start('more', undefined), {}],
  ['additions over quota', (s) => s.resize(2_000_000_000), {}],
  ['an addition that is evicted', (s) => growing(s).evict('more').start('again', 'c'), {}],
  ['an addition that served and left', (s) => growing(s).ready('more').remove('more').start('again', 'c'), { b: 1 }],
  ['a scale-up after an eviction', (s) => growing(s.evict('app-0').start('next', 'a')), { a: 1 }],
  [
    'an addition Ready before the replacement',
    (s) => growing(s.evict('app-0').start('next', 'a')).ready('more'),
    { a: 1 },
  ],
  [
    'an older addition Ready before the replacement',
    (s) => growing(s).evict('app-0').start('next', 'a').ready('more'),
    { a: 1 },
  ],
  ['a replacement Ready before an older addition', (s) => growing(s).evict('app-0').add('next', 'c'), {}],
  [
    'a replacement Ready before a newer addition',
    (s) => growing(s.evict('app-0').start('next', 'c')).ready('next'),
    {},
  ],
  [
    'a second try at a replacement, beside an addition',
    (s) => growing(s.evict('app-0').start('next', 'c')).evict('next').add('again', 'c'),
    {},
  ],
  [
    'a replacement that served and left in its turn',
    (s) => growing(s).remove('app-0').add('next', 'c').remove('next').add('again', 'c'),
    {},
  ],
  [
    'a waiting addition that takes the room of an evicted pod',
    (s) =>
      s
        .resize(7)
        .start('more', undefined)
        .evict('app-0')
        .start('next', undefined)
        .change('more', { node: 'a' })
        .ready('more'),
    {},
  ],
  ['a scale-down', (s) => s.resize(4).remove('app-0').remove('app-1'), {}],
  ['a scale-down and then a loss', (s) => s.resize(5).remove('app-0').remove('app-1').start('next', 'c'), { b: 1 }],

  [
    'a scale-down that takes the replacement of an evicted pod, beside another loss',
    (s) => s.evict('app-0').start('one', undefined).remove('app-2').start('two', 'c').resize(5).remove('one'),
    // Zone a opens once a live read confirms the scale-down.
    { a: 1, c: 1 },
  ],

  ['a surge pod', surging, {}],
  ['a surge pod that was Ready and fell', (s) => surging(s).ready('surge').change('surge', DOWN), {}],
  [
    'the same once an old pod has made way',
    (s) => surging(s).ready('surge').replicaSet('old', 5).remove('app-0').change('surge', DOWN),
    { b: 1 },
  ],
  ['a fallen spare that is evicted', (s) => spareFell(s).evict('surge').start('again', 'c', NEW), {}],
  ['a fallen spare that is deleted', (s) => spareFell(s).remove('surge').start('again', 'c', NEW), {}],
  ['a fallen spare after a scale-up', (s) => growing(spareFell(s)), {}],
  ['the same, and then evicted', (s) => growing(spareFell(s)).evict('surge').start('again', 'c', NEW), {}],
  ['the same, beside a loss', (s) => growing(spareFell(s)).remove('app-0').start('next', 'c'), { a: 1 }],
  [
    'a spare that recovered after a scale-up, and fell again',
    (s) => growing(spareFell(s)).ready('surge').snapshot() && s.change('surge', DOWN),
    { b: 1 },
  ],
  ['a fallen spare beside a newer revision', (s) => spareFell(s).replicaSet('newer', 0, 3), {}],
  [
    'an old pod that a newer revision takes, sparing the fallen one',
    (s) => spareFell(s).replicaSet('newer', 0, 3).replicaSet('old', 5).remove('app-0'),
    { a: 1 },
  ],
  [
    'a spare that recovered, took over and fell again',
    (s) => spareFell(s).ready('surge').replicaSet('old', 5).remove('app-0').snapshot() && s.change('surge', DOWN),
    { b: 1 },
  ],
  ['an eviction beside a stuck surge pod', (s) => surging(s).evict('app-0'), { a: 1 }],
  ['the same once it is replaced', (s) => surging(s).evict('app-0').add('next', 'a'), {}],
  ['an eviction beside a Ready spare', (s) => surging(s).ready('surge').evict('app-0').start('next', 'a'), { a: 1 }],
  [
    'a plain delete beside a Ready spare',
    (s) => surging(s).ready('surge').remove('app-0').start('next', 'c'),
    { a: 1 },
  ],
  ['an unready pod beside a Ready spare', (s) => surging(s).ready('surge').change('app-0', DOWN), { a: 1 }],
  ['the same after a rollback', (s) => rolledBack(s), { a: 1 }],
  [
    'the same after a scale-up too',
    (s) => rolledBack(s).resize(7).replicaSet('old', 7, 3).start('more', 'c'),
    { a: 1 },
  ],
  ['the same once the spare has gone', (s) => rolledBack(s).replicaSet('new', 0).remove('surge'), { a: 1 }],
  ['an old pod leaving in a rollout', (s) => surging(s).ready('surge').replicaSet('old', 5).remove('app-0'), {}],
  [
    'an old pod leaving before its successor is Ready',
    (s) => surging(s).replicaSet('old', 5).remove('app-0'),
    { a: 1 },
  ],
  [
    'a new pod whose replacement is scaled away, leaving a surge pod',
    (s) =>
      surging(s)
        .replicaSet('new', 2)
        .add('one', 'a', NEW)
        .remove('one')
        .start('two', 'a', NEW)
        .replicaSet('new', 1)
        .remove('two'),
    {},
  ],
  [
    'a rollout that deletes the replacement of an evicted pod, beside a loss in its zone',
    (s) =>
      s
        .evict('app-0')
        .start('one', 'b')
        .remove('app-3')
        .start('two', 'a')
        .replicaSet('new', 0)
        .replicaSet('old', 5)
        .remove('one'),
    { a: 2 },
  ],
  [
    'a scale-down in mid-rollout that spares the replacement of a new pod',
    (s) => {
      s.replicaSet('old', 5).remove('app-0').replicaSet('new', 1).add('one', 'a', NEW);
      s.replicaSet('old', 4).remove('app-1').replicaSet('new', 2).start('two', undefined, NEW);
      return s
        .remove('one')
        .start('three', 'a', NEW)
        .resize(4)
        .replicaSet('old', 3)
        .replicaSet('new', 1)
        .remove('two')
        .remove('app-4');
    },
    { a: 1 },
  ],
  ['an evicted surge pod', (s) => surging(s).evict('surge').start('again', 'c', NEW), {}],
  ['a rollout stuck at its last pod', (s) => stuckAtTheEnd(s, 'bcabca'), { a: 1 }],
  ['the same, having moved pods between zones', (s) => stuckAtTheEnd(s, 'cccacb'), { b: 1 }],
];

describe.each([true, false])('a Deployment, with a snapshot at every change: %s', (isEager) => {
  test.each(SEEN)('%s', (_name, arrange, losses) => {
    const scene = Object.assign(Scene.deployment(), { isEager });
    arrange(scene);
    expect(scene.losses()).toEqual(losses);
    expect(scene.restart().losses(), 'after a restart').toEqual(losses);
    expect(scene.restart().losses(), 'after another').toEqual(losses);
  });
});

test('a fallen spare stands in for no pod after a restart, though its status shows that it has been Ready', () => {
  const scene = spareFell(Scene.deployment()).replicaSet('newer', 0, 3).replicaSet('old', 5).remove('app-0').restart();
  expect(scene.change('surge', { hasBeenReady: true }).firstLook().losses()).toEqual({ a: 1 });
});

test('a spare that recovers and is lost between two snapshots is a loss', () => {
  const scene = Object.assign(spareFell(Scene.deployment()), { isEager: false });
  expect(scene.ready('surge').remove('surge').start('again', 'c', NEW).losses()).toEqual({ b: 1 });
});

test.each<Case>([
  ['a pod lost', (s) => s.restart(() => s.remove('app-0').remove('app-3').start('next', undefined)), { a: 2 }],
  ['a pod that fell', (s) => s.restart(() => s.change('app-1', DOWN)), { b: 1 }],
  ['a scale-up', (s) => s.restart(() => growing(s)), {}],
  ['a scale-down', (s) => s.restart(() => s.resize(5).remove('app-0')), {}],
  ['a pod replaced, beside a stuck addition', (s) => growing(s).restart(() => s.remove('app-0').add('next', 'c')), {}],
  ['a loss beside a scale-up', (s) => s.restart(() => growing(s.remove('app-0').start('next', 'c'))), { a: 1 }],
  [
    'pods that moved, and a scale-up that stuck',
    (s) =>
      s.restart(() =>
        s.remove('app-0').add('one', 'b').remove('app-2').add('two', 'b').resize(7).start('more', undefined),
      ),
    {},
  ],
  [
    'a rollback whose first pod is pending',
    (s) =>
      s.restart(() => {
        for (const [index, zone] of ['b', 'b', 'b'].entries()) s.remove(`app-${index}`).add(`new-${index}`, zone, NEW);
        s.replicaSet('new', 3).replicaSet('old', 4, 3).start('back', undefined);
      }),
    {},
  ],
  [
    'a loss beside a Ready spare',
    (s) =>
      surging(s)
        .ready('surge')
        .restart(() => s.remove('app-0').start('next', 'c')),
    { a: 1 },
  ],
  ['a rollout that stuck', (s) => s.restart(() => stuckAtTheEnd(s, 'bcabca')), { a: 1 }],
])('while no process ran: %s', (_name, arrange, losses) => {
  const scene = Scene.deployment();
  arrange(scene);
  expect(scene.losses()).toEqual(losses);
});

describe.each([
  ['a Deployment', () => Scene.deployment()],
  ['a custom owner', () => Scene.custom(6)],
])('%s that was scaled down and lost a pod, with no process to see which was which', (_owner, make) => {
  const both = (s: Scene) => s.resize(5).remove('app-0').remove('app-1');

  test.each<Case>([
    ['an unscheduled replacement', (s) => s.restart(() => both(s).start('next', undefined)), { a: 1, b: 1 }],
    ['a replacement in a third zone', (s) => s.restart(() => both(s).start('next', 'c')), { a: 1, b: 1 }],
    ['no replacement yet', (s) => s.restart(() => both(s)), { a: 1, b: 1 }],
    [
      'a roster from before the smaller count was read',
      (s) => s.remove('app-0').restart(() => s.resize(5).remove('app-1').start('next', undefined)),
      { a: 1, b: 1 },
    ],
    ['a replacement in one of the zones', (s) => s.restart(() => both(s).start('next', 'b')), { b: 1 }],
    [
      'a replacement that the roster names',
      (s) =>
        s
          .remove('app-0')
          .start('next', undefined)
          .restart(() => s.resize(5).remove('app-1')),
      { a: 1 },
    ],
    [
      'two pods of one zone',
      (s) => s.restart(() => s.resize(5).remove('app-0').remove('app-3').start('next', undefined)),
      { a: 1 },
    ],
  ])('%s', (name, arrange, losses) => {
    const scene = make();
    arrange(scene);
    expect(scene.losses()).toEqual(losses);
    expect(scene.restart().losses(), 'after another restart').toEqual(losses);
    if (name === 'no replacement yet') scene.start('next', 'c');
    expect(scene.change('next', { node: 'c' }).ready('next').losses(), 'once it is Ready').toEqual({});
  });
});

test.each<Case>([
  ['an evicted pod', (s) => s.evict('app-0').start('next', 'b').forget(), { a: 1 }],
  ['a starting pod that may be a replacement', (s) => growing(s).forget(), { b: 1 }],
  ['the same after a restart', (s) => growing(s).forget().restart(), { b: 1 }],
  [
    'the same once it is Ready, beside a new addition',
    (s) => growing(s).forget().resize(8).start('new', 'a').ready('more'),
    {},
  ],
  ['a missing pod', (s) => s.remove('app-0').forget(), { '(unknown: pod 1 of app)': 1 }],
  ['the same once it is created', (s) => s.remove('app-0').forget().start('next', 'c'), { c: 1 }],
  ['a surge pod', (s) => surging(s).forget(), {}],
  [
    'a loss beside a Ready spare',
    (s) => surging(s).ready('surge').remove('app-0').start('next', 'a').forget(),
    { a: 1 },
  ],
  [
    'a pod that failed long ago, beside a stuck one',
    (s) => s.remove('app-1').add('old', 'a', FAILED).start('stuck', 'b').forget(),
    { b: 1 },
  ],
  [
    'a loss beside two evictions, of which one is made good',
    (s) =>
      s.evict('app-0').evict('app-3').add('one', 'a').start('two', 'a').remove('app-1').start('three', 'b').forget(),
    { a: 1, b: 1 },
  ],
])('with no roster, what cannot be told counts: %s', (_name, arrange, losses) => {
  const scene = Scene.deployment();
  arrange(scene);
  expect(scene.losses()).toEqual(losses);
});

test('a later poll of the count does not tell which of two pods was scaled away', () => {
  const scene = Scene.custom(6);
  let readAt = scene.topology.order;
  Object.assign(scene.scales, { readAtOrder: () => readAt });
  scene.restart(() => {
    scene.resize(5).remove('app-0').remove('app-1').start('next', undefined);
    readAt = 0;
  });
  expect(scene.losses()).toEqual({ a: 1, b: 1 });
  readAt = Infinity;
  expect(scene.losses()).toEqual({ a: 1, b: 1 });
});

test.each([
  ['one', { c: 1 }],
  ['two', { a: 1 }],
])('a scale-down ends no loss until its controller has chosen to delete replacement %s', (chosen, losses) => {
  const scene = Scene.deployment().remove('app-0').start('one', 'b').remove('app-2').start('two', 'b');
  expect(scene.resize(5).losses()).toEqual({ a: 1, c: 1 });
  expect(scene.remove(chosen).losses()).toEqual(losses);
});

test('a scale-down that takes a crashed pod leaves the loss where a replacement is starting', () => {
  const scene = Scene.deployment().remove('app-0').start('next', 'a').change('app-2', DOWN);
  scene.resize(5).snapshot();
  expect(scene.remove('app-2').losses()).toEqual({ a: 1 });
});

test('a pod that was stuck before an eviction does not keep its reservation open', () => {
  const scene = Scene.deployment({ maxDisruptedZones: 2 }).remove('app-0').start('stuck', 'a').evict('app-1');
  expect(scene.unsettled()).toEqual(['app-1']);
  expect(scene.add('next', 'b').unsettled()).toEqual([]);
  expect(scene.losses()).toEqual({ a: 1 });
});

test('a spare is no replacement while the evicted pod is shutting down', () => {
  const scene = Scene.custom(6).add('spare', 'b');
  scene.approve('app-0');
  expect(scene.terminate('app-0').change('app-0', { phase: 'Succeeded', ready: false }).losses()).toEqual({ a: 1 });
  expect(scene.remove('app-0').losses()).toEqual({});
});

test('a count that was polled before a pod left does not excuse it', () => {
  const scene = Scene.custom(6).add('more', 'b');
  let readAt = scene.topology.order;
  Object.assign(scene.scales, { readAtOrder: () => readAt });
  expect(scene.remove('app-0').losses()).toEqual({ a: 1 });
  readAt = scene.topology.order;
  expect(scene.losses()).toEqual({});
});
