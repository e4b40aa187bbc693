// Real stores under load, through both kinds of drain, with `copies` and without.
import { expect, test } from 'vitest';
import { nats, NATS_BUDGET } from '../cluster/support/nats.js';
import { DRAINS, protect, underLoad, withoutCopies } from '../cluster/support/stores.js';
import { VALKEY_BUDGET, valkeyCluster } from '../cluster/support/valkey-cluster.js';
import { addBuiltIn } from '../support/adoption.js';
import { useCluster } from '../support/cluster.js';
import { report } from './support/figures.js';
import { OPENSEARCH_BUDGET, openSearch } from './support/opensearch.js';

const UNHARMED = { failedWrites: 0, failedReads: 0, lost: 0 };
// Past kubectl's 5 s between tries, as a real pod's start is.
const START = { startMs: 6000 };
const PATCH = 'sleep 10';
const STORES = [
  { title: 'NATS', start: (ns) => nats(ns), budget: NATS_BUDGET },
  {
    title: 'NATS with unique_tag',
    start: (ns) => nats(ns, { hasUniqueTag: true }),
    budget: NATS_BUDGET,
    spansZones: true,
  },
  { title: 'Valkey', start: valkeyCluster, budget: VALKEY_BUDGET },
  { title: 'OpenSearch', start: (ns) => openSearch(ns), budget: OPENSEARCH_BUDGET },
  {
    title: 'OpenSearch with awareness',
    start: (ns) => openSearch(ns, { isZoneAware: true }),
    budget: OPENSEARCH_BUDGET,
    spansZones: true,
  },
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

for (const { title, start, budget, spansZones } of STORES) {
  test.for(['zonewarden', 'kubectl'])(`${title}, by %s drain`, async (tool, { task }) => {
    const store = await start(await cluster.namespace());
    await protect(store, budget);
    const result = await measure(task.name, store, DRAINS[tool]);
    expect(result).toMatchObject({ ...UNHARMED, ...(spansZones && { waves: 3 }) });
  });

  if (spansZones) continue;
  test(`${title}, without copies`, async ({ task }) => {
    const store = await start(await cluster.namespace());
    await protect(store, withoutCopies(budget));
    const { failedWrites, lost } = await measure(task.name, store, DRAINS.zonewarden);
    expect(failedWrites + lost).toBeGreaterThan(0);
  });
}

test('patching every node under NATS, beside a built-in budget of one', async () => {
  const patchAll = async (title: string, hasUniqueTag: boolean, guard) => {
    const store = await nats(await cluster.namespace(), { hasUniqueTag, hasNodePerPod: true });
    await guard(store);
    return measure(`Patching nine nodes: ${title}`, store, () => DRAINS.patch(store, PATCH));
  };
  const ours = (store) => protect(store, NATS_BUDGET);
  const builtIn = await patchAll('a built-in budget of one', false, ({ ns, name, labels }) =>
    addBuiltIn(ns, name, { maxUnavailable: 1 }, labels),
  );
  const crowded = await patchAll('a zone budget', false, ours);
  const spread = await patchAll('a zone budget, with unique_tag', true, ours);
  expect(crowded).toMatchObject(UNHARMED);
  expect(crowded.waves).toBeLessThanOrEqual(builtIn.waves);
  expect(spread).toMatchObject({ ...UNHARMED, waves: 3 });
});
