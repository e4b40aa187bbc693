// Zones b and a lose a pod each, in that order, and then one new pod turns Ready in a.
import { describe, expect, test } from 'vitest';
import { ownerRef } from './support/objects.js';
import { Scene } from './support/scene.js';

const NEW = { owner: ownerRef('ReplicaSet', 'new') };
const bind = (s: Scene) => s.change('for-b', { node: 'a' });

describe.each([
  ['a Deployment that lost a pod', () => Scene.deployment().remove('app-1')],
  ['a Deployment whose pod was evicted', () => Scene.deployment().evict('app-1')],
  ['a custom owner', () => Scene.custom(6).remove('app-1')],
])("%s, when b's replacement lands in a", (_owner, lose) => {
  describe.each(['waits for a node', 'is over quota'])("and a's %s", (state) => {
    test.each<[string, (scene: Scene) => Scene]>([
      ['with no restart', (s) => bind(s).ready('for-b')],
      ['after a restart', (s) => bind(s.restart()).ready('for-b')],
      ['before a restart', (s) => bind(s).restart().ready('for-b')],
      ['during an outage', (s) => s.restart(bind).ready('for-b')],
      ['and is Ready during an outage', (s) => s.restart(() => bind(s).ready('for-b'))],
    ])('b stays short: %s', (_when, land) => {
      const scene = lose().start('for-b', undefined).remove('app-0');
      if (state === 'waits for a node') scene.start('for-a', undefined);
      expect(land(scene).losses()).toEqual({ b: 1 });
      expect(scene.restart().losses(), 'after another restart').toEqual({ b: 1 });
    });
  });
});

test('a replacement that was in a before it lost a pod has moved there', () => {
  const scene = Scene.deployment().remove('app-1').start('for-b', 'a').remove('app-0').start('for-a', undefined);
  expect(scene.restart().ready('for-b').losses()).toEqual({ a: 1 });
});

describe.each(['for-a', 'for-b'])(
  "a rollout's pod is Ready in a, and the rollout deletes the replacement %s",
  (name) => {
    const bothShort = () =>
      Scene.deployment().remove('app-1').start('for-b', undefined).remove('app-0').start('for-a', undefined);
    const add = (s: Scene) => s.replicaSet('new', 1).start('new', 'a', NEW).ready('new');
    const drop = (s: Scene) => s.replicaSet('old', 5).remove(name);

    test('afterwards, with a surge', () => expect(drop(add(bothShort())).losses()).toEqual({ b: 1 }));
    test('first, with none', () => expect(add(drop(bothShort())).losses()).toEqual({ b: 1 }));
    test('during an outage', () => {
      const scene = bothShort().restart((s) => drop(add(s)));
      expect(scene.losses()).toHaveProperty('b');
    });
  },
);
