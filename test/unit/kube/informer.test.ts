import { expect, onTestFinished, test } from 'vitest';
import { ApiError } from '../../../src/kube/client.js';
import { Collection } from '../../../src/kube/collection.js';
import { identityOf } from '../../../src/kube/identity.js';
import { InformerSet } from '../../../src/kube/informer-set.js';
import { DEPLOYMENTS, NAMESPACES, NODES, PODS, STATEFUL_SETS } from '../../../src/kube/resources.js';
import { pause } from '../../../src/runtime/clock.js';
import { ManualClock } from '../../support/clock.js';

const at = (version: number) => ({ metadata: { name: 'a', uid: 'a', resourceVersion: `${version}` } });

/** An API server that lists from its watch cache, and reads single objects from etcd. Nodes may only be listed. */
async function followed(resources = [NODES, PODS]) {
  const clock = new ManualClock();
  const api = { reads: 0, cached: at(900), stored: at(900), revision: () => 1000 + Math.floor(clock.now() / 1000) };
  let watches = 0;
  const client = {
    on: () => client,
    each: async (_path, _query, onItem) => (onItem(api.cached), `${api.revision()}`),
    get: async () => (api.reads++, { metadata: { resourceVersion: `${api.revision()}` } }),
    find: async (path) => (path.includes('nodes') ? Promise.reject(new ApiError(403, 'forbidden')) : api.stored),
    // The watches end in a different order each time.
    stream: (path) => pause(clock, Number(/timeoutSeconds=(\d+)/.exec(path)[1]) * 1000 + ((watches++ * 37) % 100)),
  };
  const over = new AbortController();
  onTestFinished(() => over.abort());
  const view = new InformerSet({ client, clock, signal: over.signal, log: { warn: () => undefined } });
  for (const resource of resources) view.add({ resource, into: new Collection(), trim: identityOf });
  await clock.advance(50_000);
  return { clock, api, view };
}

test.each([
  ['stands still', 1050],
  ['follows etcd back', 500],
])('a watch cache from before a restore of etcd is not trusted, whether its version %s', async (_, revision) => {
  const { clock, api, view } = await followed();
  Object.assign(api, { stored: at(400), revision: () => revision });
  await clock.advance(65_000);
  expect(view.stale()).toContainEqual(expect.stringMatching(/^pods .*restart the API server/));

  api.revision = () => 2000;
  await clock.advance(60_000);
  expect(view.isStale(), 'once etcd has passed the version that was lost').toBe(true);
  api.cached = api.stored;
  await clock.advance(5000);
  expect(view.stale()).toEqual([]);
});

test('an etcd in which nothing changes keeps the view fresh', async () => {
  const { clock, api, view } = await followed();
  api.revision = () => 1050;
  await clock.advance(200_000);
  expect(view.stale()).toEqual([]);
});

test('watches that end together share one consistent read', async () => {
  const { clock, api, view } = await followed([NODES, PODS, NAMESPACES, DEPLOYMENTS, STATEFUL_SETS]);
  api.reads = 0;
  await clock.advance(1_000_000);
  expect([api.reads, view.stale()]).toEqual([50, []]);
});
