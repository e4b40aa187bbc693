// What follows an outage in which pods left an owner.
import { expect, test } from 'vitest';
import { ownerRef } from './support/objects.js';
import { Scene } from './support/scene.js';

/** `app-0` of zone a is scaled away, the others are lost, and `next-0` onwards wait for a node. */
function afterOutage(...lost: string[]) {
  return Scene.deployment().restart((scene) => {
    scene.resize(5).remove('app-0');
    for (const [index, name] of lost.entries()) scene.remove(name).start(`next-${index}`, undefined);
  });
}

test('a pending scale-up holds no zone once the replacement is Ready', () => {
  const scene = afterOutage('app-1').resize(6).start('extra', undefined);
  expect(scene.change('next-0', { node: 'b' }).ready('next-0').losses()).toEqual({});
});

test('a replacement in one zone does not end the wait of another that lost a pod', () => {
  const scene = afterOutage('app-3', 'app-2');
  expect(scene.change('next-0', { node: 'a' }).ready('next-0').losses()).toHaveProperty('c');
});

test.each(['next-0', 'next-1'])('of two replacements, %s makes whole the zone that it is Ready in', (name) => {
  const lose = (s: Scene) => s.remove('app-0').remove('app-2').start('next-0', undefined).start('next-1', undefined);
  for (const scene of [Scene.deployment().restart(lose), lose(Scene.deployment()).restart()]) {
    scene.snapshot();
    expect(scene.change(name, { node: 'a' }).ready(name).losses()).toEqual({ c: 1 });
  }
});

test('a replacement that is only scheduled settles no guess, even through a restart', () => {
  const scene = afterOutage('app-1');
  scene.snapshot();
  expect(scene.change('next-0', { node: 'a' }).restart().losses()).toEqual({ a: 1, b: 1 });
});

test('a rollout that starts later settles no guess', () => {
  const scene = afterOutage('app-1');
  scene.snapshot();
  scene.replicaSet('old', 4).remove('next-0').replicaSet('new', 1);
  expect(scene.start('new', undefined, { owner: ownerRef('ReplicaSet', 'new') }).losses()).toEqual({ a: 1, b: 1 });
});

test('a replacement from before the outage is none for a pod that left during it', () => {
  const scene = Scene.deployment().evict('app-1').start('early', 'c');
  scene.restart((s) => s.remove('app-0').start('late', undefined)).snapshot();
  expect(scene.ready('early').losses()).toEqual({ a: 1 });
});
