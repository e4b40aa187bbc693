import { describe, expect, test } from 'vitest';
import { conditionsOf } from '../../../src/budget/report/conditions.js';
import { Scene } from './support/scene.js';

const ended = (phase: string) => ({ phase, ready: false });
const problems = (scene: Scene) =>
  conditionsOf(scene.snapshot().censuses[0], scene.topology, [])
    .filter(({ type, holds }) => !holds && ['PodsSelected', 'OwnersCounted'].includes(type))
    .map(({ reason }) => reason);

describe.each([undefined, 3, 6])('an owner with no count, under expectedPods: %s', (expectedPods) => {
  test.each(['Succeeded', 'Failed'])('an evicted pod that ends as %s holds its zone until it is back', (phase) => {
    const scene = Scene.custom('unscalable', { expectedPods });
    scene.approve('app-0');
    const steps = [
      () => scene.terminate('app-0'),
      () => scene.change('app-0', ended(phase)),
      () => scene.restart(),
      () => scene.remove('app-0'),
      () => scene.start('app-0', undefined),
      () => scene.restart(),
    ];
    for (const step of steps) expect(step().losses()).toEqual({ a: 1 });
    expect(scene.change('app-0', { node: 'a' }).ready('app-0').losses()).toEqual({});
  });

  test('an unready pod is a loss', () => {
    expect(Scene.custom('unscalable', { expectedPods }).change('app-1', { ready: false }).losses()).toEqual({ b: 1 });
  });
});

test.each([
  ["a workflow's pod that failed", { ...ended('Failed'), runsToCompletion: true }, {}],
  ['a bare pod that failed', { ...ended('Failed'), owner: undefined }, {}],
  ["an operator's pod that failed, for as long as it may be replaced", ended('Failed'), { a: 1 }],
])('%s', (_name, fields, losses) => {
  expect(Scene.custom('unscalable').change('app-0', fields).losses()).toEqual(losses);
});

test('a pod that had failed before anything was known is no loss', () => {
  expect(Scene.custom('unscalable').change('app-0', ended('Failed')).forget().losses()).toEqual({});
});

test.each([
  ['unscalable', 3, ['CountMismatch']],
  ['unscalable', 9, ['CountMismatch']],
  ['unscalable', 6, []],
  [6, 3, ['CountMismatch']],
  [6, 6, []],
  ['unserved', undefined, ['OwnerUnknown']],
  ['unserved', 6, []],
])('six pods of an owner whose count is %s, under expectedPods: %s', (scale, expectedPods, reasons) => {
  expect(problems(Scene.custom(scale, { expectedPods }))).toEqual(reasons);
});

test('an eviction causes no problem, even when every pod is away', () => {
  const scene = Scene.custom('unscalable', { expectedPods: 6, maxDisruptedZones: 3 });
  for (let index = 0; index < 6; index++) scene.evict(`app-${index}`);
  expect(problems(scene)).toEqual([]);
});

test('an owner that lists its pods is missing those that are not there', () => {
  const members = new Map([0, 1, 2, 3, 4, 5].map((index) => [`app-${index}`, { app: 'app' }]));
  const scene = Scene.custom({ wanted: 6, generation: 1, firstOrdinal: 0, members }).remove('app-1');
  expect([scene.losses(), scene.restart().losses(), problems(scene)]).toEqual([{ b: 1 }, { b: 1 }, []]);
  members.delete('app-1');
  Object.assign(scene.scale, { wanted: 5 });
  expect(scene.losses()).toEqual({});
});
