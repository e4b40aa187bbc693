// Rolls the same StatefulSet with a ZoneRollout and with Kubernetes' RollingUpdate, one after the other.
import { expect, test } from 'vitest';
import { STATEFUL_SETS } from '../../src/kube/resources.js';
import { pause, systemClock } from '../../src/runtime/clock.js';
import { addZonalStatefulSet } from '../../src/sandbox/workloads.js';
import { useCluster, ZONES } from '../support/cluster.js';
import { ON_DELETE, setImage, TestRollout } from '../support/rollout.js';

const PODS = Number(process.env.BENCH_ROLLOUT_PODS ?? 300);
// Nine batches cap the ratio at 33. With a shorter delay, it measures how fast the sandbox can create pods.
const START_MS = Number(process.env.BENCH_ROLLOUT_START_MS ?? 4000);
const TARGET = 20;
const TIMEOUT_MS = 600_000 + PODS * START_MS * 2;

const cluster = useCluster();

test(`a ZoneRollout is at least ${TARGET} times faster than RollingUpdate`, { timeout: TIMEOUT_MS }, async () => {
  const namespace = await cluster.namespace();
  const set = { namespace: namespace.name, name: 'kafka', zones: ZONES, replicas: PODS, spec: ON_DELETE };
  await addZonalStatefulSet(cluster.sandbox, set);

  // Both kinds of rollout end by the StatefulSet controller's own count.
  const untilRolled = async () => {
    for (;;) {
      const { metadata, status } = await namespace.get(STATEFUL_SETS, 'kafka');
      const isCounted = status.observedGeneration === metadata.generation;
      if (isCounted && status.updatedReplicas === PODS && status.readyReplicas === PODS) return;
      await pause(systemClock, 100, cluster.sandbox.signal);
    }
  };
  let tag = 1;
  const measure = async (method: string) => {
    const witness = await namespace.witness();
    const startedAt = performance.now();
    await setImage(namespace, ++tag);
    await untilRolled();
    const seconds = (performance.now() - startedAt) / 1000;
    await expect.poll(() => witness.zonesDown()).toEqual([]);
    return { method, seconds, zonesDown: witness.mostZonesDown, podsDown: witness.mostPodsDownInAZone };
  };

  await untilRolled();
  namespace.behave(() => ({ startMs: START_MS }));
  const rollout = await TestRollout.create(namespace);
  const ramped = await measure('ZoneRollout');
  await namespace.budget();
  const budgeted = await measure('ZoneRollout, zone budget');
  await rollout.change({ growthFactor: 0 });
  const full = await measure('ZoneRollout, zone budget, growthFactor 0');
  await namespace.patch(STATEFUL_SETS, 'kafka', { spec: { updateStrategy: { type: 'RollingUpdate' } } });
  const builtIn = await measure('RollingUpdate');

  console.log(`${PODS} pods in ${ZONES.length} zones, ${START_MS} ms to start`);
  console.table(
    [builtIn, ramped, budgeted, full].map(({ method, seconds, zonesDown, podsDown }) => ({
      method,
      seconds: Number(seconds.toFixed(1)),
      'times faster': Number((builtIn.seconds / seconds).toFixed(1)),
      'most zones down': zonesDown,
      'most pods down': podsDown,
    })),
  );
  expect([ramped, budgeted, full].map(({ zonesDown }) => zonesDown)).toEqual([1, 1, 1]);
  expect(builtIn.seconds / ramped.seconds).toBeGreaterThanOrEqual(TARGET);
});
