import { expect, test } from 'vitest';
import { takeSnapshot } from '../../../src/budget/count/snapshot.js';
import { planBackstops } from '../../../src/budget/policy/backstop.js';
import { isKubernetes, isListed } from '../../../src/budget/subjects.js';
import { budget, identity, ownerRef, workload } from './support/objects.js';
import { Scene } from './support/scene.js';

const ON = { backstop: true };
const plansOf = (scene: Scene) => planBackstops(scene.topology, takeSnapshot(scene, scene.ledger));

function twoSets() {
  const scene = Scene.statefulSet(ON);
  scene.topology.statefulSets.put(workload('more', 2));
  scene.add('more-0', 'a', { owner: ownerRef('StatefulSet', 'more') });
  return scene;
}

test.each([
  ['a StatefulSet', () => Scene.statefulSet(ON), { maxUnavailable: 1 }],
  ['a Deployment', () => Scene.deployment(ON), { maxUnavailable: 1 }],
  ['two StatefulSets, with a pod missing', twoSets, { minAvailable: 7 }],
  ['an owner that wants five of its six', () => Scene.custom(5, ON), { minAvailable: 4 }],
  ['an owner with no scale', () => Scene.custom('unscalable', ON), { minAvailable: 5 }],
  ['more expected pods than run', () => Scene.custom('unscalable', { ...ON, expectedPods: 8 }), { minAvailable: 7 }],
])('the backstop of %s allows one pod', (_name, arrange, size) => {
  expect(plansOf(arrange())).toMatchObject([{ kind: 'own', spec: size }]);
});

test('of budgets that share some pods only the widest has a backstop', () => {
  const scene = Scene.custom('unscalable');
  const tags = { x: { left: '1' }, y: { left: '1', right: '1' }, z: { right: '1' }, w: { right: '1' } };
  for (const [name, labels] of Object.entries(tags)) scene.add(name, 'a', { labels });
  for (const side of ['left', 'right'])
    scene.budgets.put(budget({ ...ON, selector: { matchLabels: { [side]: '1' } } }, side));
  expect(plansOf(scene).map((plan) => [plan.budget.name, plan.kind])).toEqual([
    ['right', 'own'],
    ['left', 'overlapped'],
  ]);
});

test("someone else's budget of our name is left alone, and a long name is shortened", () => {
  const scene = Scene.statefulSet(ON);
  scene.topology.builtInBudgets.put({ ...identity('zonewarden-backstop-budget'), selector: undefined });
  scene.budgets.put(budget(ON, 'x'.repeat(253)));
  expect(plansOf(scene)).toMatchObject([
    { kind: 'nameTaken' },
    { kind: 'own', name: expect.stringMatching(/^.{84}$/) },
  ]);
});

test.each([
  [{ kind: 'User', name: 'ann' }, { username: 'ann' }, true],
  [{ kind: 'User', name: 'team' }, { username: 'ann', groups: ['team'] }, false],
  [{ kind: 'Group', name: 'team' }, { username: 'ann', groups: ['team'] }, true],
  [{ kind: 'Group', name: 'ann' }, { username: 'ann' }, false],
  [{ kind: 'ServiceAccount', name: 'op' }, { username: 'system:serviceaccount:own:op' }, true],
  [{ kind: 'ServiceAccount', name: 'op', namespace: 'x' }, { username: 'system:serviceaccount:own:op' }, false],
])('%j lists %j: %s', (subject, user, is) => {
  expect(isListed(user, [subject], 'own')).toBe(is);
});

test.each([
  ['system:kube-controller-manager', true],
  ['system:serviceaccount:kube-system:namespace-controller', true],
  ['system:serviceaccount:kube-system-2:operator', false],
  ['system:admin', false],
  ['ann', false],
])('%s is part of Kubernetes: %s', (username, is) => {
  expect(isKubernetes({ username })).toBe(is);
});
