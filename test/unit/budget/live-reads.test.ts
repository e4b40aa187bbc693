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

test.each([
  ['one pod is read by itself', 1, 0, ['app-0']],
  ['a burst shares one list, and reads only the pod that it lacks', 6, 0, ['list', 'app-5']],
  ['two pods of a large namespace are read by themselves', 2, 30, ['app-0', 'app-1']],
])('%s', async (_name, count, others, expected) => {
  const scene = Scene.statefulSet();
  for (let index = 0; index < others; index++) scene.add(`other-${index}`, 'a');
  const names = Array.from({ length: count }, (_, ordinal) => `app-${ordinal}`);
  const successor = (name: string) => ({ pod: { ...scene.topology.pods.get(NAMESPACE, name), uid: 'successor' } });
  const calls = [];
  const api = {
    readPod: async (_namespace: string, name: string) => (calls.push(name), successor(name)),
    listPods: async () => (calls.push('list'), new Map(names.slice(0, 5).map((name) => [name, successor(name)]))),
    readOwner: async () => ({}),
  };
  const reads = new LiveReads(Object.assign(scene, { clock: new ManualClock(), api }), NAMESPACE);
  reads.begin(count);
  const read = await Promise.all(names.map((name) => reads.read({ namespace: NAMESPACE, name })));
  expect(read.map(({ pod }) => [pod.name, pod.uid])).toEqual(names.map((name) => [name, 'successor']));
  expect(calls).toEqual(expected);
});
