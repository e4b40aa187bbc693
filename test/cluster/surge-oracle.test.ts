import { expect, test } from 'vitest';
import { CLAIMS, NAMESPACES, NODES as NODE_RESOURCE, pathOf } from '../../src/kube/resources.js';
import { forEachSettled } from '../../src/runtime/concurrency.js';
import { useCluster } from '../support/cluster.js';
import { addStorageClasses, registerNode, runStorage } from '../support/storage.js';
import { followRollout, isRolledOut, pathFor, refusalOf } from '../support/surge-cluster.js';
import { generateCases, generatePrivateCases, NODES } from '../support/surge-workloads.js';
import * as make from '../support/surge.js';

const SEED = Number(process.env.SURGE_SEED ?? 1);
const CASES = Number(process.env.SURGE_CASES ?? 132);
const AT_ONCE = 24;
const MENDED = ['host-port-surge', 'rwo-volume-surge', 'anti-affinity-surge'];
const rules = { 'spread-surge': 'enforce', 'capacity-surge': 'enforce', 'quota-surge': 'enforce' };

const cluster = useCluster({ replicas: 1, nodesPerZone: 0, values: { surge: { rules } } });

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
  'the webhook refuses exactly the workloads whose update the real controllers stop, and repair mode makes them roll',
  { timeout: 5000 * CASES },
  async () => {
    const { client, sandbox } = cluster;
    const cases = [
      ...generateCases(SEED, Math.round(CASES * 0.6)),
      ...generatePrivateCases(SEED, Math.round(CASES * 0.4)),
    ];
    const each = (work) => forEachSettled(cases, AT_ONCE, work);
    for (const [name, labels, spec] of NODES) await sandbox.addNode(name, labels, spec);
    await addStorageClasses(cluster);
    const attaching = new Set<string>();
    void runStorage(cluster, attaching).catch((error) => sandbox.signal.aborted || console.error(error));
    await each(async ({ namespace, around, nodes = [], awaitsVolume }) => {
      await sandbox.addNamespace(namespace);
      for (const { name, taints, allocatable } of nodes) {
        await sandbox.addNode(name, { owner: namespace }, { taints });
        if (allocatable)
          await client.mergePatch(pathOf(NODE_RESOURCE, '', name, 'status'), { status: { allocatable } });
        if (awaitsVolume) await registerNode(cluster, name);
      }
      if (awaitsVolume) attaching.add(namespace);
      sandbox.kubelets.behave(namespace, () => ({ awaitsVolume }));
      for (const object of around) await client.create(pathFor(object, namespace), object);
    });
    await expect
      .poll(async () =>
        (await client.list(pathOf(CLAIMS))).every(
          ({ spec, status }) => spec.storageClassName || status.phase === 'Bound',
        ),
      )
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
      rolled.push({ namespace, workload, path, trait, hangs, refusal, spec: JSON.stringify(workload.spec) });
    });

    const hung = rolled.filter(({ hangs }) => hangs);
    console.log(`seed ${SEED}: ${cases.length} generated, ${rolled.length} rolled, ${hung.length} hung`);
    expect(rolled.filter(({ hangs, refusal }) => hangs !== (refusal !== undefined))).toEqual([]);
    expect(rolled.length).toBeGreaterThanOrEqual(CASES * 0.7);
    for (const rule of [...MENDED, ...Object.keys(rules)]) {
      expect(hung.map(({ refusal }) => refusal).join()).toContain(rule);
    }
    for (const { path } of hung) expect(isRolledOut(await client.get(path)), `${path} is still stuck`).toBe(false);

    const mendable = hung.filter(({ refusal }) => MENDED.some((rule) => refusal.includes(rule)));
    await forEachSettled(mendable, AT_ONCE, async ({ namespace, workload, path }) => {
      await client.mergePatch(pathOf(NAMESPACES, '', namespace), {
        metadata: { labels: { 'zonewarden.io/surge': 'repair' } },
      });
      const touch = () => client.mergePatch(path, { metadata: { annotations: { again: 'true' } } });
      await expect
        .poll(async () => (await touch()).metadata.annotations)
        .toHaveProperty(['zonewarden.io/surge-repair']);
      expect(await followRollout(client, namespace, workload), path).toBe('finished');
    });
  },
);
