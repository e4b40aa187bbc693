import { expect, test } from 'vitest';
import { Scene } from './support/scene.js';

const DOWN = { ready: false };

test.each<[string, number | string, (scene: Scene) => unknown, object]>([
  ['one unready pod in each of two zones', 1, (s) => s.change('app-0', DOWN).change('app-1', DOWN), {}],
  ['a deleted pod', '50%', (s) => s.remove('app-0'), {}],
  ['a share that rounds down to none', '49%', (s) => s.remove('app-0'), { a: 1 }],
  ['one more than is tolerated', 1, (s) => s.change('app-0', DOWN).remove('app-3'), { a: 2 }],
  ['an eviction', 2, (s) => s.evict('app-0'), { a: 1 }],
  ['the same after a restart', 2, (s) => s.evict('app-0').restart(), { a: 1 }],
  ['an approval in flight', 2, (s) => s.approve('app-0'), { a: 1 }],
  ['the eviction of a pod that was unready', 1, (s) => s.change('app-0', DOWN).evict('app-0'), {}],
  ['the same if it recovers first', 1, (s) => [s.change('app-0', DOWN).approve('app-0'), s.ready('app-0')], { a: 1 }],
])('%s, tolerating %s', (_name, toleratedUnavailable, arrange, losses) => {
  for (const scene of [Scene.deployment({ toleratedUnavailable }), Scene.statefulSet({ toleratedUnavailable })]) {
    arrange(scene);
    expect(scene.losses()).toEqual(losses);
  }
});

test('a loss of unknown zone is tolerated only if any zone could take it', () => {
  const scene = Scene.statefulSet({ toleratedUnavailable: 1 }).remove('app-0').forget();
  expect(scene.losses()).toEqual({});
  expect(scene.change('app-1', DOWN).losses()).toEqual({ '(unknown: app-0)': 1 });
});

test("a tolerated loss counts towards its zone's limit, and holds up no other zone", () => {
  const scene = Scene.deployment({ toleratedUnavailable: 1, maxUnavailable: 1 }).change('app-0', DOWN);
  expect(scene.approve('app-3')).toContain('zone a has 1 pod unavailable and allows 1');
  expect(scene.approve('app-1')).toBeUndefined();
  expect(scene.approve('app-2')).toContain('zone b is disrupted');
});
