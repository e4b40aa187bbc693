// 24 nodes in three zones, emptied by `zonewarden drain` and by 24 parallel `kubectl drain` commands.
import { expect, test } from 'vitest';
import { NODES, pathOf } from '../../src/kube/resources.js';
import { useCluster, ZONES } from '../support/cluster.js';

const NODES_PER_ZONE = 8;
const PODS = 48;
const NAMES = ZONES.flatMap((zone) => Array.from({ length: NODES_PER_ZONE }, (_, index) => `${zone}${index + 1}`));

const cluster = useCluster({ nodesPerZone: NODES_PER_ZONE });

const cordon = (name: string, unschedulable: boolean) =>
  cluster.client.mergePatch(pathOf(NODES, '', name), { spec: { unschedulable } });

// Each node returns as soon as it is empty, since the pods' volumes tie them to their zones.
async function withKubectl() {
  await Promise.all(NAMES.map((name) => cordon(name, true)));
  await Promise.all(
    NAMES.map(async (name) => {
      await cluster.sandbox.kubectl(['drain', name, '--timeout=4m']);
      await cordon(name, false);
    }),
  );
}

async function withZonewarden() {
  const result = await cluster.zonewarden(['drain', '-l', 'kubernetes.io/os=linux', '--uncordon', '--timeout=4m']);
  expect(result).toMatchObject({ code: 0, stderr: '' });
}

test('zonewarden drain empties 24 nodes sooner than 24 parallel kubectl drains', { timeout: 600_000 }, async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet('kafka', PODS);
  await ns.budget();
  ns.behave(() => ({ startMs: 1000, stopMs: 500 }));

  const measure = async (drainAll: () => Promise<void>) => {
    const before = new Set((await ns.pods()).map(({ uid }) => uid));
    const witness = await ns.witness();
    const startedAt = performance.now();
    await drainAll();
    const seconds = (performance.now() - startedAt) / 1000;
    await ns.untilReady(PODS);
    await expect.poll(() => ns.reserved()).toEqual([]);
    expect((await ns.pods()).filter(({ uid }) => before.has(uid))).toEqual([]);
    expect(witness.mostZonesDown).toBe(1);
    return seconds;
  };
  const ours = await measure(withZonewarden);
  const theirs = await measure(withKubectl);

  const times = `zonewarden drain ${ours.toFixed(1)} s, kubectl drain ${theirs.toFixed(1)} s`;
  console.log(`${times}: ${(theirs / ours).toFixed(2)} times as fast, with one zone down at most`);
  expect(ours).toBeLessThan(theirs);
});
