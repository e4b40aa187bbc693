// A Deployment of six pods, two in each zone, changes while every replica of the server is down.
import { expect, test } from 'vitest';
import { useCluster, ZONES } from '../support/cluster.js';
import { UnscheduledApp } from './support/unscheduled-app.js';

const cluster = useCluster({ nodesPerZone: 1, replicas: 1, values: { autoscalerHints: { enabled: false } } });

async function afterOutage(scaledAway: string, lost: string[]) {
  const app = new UnscheduledApp(await cluster.namespace());
  await app.begin();
  await cluster.installation.killAll();
  await app.scaleAway(scaledAway);
  for (const zone of lost) await app.lose(zone);
  await cluster.installation.startReplicas(1);
  return app;
}

test.each([
  ['a', 'b'],
  ['b', 'a'],
])('with a pod of %s scaled away and one of %s lost, every zone waits for the replacement', async (scaled, lost) => {
  const app = await afterOutage(scaled, [lost]);
  expect(await app.openZones()).toEqual([]);
  await app.start('c');
  await expect.poll(() => app.openZones()).toEqual(ZONES);
});
