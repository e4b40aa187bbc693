import { expect, test } from 'vitest';
import { BACKOFF_POLICIES } from '../../src/kube/resources.js';
import { useCluster } from '../support/cluster.js';
import { CrashingPod } from './support/crashing-pod.js';

const cluster = useCluster({ kubernetesVersion: '1.30', replicas: 1, nodesPerZone: 1 });

test('on a Kubernetes that cannot resize pods, they are still annotated, and the policy says what to do', async () => {
  const ns = await cluster.namespace();
  const labels = { app: 'game' };
  const status = async () => (await ns.get(BACKOFF_POLICIES, 'games')).status;
  await ns.create(BACKOFF_POLICIES, 'games', { spec: { selector: { matchLabels: labels } } });
  await expect.poll(status).toBeDefined();
  const pod = await CrashingPod.create(ns, 'game', {}, { labels });
  await pod.exit();

  expect((await pod.get()).metadata.annotations).toMatchObject({ 'zonewarden.io/backoff-policy': 'games' });
  const conditions = [{ message: expect.stringContaining('1.33 or later') }];
  await expect.poll(status).toMatchObject({ problems: 'ResizeUnsupported', conditions });
});
