// Real stores under load, drained under the budget that `adopt` prints, and under one with no `copies`.
import { expect, test } from 'vitest';
import { etcdStore } from '../cluster/support/applications.js';
import { nats } from '../cluster/support/nats.js';
import { DRAINS, protect, protectWithoutCopies, underLoad } from '../cluster/support/stores.js';
import { valkeyCluster } from '../cluster/support/valkey-cluster.js';
import { addBuiltIn } from '../support/adoption.js';
import { useCluster } from '../support/cluster.js';
import { report } from './support/figures.js';
import { mongoDb } from './support/mongodb.js';
import { openSearch } from './support/opensearch.js';
import { zooKeeper } from './support/zookeeper.js';

const UNHARMED = { failedWrites: 0, failedReads: 0, lost: 0 };
// Past kubectl's 5 s between tries, as a real pod's start is.
const START = { startMs: 6000 };
const PATCH = 'sleep 10';
const STORES = [
  { title: 'NATS', start: nats },
  { title: 'NATS with unique_tag', start: (ns) => nats(ns, { hasUniqueTag: true }), spansZones: true },
  { title: 'Valkey', start: valkeyCluster },
  { title: 'OpenSearch', start: openSearch },
  { title: 'OpenSearch with awareness', start: (ns) => openSearch(ns, { isZoneAware: true }), spansZones: true },
];
// Every member holds all the data, so these need no `copies`.
const QUORUMS = [
  { title: 'etcd', start: etcdStore },
  { title: 'ZooKeeper', start: zooKeeper },
  { title: 'MongoDB', start: mongoDb },
];

const cluster = useCluster({ nodesPerZone: 0 });

async function measure(title: string, store, drain) {
  const result = await underLoad(store, drain, START);
  const { seconds, waves, writes, failedWrites, failedReads, lost } = result;
  report(title, [
    `${seconds} s, ${waves} waves, ${failedWrites} of ${writes} writes failed, ${lost} lost, ${failedReads} reads failed`,
  ]);
  expect(result.moved).toBe(store.size);
  return result;
}

for (const { title, start, spansZones } of STORES) {
  test.for(['zonewarden', 'kubectl'])(`${title}, by %s drain`, async (tool, { task }) => {
    const store = await start(await cluster.namespace());
    await protect(store);
    const result = await measure(task.name, store, DRAINS[tool]);
    expect(result, store.history?.()).toMatchObject({ ...UNHARMED, ...(spansZones && { waves: 3 }) });
  });

  if (spansZones) continue;
  test(`${title}, without copies`, async ({ task }) => {
    const store = await start(await cluster.namespace());
    await protectWithoutCopies(store);
    const { failedWrites, lost } = await measure(task.name, store, DRAINS.zonewarden);
    expect(failedWrites + lost).toBeGreaterThan(0);
  });
}

test('Redis with a disk, by zonewarden drain', async ({ task }) => {
  const store = await valkeyCluster(await cluster.namespace(), 'redis');
  await protect(store);
  expect(await measure(task.name, store, DRAINS.zonewarden)).toMatchObject(UNHARMED);
});

for (const { title, start } of QUORUMS) {
  test(`${title}, by zonewarden drain`, async ({ task }) => {
    const store = await start(await cluster.namespace());
    await protect(store);
    expect(await measure(task.name, store, DRAINS.zonewarden)).toMatchObject({ ...UNHARMED, waves: 3 });
  });
}

test('patching every node under NATS, beside a built-in budget of one', async () => {
  const patchAll = async (title: string, hasUniqueTag: boolean, guard) => {
    const store = await nats(await cluster.namespace(), { hasUniqueTag, hasNodePerPod: true });
    await guard(store);
    return measure(`Patching nine nodes: ${title}`, store, () => DRAINS.patch(store, PATCH));
  };
  const builtIn = await patchAll('a built-in budget of one', false, ({ ns, name, labels }) =>
    addBuiltIn(ns, name, { maxUnavailable: 1 }, labels),
  );
  const crowded = await patchAll('a zone budget', false, protect);
  const spread = await patchAll('a zone budget, with unique_tag', true, protect);
  expect(crowded).toMatchObject(UNHARMED);
  expect(crowded.waves).toBeLessThanOrEqual(builtIn.waves);
  expect(spread).toMatchObject({ ...UNHARMED, waves: 3 });
});
