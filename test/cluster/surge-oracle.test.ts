import { expect, test } from 'vitest';
import { CLAIMS, NAMESPACES, pathOf } from '../../src/kube/resources.js';
import { forEachSettled } from '../../src/runtime/concurrency.js';
import { useCluster } from '../support/cluster.js';
import { followRollout, isRolledOut, pathFor, refusalOf } from '../support/surge-cluster.js';
import { generateCases, NODES } from '../support/surge-workloads.js';
import * as make from '../support/surge.js';

const SEED = Number(process.env.SURGE_SEED ?? 1);
const AT_ONCE = 16;

const cluster = useCluster({ replicas: 1, nodesPerZone: 0 });

/** Watches deliver in order, so a verdict that needs the last pod, claim and volume proves that the others are in. */
async function untilViewIsCurrent() {
  const { client } = cluster;
  const nodeAffinity = { required: { nodeSelectorTerms: [make.having(make.ZONE, 'In', 'a')] } };
  for (const object of [
    make.volume('last', 'ReadWriteMany', { nodeAffinity }),
    make.claim('ReadWriteMany', { volumeName: 'last' }),
    make.neighbour('a1', make.port(80)),
  ]) {
    await client.create(pathFor(object, 'default'), object);
  }
  const probe = make.deployment(1, { ...make.port(80), ...make.mounts() });
  await expect.poll(() => refusalOf(client, 'default', probe)).toContain('1 eligible node');
}

test(
  'the webhook refuses exactly the workloads whose update the real scheduler stops',
  { timeout: 600_000 },
  async () => {
    const { client, sandbox } = cluster;
    const cases = generateCases(SEED, 168);
    const each = (work) => forEachSettled(cases, AT_ONCE, work);
    for (const [name, labels, spec] of NODES) await sandbox.addNode(name, labels, spec);
    await each(async ({ namespace, around }) => {
      await sandbox.addNamespace(namespace);
      for (const object of around) await client.create(pathFor(object, namespace), object);
    });
    await expect
      .poll(async () => (await client.list(pathOf(CLAIMS))).every(({ status }) => status.phase === 'Bound'))
      .toBe(true);
    await untilViewIsCurrent();

    const rolled = [];
    await each(async ({ namespace, trait, workload }) => {
      const refusal = await refusalOf(client, namespace, workload);
      await client.mergePatch(pathOf(NAMESPACES, '', namespace), {
        metadata: { labels: { 'zonewarden.io/surge': 'off' } },
      });
      await client.create(pathFor(workload, namespace), workload);
      // One that never starts in full has no first update to judge.
      if ((await followRollout(client, namespace, workload)) === 'stuck') return;
      const path = pathFor(workload, namespace, 'web');
      await client.mergePatch(path, { spec: { template: { metadata: { annotations: { release: '2' } } } } });
      const hangs = (await followRollout(client, namespace, workload)) === 'stuck';
      rolled.push({ path, trait, hangs, refusal, spec: JSON.stringify(workload.spec) });
    });

    const hung = rolled.filter(({ hangs }) => hangs);
    console.log(`seed ${SEED}: ${cases.length} generated, ${rolled.length} rolled, ${hung.length} hung`);
    expect(rolled.filter(({ hangs, refusal }) => hangs !== (refusal !== undefined))).toEqual([]);
    expect(rolled.length).toBeGreaterThanOrEqual(100);
    for (const rule of ['host-port-surge', 'rwo-volume-surge', 'anti-affinity-surge']) {
      expect(hung.map(({ refusal }) => refusal).join()).toContain(rule);
    }
    for (const { path } of hung) expect(isRolledOut(await client.get(path)), `${path} is still stuck`).toBe(false);
  },
);
