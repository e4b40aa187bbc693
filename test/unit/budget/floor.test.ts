import { expect, test } from 'vitest';
import { Scene } from './support/scene.js';

test.each([
  [undefined, 6],
  [0, 6],
  [5, 1],
  [7, 0],
  ['50%', 3],
  ['51%', 2],
  ['100%', 0],
  ['Majority', 2],
])('minAvailable: %s lets %i of 6 pods go', (minAvailable, count) => {
  const spec = { minAvailable, maxDisruptedZones: 3 };
  for (const scene of [Scene.statefulSet(spec), Scene.deployment(spec)]) {
    expect([0, 1, 2, 3, 4, 5].filter((ordinal) => !scene.approve(`app-${ordinal}`))).toHaveLength(count);
  }
});

test('a retry at the floor passes, and a tolerated loss counts against it', () => {
  const scene = Scene.statefulSet({ minAvailable: 4, toleratedUnavailable: 1 }).change('app-1', { ready: false });
  expect([scene.approve('app-0'), scene.approve('app-0')]).toEqual([undefined, undefined]);
  expect(scene.approve('app-3')).toContain('minAvailable is 4, with 4 pods available');
  expect(scene.approve('app-1'), 'an unready pod takes nothing').toBeUndefined();
});

test('each partition has its own floor', () => {
  const scene = Scene.statefulSet({ minAvailable: 'Majority', partitionKey: 'shard', maxDisruptedZones: 3 });
  for (const ordinal of [0, 1, 2]) scene.change(`app-${ordinal}`, { labels: { app: 'app', shard: 'x' } });
  expect([scene.approve('app-0'), scene.approve('app-4')]).toEqual([undefined, undefined]);
  expect(scene.approve('app-1')).toContain('(shard=x): minAvailable is 2');
});
