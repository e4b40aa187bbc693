import { expect, test } from 'vitest';
import { LiveReads } from '../../../src/budget/admission/live-reads.js';
import { ManualClock } from '../../support/clock.js';
import { NAMESPACE } from './support/objects.js';
import { Scene } from './support/scene.js';

test.each([
  ['the same pod', {}, 1],
  ['its successor', { uid: 'successor' }, 2],
  ['a pod that has been adopted since', { owner: { apiVersion: 'example.com/v1', kind: 'Herd', uid: 'herd' } }, 2],
])('a later round that finds %s reads the owner again only if it must', async (_name, change, expected) => {
  const scene = Scene.statefulSet();
  let pod = scene.topology.pods.get(NAMESPACE, 'app-0');
  let generation = 0;
  const state = Object.assign(scene, {
    clock: new ManualClock(),
    scales: { of: () => ({ wanted: 6 }) },
    api: { readPod: async () => ({ pod }), readOwner: async () => ({ generation: ++generation }) },
  });
  const eviction = { namespace: NAMESPACE, name: pod.name };
  const earlier = await new LiveReads(state, NAMESPACE).read(eviction);
  pod = { ...pod, ...change };
  expect((await new LiveReads(state, NAMESPACE).read(eviction, earlier)).liveOwner.generation).toBe(expected);
});
