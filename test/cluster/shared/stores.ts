// A client writes to real stores and reads back, while their nodes are drained under `adopt`'s budget, or one with no `copies`.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { nats, withCredentials } from '../support/nats.js';
import { DRAINS, eventually, protect, protectWithoutCopies, underLoad, untilAllReady } from '../support/stores.js';
import { valkeyCluster } from '../support/valkey-cluster.js';
import { cluster } from './cluster.js';

const UNHARMED = { failedWrites: 0, failedReads: 0, lost: 0 };
// Longer than kubectl waits between tries.
const KUBECTL_RETRY_MS = 6000;

describe.concurrent('under load', { timeout: 420_000 }, () => {
  test('NATS in its default placement fails no write', async () => {
    const store = await nats(await cluster.namespace());
    await protect(store);
    const result = await underLoad(store, DRAINS.zonewarden);
    expect(result).toMatchObject({ ...UNHARMED, moved: 9 });
    expect(result.waves).toBeGreaterThan(3);
    expect(result.waves).toBeLessThanOrEqual(9);
  });

  test('NATS fails writes in the first zone without copies', async () => {
    const store = await nats(await cluster.namespace());
    await protectWithoutCopies(store);
    const result = await underLoad(store, DRAINS.firstZone);
    expect(result.failedWrites).toBeGreaterThan(0);
  });

  test('NATS with unique_tag, behind TLS and a password, goes in three waves that wait for it to catch up', async () => {
    const ns = await cluster.namespace();
    const store = await nats(ns, { hasUniqueTag: true, isSecured: true });
    await protect(store, withCredentials);
    const before = await ns.pods();
    const unmoved = async () => (await ns.pods()).filter((pod) => before.some(({ uid }) => uid === pod.uid));

    async function holdUpFirstWave() {
      const { name, reconnect } = await store.cutOffNext();
      await untilAllReady(ns, 9);
      const [next] = await unmoved();
      await eventually(async () =>
        expect(await ns.dryRun(next.name)).toEqual({
          code: 429,
          message: expect.stringContaining(`check caught-up: ${name} answered with HTTP 503`),
        }),
      );
      await sleep(KUBECTL_RETRY_MS);
      expect((await unmoved()).filter((pod) => !pod.terminatingSince)).toHaveLength(6);
      await reconnect();
    }
    const drain = () => Promise.all([holdUpFirstWave(), DRAINS.kubectl(store)]);
    // A pod that kubectl was just refused still joins its zone's wave.
    const result = await underLoad(store, drain, { startMs: KUBECTL_RETRY_MS });
    expect(result).toMatchObject({ ...UNHARMED, moved: 9, waves: 3 });
  });

  test('a Valkey cluster with a shard in one zone loses no write', async () => {
    const store = await valkeyCluster(await cluster.namespace());
    await protect(store);
    const result = await underLoad(store, DRAINS.zonewarden);
    expect(result, store.history()).toMatchObject({ ...UNHARMED, moved: 6 });
    expect(result.waves).toBeLessThanOrEqual(6);
  });

  test('a Valkey cluster loses acknowledged writes in the first zone without copies', async () => {
    const store = await valkeyCluster(await cluster.namespace());
    await protectWithoutCopies(store);
    const result = await underLoad(store, DRAINS.firstZone);
    expect(result.lost).toBeGreaterThan(0);
  });
});
