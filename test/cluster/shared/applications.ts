// A client writes to a real etcd and a real Valkey while every node is drained at once and the pods are then rolled.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { podTemplate } from '../../../src/sandbox/workloads.js';
import { ZONE_LABEL } from '../../../src/topology/zone.js';
import { ZONES, type TestNamespace } from '../../support/cluster.js';
import { ON_DELETE, setImage, TestRollout } from '../../support/rollout.js';
import { etcd, valkey } from '../support/applications.js';
import { cluster } from './cluster.js';

async function roll(ns: TestNamespace, pods: number) {
  const rollout = await TestRollout.create(ns);
  await setImage(ns, 2);
  await expect.poll(() => rollout.left.length, { timeout: 150_000 }).toBe(pods);
  await rollout.untilComplete(2);
}

async function drainAndRoll(system: typeof etcd | typeof valkey, isProtected: boolean) {
  const ns = await cluster.namespace();
  const addNodes = (age: string) =>
    Promise.all(
      ZONES.map((zone) => cluster.sandbox.addNode(`${ns.name}-${age}-${zone}`, { [ZONE_LABEL]: zone, pool: ns.name })),
    );
  await addNodes('old');
  const { zones, pods, write, check } = await system(ns);
  const template = podTemplate({ app: 'kafka' }, { nodeSelector: { pool: ns.name } });
  await ns.statefulSet('kafka', zones.length, { zones, spec: { template, ...ON_DELETE } });
  await ns.budget('kafka', isProtected ? { minAvailable: 'Majority', checks: [check] } : { minAvailable: 0 });
  await expect.poll(write).toBe(true);
  await addNodes('new');

  const writes = { taken: 0, failed: 0 };
  let fewestRunning = zones.length;
  let isDone = false;
  const client = (async () => {
    for (; !isDone; await sleep(50)) writes[(await write()) ? 'taken' : 'failed'] += 1;
  })();
  const counter = setInterval(() => (fewestRunning = Math.min(fewestRunning, pods.running.size)), 10);
  try {
    // The largest zone goes first, and stays out until the client has felt it.
    pods.isHeld = true;
    const drain = (zone: string) => cluster.sandbox.kubectl(['drain', `${ns.name}-old-${zone}`]);
    const drains = [drain('a')];
    const leaving = Math.min(zones.filter((zone) => zone === 'a').length, isProtected ? 2 : 3);
    await expect.poll(() => pods.running.size + pods.stopping.size).toBeLessThanOrEqual(zones.length - leaving);
    drains.push(drain('b'), drain('c'));
    const { taken } = writes;
    await expect.poll(() => writes.failed > 0 || writes.taken > taken + 20).toBe(true);
    pods.isHeld = false;
    await Promise.all(drains);
    await ns.untilReady(zones.length);

    if (isProtected || writes.failed === 0) await roll(ns, zones.length);
  } finally {
    isDone = true;
    clearInterval(counter);
    await client;
    await pods.close();
  }
  return { ...writes, fewestRunning };
}

test.concurrent(
  'Valkey fails no write with a floor and a check, and fails some without',
  { timeout: 300_000 },
  async () => {
    const [guarded, unguarded] = await Promise.all([drainAndRoll(valkey, true), drainAndRoll(valkey, false)]);
    expect(guarded).toMatchObject({ failed: 0, fewestRunning: 2 });
    expect(unguarded.failed).toBeGreaterThan(0);
  },
);

test.concurrent(
  'etcd keeps its quorum with a floor and a check, and loses it without',
  { timeout: 300_000 },
  async () => {
    const [guarded, unguarded] = await Promise.all([drainAndRoll(etcd, true), drainAndRoll(etcd, false)]);
    expect(guarded).toMatchObject({ failed: 0, fewestRunning: 3 });
    expect(unguarded.failed).toBeGreaterThan(0);
    expect(unguarded.fewestRunning).toBe(2);
  },
);
