// Known faults after an outage in which pods left an owner. Drop `.fails` as each is mended.
import { expect, test } from 'vitest';
import { ownerRef, workload } from './support/objects.js';
import { Scene } from './support/scene.js';

/** `app-0` of zone a is scaled away, the others are lost, and `next-0` onwards wait for a node. */
function afterOutage(...lost: string[]) {
  return Scene.deployment().restart((scene) => {
    scene.resize(5).remove('app-0');
    for (const [index, name] of lost.entries()) scene.remove(name).start(`next-${index}`, undefined);
  });
}

test.fails('a pending scale-up holds no zone once the replacement is Ready', () => {
  const scene = afterOutage('app-1').resize(6).start('extra', undefined);
  expect(scene.change('next-0', { node: 'b' }).ready('next-0').losses()).toEqual({});
});

test.fails('a replacement in one zone does not end the wait of another that lost a pod', () => {
  const scene = afterOutage('app-3', 'app-2');
  expect(scene.change('next-0', { node: 'a' }).ready('next-0').losses()).toHaveProperty('c');
});

test.fails('a later loss that is made good does not end the wait for the earlier one', () => {
  const scene = afterOutage('app-2').remove('app-3').start('later', undefined);
  expect(scene.change('next-0', { node: 'a' }).ready('next-0').losses()).toHaveProperty('c');
});

test.fails('a loss that the server saw outlasts the guess at an earlier one', () => {
  const scene = afterOutage('app-1').remove('app-2').start('later', undefined);
  expect(scene.change('later', { node: 'a' }).ready('later').losses()).toHaveProperty('c');
});

test.fails('a rollback that is stuck on one pod disrupts one zone', () => {
  const owner = ownerRef('ReplicaSet', 'new');
  const scene = Scene.deployment().restart((s) => {
    s.replicaSet('new', 2).remove('app-0').add('new-0', 'c', { owner }).remove('app-1').add('new-1', 'c', { owner });
    s.topology.replicaSets.put(workload('old', 5, { owner: ownerRef('Deployment', 'app'), rolloutRevision: 3 }));
    s.start('back', undefined);
  });
  expect(Object.keys(scene.losses()).length).toBeLessThan(2);
});
