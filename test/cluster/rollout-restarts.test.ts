import { expect, test } from 'vitest';
import { pathOf, PODS, ZONE_ROLLOUTS } from '../../src/kube/resources.js';
import { useCluster } from '../support/cluster.js';
import { breakTags, kafka, ON_DELETE, setImage, TestRollout } from '../support/rollout.js';

// With no budgets, nothing but the rollout itself keeps the zones apart.
const cluster = useCluster({ values: { budgets: { enabled: false } } });

async function given(replicas: number, spec = {}) {
  const namespace = await cluster.namespace();
  await namespace.statefulSet('kafka', replicas, { spec: ON_DELETE });
  const rollout = await TestRollout.create(namespace, spec);
  await rollout.until('Complete');
  return { namespace, rollout, witness: await namespace.witness() };
}

async function leader() {
  const leads = async (replica) =>
    /^zonewarden_leader 1/m.test(await (await fetch(`${replica.healthUrl}/metrics`)).text());
  for (const replica of cluster.installation.replicas) if (await leads(replica)) return replica;
  throw new Error('no replica leads');
}

test('a rollout does not start on a zone while another is disrupted', async () => {
  const { namespace, rollout, witness } = await given(6, { paused: true });
  namespace.behave(() => ({ stopMs: Infinity }));
  await namespace.delete(PODS, 'kafka-2');
  await setImage(namespace, 2);
  await rollout.change({ paused: false });
  await rollout.until('WaitingForPods', 'zone c (kafka-2 terminating)');
  namespace.holdReplacements();
  await rollout.until('WaitingForPods', 'zone c (kafka-2 not ready)');
  expect(rollout.left).toEqual(kafka(2));
  namespace.releaseReplacements();
  await rollout.untilComplete(2);
  expect(rollout.left).toEqual(kafka(2, 3, 0, 4, 1, 5));
  expect(witness.mostZonesDown).toBe(1);
});

test('a leader does nothing until its view is as new as the one that wrote the status', async () => {
  const { namespace, rollout } = await given(3, { paused: true });
  await setImage(namespace, 2);
  await rollout.until('Paused');
  const setPodsVersion = (podsVersion: string) =>
    cluster.client.mergePatch(pathOf(ZONE_ROLLOUTS, namespace.name, 'kafka', 'status'), { status: { podsVersion } });
  await setPodsVersion('999999999');
  await rollout.change({ paused: false });
  const waited = await namespace.kubectl(['wait', '--for=condition=Progressing', 'zonerollout/kafka', '--timeout=2s']);
  expect(waited.stderr).toContain('timed out');
  expect(rollout.left).toEqual([]);
  await setPodsVersion('1');
  await rollout.untilComplete(2);
});

test('a frozen leader is succeeded, and does no harm when it wakes', async () => {
  const { namespace, rollout, witness } = await given(9);
  const idle = await given(3);
  namespace.holdReplacements();
  await setImage(namespace, 2);
  await rollout.until('WaitingForPods', 'kafka-6 not ready');
  const frozen = await leader();
  frozen.daemon.signal('SIGSTOP');

  // A replica that does not lead withdraws Complete.
  await setImage(idle.namespace, 2);
  await expect.poll(() => idle.rollout.condition('Complete')).toMatchObject({ status: 'False' });
  expect((await idle.rollout.condition('Complete')).reason).toBe('TemplateChanging');

  namespace.behave((pod) => ({ startMs: pod.node[0] === 'b' ? Infinity : 0 }));
  await rollout.until('WaitingForPods', 'zone b (kafka-1 not ready, kafka-4 not ready, kafka-7 not ready)');
  frozen.daemon.signal('SIGCONT');
  namespace.releaseReplacements();
  await rollout.untilComplete(2);
  expect(rollout.left).toEqual(kafka(6, 3, 0, 7, 4, 1, 8, 5, 2));
  expect(witness.mostZonesDown).toBe(1);
});

test('the ramp and the deadline survive a restart', async () => {
  const { namespace, rollout, witness } = await given(12);
  const stuck = await given(3);
  const idle = await given(3);
  breakTags(stuck.namespace, 'bad');
  await setImage(stuck.namespace, 'bad');
  namespace.holdReplacements();
  await setImage(namespace, 2);
  await rollout.until('WaitingForPods', 'kafka-9 not ready');
  await stuck.rollout.until('WaitingForPods', 'kafka-0 not ready');
  await expect.poll(() => stuck.rollout.status()).toMatchObject({ lastProgress: { updatedPods: 1 } });
  const { lastProgress } = await stuck.rollout.status();

  await cluster.installation.killAll();
  await namespace.setReady('kafka-9', true);
  await stuck.rollout.change({ progressDeadlineSeconds: 1 });
  await setImage(idle.namespace, 2);
  // Nobody is there to withdraw the previous Complete, but the generation shows that it is old.
  const described = '--for=jsonpath={.status.statefulSets[?(@.name=="kafka")].generation}=2';
  const waitForGeneration = (timeout: string) =>
    idle.namespace.kubectl(['wait', 'zonerollout/kafka', described, timeout]);
  expect((await waitForGeneration('--timeout=1s')).stderr).toContain('timed out');
  await cluster.revive(1);
  expect((await waitForGeneration('--timeout=60s')).code).toBe(0);
  await rollout.until('WaitingForPods', 'zone a (kafka-3 not ready, kafka-6 not ready)');
  await stuck.rollout.until('ProgressDeadlineExceeded', 'kafka-0 not ready');
  expect(await stuck.rollout.status()).toMatchObject({ lastProgress });
  expect(await cluster.metric(/^zonewarden_rollout_stalled/)).toBe(1);

  namespace.releaseReplacements();
  await rollout.untilComplete(2);
  expect(rollout.left).toEqual(kafka(9, 6, 3, 0, 10, 7, 4, 1, 11, 8, 5, 2));
  expect(witness.mostZonesDown).toBe(1);
});
