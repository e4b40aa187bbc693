import { expect, test } from 'vitest';
import { replacementOf } from '../../../src/budget/policy/replace-first.js';
import { REPLACING } from '../../../src/topology/pod.js';
import { NAMESPACE, ownerRef } from './support/objects.js';
import { Scene } from './support/scene.js';

const LET_OUT = { labels: { app: 'app', [REPLACING]: 'old' }, replacement: { name: 'next' } };
const letOut = (s: Scene) => s.change('app-0', LET_OUT);
const rolled = (s: Scene, wanted: number) =>
  letOut(s)
    .replicaSet('new', wanted)
    .add('next', 'a', { owner: ownerRef('ReplicaSet', 'new') });

test.each<[string, (scene: Scene) => unknown, string]>([
  ['the view does not show it let out yet', () => undefined, 'awaited'],
  ['its replacement is starting', (s) => letOut(s).start('next', 'a'), 'awaited'],
  ['its replacement is Ready', (s) => letOut(s).add('next', 'a'), 'spare'],
  ['its replacement is Ready and another pod is down', (s) => letOut(s).add('next', 'a').remove('app-1'), 'available'],
  ["a rollout's pod is Ready", (s) => rolled(s, 1), 'spare'],
  ['the Ready pod is about to be scaled away', (s) => rolled(s, 0), 'awaited'],
])('a pod that has been let out, when %s', (_name, arrange, expected) => {
  const scene = Scene.deployment();
  arrange(scene);
  const live = { ...scene.topology.pods.get(NAMESPACE, 'app-0'), ...LET_OUT };
  expect(replacementOf(scene.topology, live, scene.now)).toBe(expected);
});
