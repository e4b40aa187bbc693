import { expect, test } from 'vitest';
import { NODES, pathOf, STATEFUL_SETS, ZONE_BUDGETS } from '../../src/kube/resources.js';
import { podTemplate } from '../../src/sandbox/workloads.js';
import { ZONE_LABEL } from '../../src/topology/zone.js';
import { AUTOSCALERS, shrink } from '../support/autoscalers.js';
import { useCluster, ZONES } from '../support/cluster.js';
import { onTestFinished } from '../support/current-test.js';
import { setImage } from '../support/rollout.js';

const cluster = useCluster({ nodesPerZone: 0 });

/** One pod on an old node in each zone, and an empty new node beside it. Its own topology key gives it its own turns. */
async function pool(spec = {}) {
  const ns = await cluster.namespace();
  const topologyKey = `example.com/${ns.name}`;
  const labelsIn = (zone: string) => ({ [ZONE_LABEL]: zone, [topologyKey]: zone, pool: ns.name });
  const add = (age: string) =>
    Promise.all(ZONES.map((zone) => cluster.sandbox.addNode(`${ns.name}-${age}-${zone}`, labelsIn(zone))));
  await add('old');
  await ns.statefulSet('kafka', 3, {
    spec: { template: podTemplate({ app: 'kafka' }, { nodeSelector: { pool: ns.name } }) },
  });
  await ns.budget('kafka', { topologyKey, ...spec });
  onTestFinished(() => ns.delete(ZONE_BUDGETS, 'kafka'));
  await add('new');
  const old = ZONES.map((zone) => `${ns.name}-old-${zone}`);
  const hinted = async () => {
    const nodes = await ns.client.list<Record<string, never>>(pathOf(NODES), { labelSelector: `pool=${ns.name}` });
    return nodes
      .flatMap(({ metadata }) => (metadata.annotations?.['zonewarden.io/autoscaler-hints'] ? metadata.name.at(-1) : []))
      .sort((a, b) => a.localeCompare(b))
      .join('');
  };
  const taint = (zone: string, key?: string) =>
    ns.client.mergePatch(pathOf(NODES, '', old[ZONES.indexOf(zone)]), {
      spec: { taints: key ? [{ key, effect: 'PreferNoSchedule' }] : null },
    });
  return { ns, old, hinted, taint };
}

async function replay(name: keyof typeof AUTOSCALERS, spec = {}) {
  const { ns, old } = await pool(spec);
  await expect.poll(async () => (await ns.condition('Backstopped'))?.status === 'True').toBe('backstop' in spec);
  ns.behave(() => ({ startMs: 5000 }));
  return shrink(name, ns, old);
}

test.concurrent.each([
  ['cluster-autoscaler', {}],
  ['cluster-autoscaler', { backstop: true }],
  ['karpenter', {}],
  ['karpenter', { backstop: true }],
])('from a quiet start, a replay of %s with %j abandons no drain and forces no pod', async (name, spec) => {
  expect(await replay(name, spec)).toEqual({ abandoned: 0, forced: 0 });
});

test.concurrent('a scale-up and a rolling update cause no hint until a node is tainted', async () => {
  const [growing, rolling, crashed] = [await pool(), await pool(), await pool()];
  for (const { ns } of [growing, rolling]) ns.holdReplacements();
  await growing.ns.patch(STATEFUL_SETS, 'kafka', { spec: { replicas: 4 } });
  await setImage(rolling.ns, 2);
  await expect.poll(() => rolling.ns.status()).toMatchObject({ disruptedZones: 'c' });
  // Its hints come last, so the others' would be there by now.
  await crashed.ns.setReady('kafka-0', false);
  await expect.poll(crashed.hinted).toBe('bc');
  expect([await growing.hinted(), await rolling.hinted()]).toEqual(['', '']);
  await rolling.taint('a', 'DeletionCandidateOfClusterAutoscaler');
  await expect.poll(rolling.hinted).toBe('a');
});

test('the turn outlives its leader, and passes to the zone that waits', async () => {
  const { hinted, taint } = await pool();
  await taint('b', 'DeletionCandidateOfClusterAutoscaler');
  await expect.poll(hinted).toBe('ac');
  await taint('a', 'DeletionCandidateOfClusterAutoscaler');
  const { replicas } = cluster.installation;
  const leader = replicas.find(({ daemon }) => daemon.log().includes('became the leader'));
  leader.daemon.signal('SIGTERM');
  await leader.daemon.exited;
  await expect.poll(() => cluster.metric(/autoscaler_turn.*zone="b"/)).toBe(1);
  expect(await hinted()).toBe('ac');
  await taint('b');
  await expect.poll(hinted).toBe('bc');
});

test('with turns switched off, the same replays abandon drains and force pods', async () => {
  await cluster.installation.upgrade({ autoscalerHints: { turns: false } });
  const [first, second] = await Promise.all([replay('cluster-autoscaler'), replay('karpenter')]);
  expect(first.abandoned).toBeGreaterThan(0);
  expect(second.forced).toBeGreaterThan(0);
});
