import { expect, onTestFinished, test } from 'vitest';
import { takeSnapshot } from '../../../src/budget/count/snapshot.js';
import { zoneRows } from '../../../src/budget/report/status.js';
import { BudgetState } from '../../../src/budget/state/state.js';
import { Topology } from '../../../src/topology/topology.js';
import { randomSource } from '../../support/random.js';
import { budget, NAMESPACE, node, ownerRef, pod, workload } from './support/objects.js';

const APPS = ['x', 'y', 'z'];

function arrange() {
  const topology = new Topology();
  onTestFinished(() => topology.close());
  const clock = { now: () => 0, wallTime: () => 0 };
  const state = new BudgetState({ topology, api: {}, clock, watches: { isStale: () => false } });
  const member = (app: string, ordinal: number, more = {}) =>
    pod(`${app}-${ordinal}`, 'abc'[ordinal % 3], { labels: { app }, owner: ownerRef('StatefulSet', app), ...more });
  const set = (app: string, wanted: number) =>
    topology.statefulSets.put(workload(app, wanted, { templateLabels: { app } }));
  for (const zone of 'abc') topology.nodes.put(node(zone));
  for (const app of APPS) {
    set(app, 3);
    for (const ordinal of [0, 1, 2]) topology.pods.put(member(app, ordinal));
    state.budgets.put(budget({ selector: { matchLabels: { app } } }, app));
  }
  return { topology, state, member, set };
}

test('a change recounts only the budgets that it reaches', () => {
  const { topology, state, member } = arrange();
  const before = state.snapshot(NAMESPACE).censuses;
  topology.pods.put(member('y', 0, { ready: false }));
  expect(state.snapshot(NAMESPACE).censuses.map((census, index) => census === before[index])).toEqual([
    true,
    false,
    true,
  ]);
});

test.each([
  [{}, false],
  [{ ip: '10.0.0.2' }, true],
  [{ allowEvictionUntil: '2030-01-01T00:00:00Z' }, true],
  [{ labels: { app: 'y', role: 'primary' } }, true],
])('an update of a pod that changes %j of what is kept causes a recount: %s', (change, isRecounted) => {
  const { topology, state, member } = arrange();
  const before = state.snapshot(NAMESPACE);
  topology.pods.put(member('y', 0, { resourceVersion: '2', ...change }));
  expect(state.snapshot(NAMESPACE) !== before).toBe(isRecounted);
});

test.each([1, 2, 3, 4, 5])('whatever changes, that equals counting everything (seed %i)', (seed) => {
  const { topology, state, member, set } = arrange();
  const random = randomSource(seed);
  const app = () => APPS[random(3)];
  const changes = [
    () => topology.pods.put(member(app(), random(5), { ready: random(2) > 0 })),
    () => topology.pods.put(member(app(), random(5), { labels: { app: app() } })),
    () => topology.pods.put(member(app(), random(5), { labels: {}, owner: undefined })),
    () => topology.pods.remove(member(app(), random(5))),
    () => set(app(), random(5)),
    () => topology.nodes.put({ ...node('abc'[random(3)]), isDown: random(9) === 0 }),
    () =>
      [...topology.departures.in(NAMESPACE)].forEach(
        ({ uid }) => topology.departures.forget(NAMESPACE, uid) && topology.touch(NAMESPACE),
      ),
  ];
  const rows = ({ censuses }) => censuses.map((census) => zoneRows(census, []));
  for (let step = 0; step < 400; step++) {
    changes[random(changes.length)]();
    const snapshot = state.snapshot(NAMESPACE);
    expect(rows(snapshot)).toEqual(rows(takeSnapshot(state, snapshot.ledger)));
  }
});

test.each([
  ['pods counted', 21, 2000, {}],
  ['partitions', 6, 2000, { partitionKey: 'name' }],
  [
    'selector terms',
    400,
    500,
    { selector: { matchLabels: Object.fromEntries(Array.from({ length: 60 }, (_, key) => [key, ''])) } },
  ],
])('the limit on %s refuses just past it, and not well within it', (what, budgets, pods, spec) => {
  const { topology, state } = arrange();
  for (let index = 0; index < pods; index++)
    topology.pods.put(pod(`p${index}`, 'a', { labels: { app: 'app', name: `${index}` } }));
  const add = (from: number, to: number) => {
    for (let index = from; index < to; index++) state.budgets.put(budget(spec, `b${index}`));
    return state.snapshot(NAMESPACE).excess;
  };
  expect(add(0, Math.floor(budgets * 0.7))).toBeUndefined();
  expect(add(0, budgets)).toContain(what);
});
