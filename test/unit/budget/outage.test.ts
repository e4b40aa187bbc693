// What follows an outage in which pods left an owner.
import { expect, test } from 'vitest';
import { randomSource } from '../../support/random.js';
import { ownerRef } from './support/objects.js';
import { Outage } from './support/outage.js';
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

test('a guess that is made good frees no other while its zone has lost a pod since', () => {
  for (const zone of ['a', 'b']) {
    const scene = afterOutage('app-1')
      .remove(zone === 'a' ? 'app-3' : 'app-4')
      .start('later', undefined);
    expect(scene.change('next-0', { node: zone }).ready('next-0').losses()).toEqual({ a: 1, b: 1 });
  }
});

test('after any losses, scale-downs and rollouts in one outage, each short zone is held until all are Ready', () => {
  // The last three need a Ready pod from the outage, and a rollout beside a loss.
  for (const seed of [...Array(400).keys(), 1129, 1385, 2439]) {
    const random = randomSource(seed);
    const scene = Scene.deployment();
    const outage = new Outage(scene, random);
    scene.restart(() => {
      for (let steps = 1 + random(6); steps > 0; steps--) outage.step();
    });
    while (outage.waiting().length > 0) {
      const held = Object.keys(scene.losses());
      expect(held, outage.log.join('; ')).toEqual(expect.arrayContaining(outage.short()));
      expect([...outage.left], outage.log.join('; ')).toEqual(expect.arrayContaining(held));
      if (random(3)) outage.start();
      else scene.restart();
    }
    expect(scene.losses(), outage.log.join('; ')).toEqual({});
  }
});
