// A Deployment of six pods, two in each zone, changes while every replica of the server is down.
import { expect, test } from 'vitest';
import { useCluster, ZONES } from '../support/cluster.js';
import { UnscheduledApp } from './support/unscheduled-app.js';

const cluster = useCluster({ nodesPerZone: 1, replicas: 1, values: { autoscalerHints: { enabled: false } } });

async function afterOutage(scaledAway: string, lost: string[], isRolled = false) {
  const app = new UnscheduledApp(await cluster.namespace());
  await app.begin();
  await cluster.installation.killAll();
  await app.scaleAway(scaledAway);
  for (const zone of lost) await app.lose(zone);
  if (isRolled) await app.roll();
  await cluster.revive(1);
  return app;
}

// Between them, the first two have the lost zone on either side of the other.
test('with a pod of a scaled away and one of b lost, every zone waits for the replacement', async () => {
  const app = await afterOutage('a', ['b']);
  expect(await app.openZones()).toEqual([]);
  await app.start('c');
  await expect.poll(() => app.openZones()).toEqual(ZONES);
});

test('with b scaled away, a lost and a rollout stuck, every zone waits, through a restart too', async () => {
  const app = await afterOutage('b', ['a'], true);
  expect(await app.openZones()).toEqual([]);
  await app.untilVacancies(2);
  await cluster.restart(1);
  expect(await app.openZones()).toEqual([]);
  await app.finishIn('c');
  await expect.poll(() => app.openZones()).toContain('c');
});

test('a replacement that is scheduled to a zone which has lost a pod since leaves its own zone held', async () => {
  const app = new UnscheduledApp(await cluster.namespace());
  await app.begin();
  await app.lose('b');
  // The server must have seen this loss before the next.
  await app.untilVacancies(1);
  await app.lose('a');
  await expect.poll(() => app.openZones()).toEqual([]);
  await app.start('a');
  await expect.poll(() => app.openZones()).toEqual(['b']);
});
