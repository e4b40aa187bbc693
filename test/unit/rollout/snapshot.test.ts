import { expect, onTestFinished, test } from 'vitest';
import { planOf } from '../../../src/rollout/plan.js';
import { RolloutState } from '../../../src/rollout/state.js';
import { Topology } from '../../../src/topology/topology.js';
import { ZONE_LABEL } from '../../../src/topology/zone.js';
import { identity, node, ownerRef, pod, workload } from '../budget/support/objects.js';

test('an unready pod is not taken for broken while its node is lost', () => {
  const topology = new Topology();
  onTestFinished(() => topology.close());
  const state = new RolloutState(topology, undefined);
  const podSelector = { matchLabels: { app: 'app' } };
  const set = workload('db', 2, { labels: {}, podSelector, isOnDelete: true, isObserved: true, revision: 'v2' });
  topology.statefulSets.put(set);
  for (const [ordinal, zone] of ['a', 'b'].entries()) {
    topology.nodes.put({ ...node(zone), isDown: true });
    topology.pods.put(pod(`db-${ordinal}`, zone, { ready: false, owner: ownerRef('StatefulSet', 'db') }));
  }
  const spec = { selector: {}, maxUnavailable: 4, topologyKey: ZONE_LABEL };
  const rollout = { ...identity('db'), spec, status: {} };
  const plan = () => planOf(rollout, state.snapshotOf(rollout), Date.now());

  expect(plan().activity).toEqual({ reason: 'WaitingForPods' });
  topology.nodes.put(node('b'));
  expect(plan().memory.batch).toMatchObject({ isRepair: true, pods: [{ name: 'db-1' }] });
});
