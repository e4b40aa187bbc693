import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { NODES, pathOf, STATEFUL_SETS, ZONE_ROLLOUTS } from '../../src/kube/resources.js';
import { TestNamespace, useCluster } from '../support/cluster.js';
import { Faults } from '../support/faults.js';
import { randomSource } from '../support/random.js';

const SEED = Number(process.env.SEED ?? 1);
// Every kind of fault happens at least once, however short the time.
const SECONDS = Number(process.env.SOAK_SECONDS ?? 0);
const REQUESTED_MIB = 320;
const PER_ZONE = SECONDS > 0 ? 10 : 4;
const PAUSE_MS = SECONDS > 0 ? 1000 : 4000;
const WORKLOADS = [
  { pods: 3 * PER_ZONE, maxUnavailable: '100%', limit: PER_ZONE },
  { pods: 3 * PER_ZONE, maxUnavailable: '50%', limit: PER_ZONE / 2 },
  { pods: 12, maxUnavailable: 2, limit: 2, rolls: true },
  // Its namespace fails open.
  { pods: 12, maxUnavailable: '100%', limit: 4, backstop: true },
];

const cluster = useCluster({ replicas: 0 });
const retry = () => sleep(300);

/** Evicts the pods that are on the node now. The UID precondition rules out the one stated limit of the rule. */
async function drain(ns: TestNamespace, node: string) {
  const pods = (await ns.pods().catch(() => [])).filter(
    (pod) => pod.node === node && pod.ready && !pod.terminatingSince,
  );
  const evictions = pods.map(async ({ name, uid }) => {
    for (; ; await retry()) {
      const { code } = await ns.evict(name, { deleteOptions: { preconditions: { uid } } }).catch(() => ({ code: 0 }));
      if ([201, 404, 409].includes(code)) return code === 201;
    }
  });
  return (await Promise.all(evictions)).filter(Boolean).length;
}

async function residentMiB({ healthUrl }) {
  const page = await (await fetch(`${healthUrl}/metrics`)).text();
  return Number(/^process_resident_memory_bytes (\d+)/m.exec(page)[1]) / 2 ** 20;
}

test(
  'under every fault the rule holds, and afterwards every drain finishes and nothing is left',
  { timeout: (SECONDS + 900) * 1000 },
  async () => {
    const random = randomSource(SEED);
    const faults = new Faults(cluster, random);
    await faults.start();
    const workloads = [];
    for (const { pods, maxUnavailable, limit, rolls, backstop } of WORKLOADS) {
      const ns = await cluster.namespace(backstop && {});
      await ns.statefulSet('kafka', pods, { spec: { updateStrategy: { type: 'OnDelete' } } });
      await ns.budget('kafka', { maxUnavailable, backstop });
      await expect.poll(async () => (await ns.condition('FailsClosed')).status).toBe('True');
      if (rolls)
        await ns.create(ZONE_ROLLOUTS, 'kafka', {
          spec: { selector: { matchLabels: { app: 'kafka' } }, maxUnavailable: 4 },
        });
      ns.behave(() => ({ startMs: Math.random() * 200 }));
      workloads.push({ ns, pods, limit, rolls, witness: await ns.witness() });
    }

    const over = new AbortController();
    let evictions = 0;
    const drains = workloads.flatMap(({ ns }) =>
      ['a1', 'a2', 'b1', 'b2', 'c1', 'c2'].map(async (node) => {
        for (; !over.signal.aborted; await sleep(PAUSE_MS)) {
          const count = await drain(ns, node);
          evictions += count;
        }
      }),
    );
    const rolled = workloads.find(({ rolls }) => rolls).ns;
    const memory = [];
    const endAt = performance.now() + SECONDS * 1000;
    do {
      const template = { metadata: { annotations: { round: `${memory.length}` } } };
      // The drains share its connections, and may keep it waiting past its time.
      await expect.poll(() => rolled.patch(STATEFUL_SETS, 'kafka', { spec: { template } })).toBeDefined();
      for (
        const kinds = Object.values(faults.kinds);
        kinds.length > 0;
        await sleep(random(SECONDS > 0 ? 6000 : 1000))
      ) {
        await kinds.splice(random(kinds.length), 1)[0]();
      }
      memory.push(await residentMiB(faults.replicas[0]));
    } while (performance.now() < endAt);
    for (let outage = 0; outage < 2 + SECONDS / 30; outage++) {
      await faults.killAll();
      await sleep(1000 + random(2000));
    }
    await cluster.expireLease();
    const underFaults = evictions;
    over.abort();
    await Promise.all(drains);
    await cluster.sandbox.kubectl([
      'wait',
      '-n',
      rolled.name,
      '--for=condition=Complete',
      'zonerollout/kafka',
      '--timeout=5m',
    ]);

    const gaps = workloads.reduce((sum, { witness }) => sum + witness.gaps, 0);
    process.stdout.write(
      `seed ${SEED}: ${underFaults} evictions in ${memory.length} rounds of faults, ${gaps} gaps in the witnesses' watches, resident MiB ${memory.map(Math.round).join(' ')}\n`,
    );
    expect(underFaults).toBeGreaterThan(20);
    for (const { ns, pods, limit, witness } of workloads) {
      await ns.untilReady(pods);
      expect(witness.mostZonesDown).toBe(1);
      expect(witness.mostPodsDownInAZone).toBeLessThanOrEqual(limit);
      await expect.poll(() => ns.reserved(), { timeout: 180_000 }).toEqual([]);
      await expect.poll(async () => JSON.stringify(await ns.pods())).not.toContain('zonewarden.io/released');
    }
    await expect
      .poll(async () =>
        JSON.stringify(
          (await cluster.client.list<Record<string, never>>(pathOf(NODES))).map(({ metadata }) => metadata.annotations),
        ),
      )
      .not.toContain('zonewarden.io');
    // Growth needs two rounds to show, so one round is held only to the chart's memory request.
    const mostMiB = memory.length > 1 ? Math.min(REQUESTED_MIB, memory[0] * 1.25) : REQUESTED_MIB;
    expect(memory.at(-1)).toBeLessThan(mostMiB);

    // Idle, it writes nothing between three renewals of the Lease.
    const writes = () => faults.proxies.flatMap(({ calls }) => calls).filter(({ method }) => method !== 'GET');
    await expect
      .poll(async () => {
        for (const { calls } of faults.proxies) calls.length = 0;
        while (writes().length < 3) await retry();
        return writes().filter(({ url }) => !url.includes('/leases/'));
      })
      .toEqual([]);
  },
);
