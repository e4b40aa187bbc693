import { Value } from 'typebox/value';
import { expect, test } from 'vitest';
import { Ahead } from '../../../src/budget/policy/ahead.js';
import { ApprovalRound } from '../../../src/budget/policy/approval-round.js';
import { RosterSchema } from '../../../src/budget/roster.js';
import { NAMESPACE, workload } from './support/objects.js';
import { Scene } from './support/scene.js';

test.each([{}, { partitionKey: 'shard' }])('a round counts its own approvals and changes no input, with %j', (spec) => {
  const scene = Scene.statefulSet({ ...spec, settleSeconds: 5 });
  const ahead = new Ahead(scene);
  const snapshot = ahead.snapshot(NAMESPACE);
  const round = new ApprovalRound(scene, NAMESPACE, ahead, () => 'id');
  const decide = (name: string, more = {}) => {
    const pod = { ...scene.topology.pods.get(NAMESPACE, name), ...more };
    return round.decide({ eviction: { namespace: NAMESPACE, name }, pod, serverTime: 0 }).allowed;
  };
  expect([decide('app-0'), decide('app-1'), decide('app-3', { labels: { app: 'app', shard: 'new' } })]).toEqual([
    true,
    false,
    true,
  ]);
  const contents = ({ censuses: [census] }) =>
    [census, ...census.parts()].map((part) => part.zones().map((zone) => [zone, part.lossesIn(zone)]));
  expect(contents(snapshot)).toEqual(contents(scene.snapshot()));
  expect(snapshot.ledger.spec).toEqual({ reservations: [], turns: [] });
});

test.each([
  [{}, 'WithinBudget'],
  [{ isUnread: true }, 'OwnerUnknown'],
  [{ isUnread: true, override: '2030-01-01T00:00:00Z' }, 'Overridden'],
])('an owner that the view knows, but the round could not read: %j gives %s', ({ isUnread, override }, reason) => {
  const scene = Scene.statefulSet().change('app-0', { allowEvictionUntil: override });
  const pod = scene.topology.pods.get(NAMESPACE, 'app-0');
  const verdict = new ApprovalRound(scene, NAMESPACE, new Ahead(scene), () => 'id').decide({
    eviction: { namespace: NAMESPACE, name: pod.name },
    pod,
    serverTime: 0,
    unreadFleet: isUnread ? { kind: 'unknown', owner: pod.owner, pods: [pod], cause: 'pending' } : undefined,
  });
  expect(verdict.refusals?.[0].reason ?? verdict.reason).toBe(reason);
});

test('an approval records the size that its owner has now, and not the one in an earlier approval', () => {
  const scene = Scene.statefulSet().evict('app-0');
  scene.topology.statefulSets.put(workload('app', 5, { generation: 2 }));
  scene.evict('app-3');
  expect(scene.ledger.spec.reservations.map(({ owner }) => owner.wanted)).toEqual([6, 5]);
});

test('an approval puts nothing in the roster that the API server would drop', () => {
  const { roster } = Scene.statefulSet().evict('app-0').stop();
  expect(roster).toStrictEqual(Value.Clean(RosterSchema, structuredClone(roster)));
});
