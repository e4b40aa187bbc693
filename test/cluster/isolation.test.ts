// One namespace is filled to each limit and past it, while another's verdicts are checked throughout.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, beforeEach, expect, onTestFinished, test } from 'vitest';
import { BACKOFF_POLICIES, PODS, ZONE_BUDGETS, ZONE_ROLLOUTS } from '../../src/kube/resources.js';
import { podTemplate } from '../../src/sandbox/workloads.js';
import { ACCEPTED, refused } from '../support/answers.js';
import { ApiProxy } from '../support/api-proxy.js';
import { useCluster } from '../support/cluster.js';
import { addOwnerKind, referenceTo } from '../support/owners.js';
import { budget, emptySet, many, PER_POD, policy, rollout } from '../support/tenant.js';

const CHART_LIMIT_MIB = 512;
const cluster = useCluster({ replicas: 0, nodesPerZone: 1 });
const answers = new Set<string>();
let proxy: ApiProxy;
let isRestarting = false;
let round = Promise.resolve();

const start = () => cluster.installation.startReplica({ apiPort: proxy.port, nodeArgs: ['--max-old-space-size=256'] });

beforeEach(async () => {
  if (proxy) return;
  proxy = await ApiProxy.start(cluster.sandbox);
  await start();
  // It fails open, so a server that is down or late shows as an eviction that passed.
  const other = await cluster.namespace({});
  for (const [name, maxUnavailable] of [
    ['shut', 0],
    ['open', 1],
  ]) {
    await other.statefulSet(name, 3);
    await other.budget(name, { maxUnavailable });
  }
  const ask = async () => {
    for (const name of ['shut-0', 'open-0']) answers.add(`${name} ${(await other.dryRun(name)).code}`);
  };
  void (async () => {
    for (; !cluster.sandbox.signal.aborted; await sleep(200))
      if (!isRestarting) await (round = ask().catch(() => undefined));
  })();
});

afterEach(() => {
  const status = readFileSync(`/proc/${cluster.installation.replicas[0].daemon.pid}/status`, 'utf8');
  const peakMiB = Number(/VmHWM:\s*(\d+)/.exec(status)[1]) / 1024;
  const seen = [...answers].sort().join();
  if (seen !== 'open-0 201,shut-0 429' || peakMiB > CHART_LIMIT_MIB)
    throw new Error(`another namespace got ${seen}, at ${peakMiB} MiB`);
});

const expectProblems = (ns, name: string, resource = ZONE_BUDGETS) =>
  expect.poll(
    async () =>
      JSON.stringify((await ns.get(resource, name)).status?.conditions.filter(({ status }) => status === 'False')),
    { timeout: 120_000 },
  );

test('missing pods times budgets times partitions stop at the limit, also after a restart', async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet('kafka', 3);
  await ns.budget();
  await many(0, 40, (name) => emptySet(ns, name, 1000));
  const wide = (name: string) =>
    budget(ns, name, {
      selector: { matchExpressions: [{ key: 'app', operator: 'NotIn', values: ['kafka'] }] },
      ...PER_POD,
    });
  await many(0, 100, wide);
  await expectProblems(ns, 'kafka').toMatch(/OverLimit/);

  isRestarting = true;
  await round;
  cluster.installation.replicas[0].daemon.signal('SIGTERM');
  await cluster.installation.replicas[0].daemon.exited;
  await start();
  isRestarting = false;
  expect(await ns.dryRun('kafka-0')).toEqual(refused(/past its limit of/));
  expect((await cluster.zonewarden(['explain', 'pod/kafka-0', '-n', ns.name])).stdout).toMatch(/past its limit of/);
  await ns.kubectl(['annotate', 'pod', 'kafka-1', 'zonewarden.io/allow-eviction-until=2100-01-01T00:00:00Z']);
  await expect.poll(() => ns.dryRun('kafka-1')).toEqual(ACCEPTED);

  await many(0, 100, (name) => ns.delete(ZONE_BUDGETS, name));
  await expect.poll(() => ns.dryRun('kafka-0')).toEqual(ACCEPTED);
  await ns.kubectl(['delete', 'statefulsets', '--all', '--wait=false']);
});

test('a huge selector is not kept', async () => {
  const ns = await cluster.namespace();
  const values = Array.from({ length: 1000 }, (_, index) => `${'v'.repeat(50)}${index}`);
  await budget(ns, 'huge', { selector: { matchExpressions: [{ key: 'app', operator: 'In', values }] } });
  await expectProblems(ns, 'huge').toMatch(/limit of 32 KiB/);
});

test('owners whose reads hang are refused by name, and hold up no StatefulSet and no other namespace', async () => {
  const [ns, kind] = [await cluster.namespace(), await addOwnerKind(cluster, 'Herd', true)];
  await ns.statefulSet('neighbour', 3);
  await ns.budget('neighbour');
  onTestFinished(() => proxy.heal());
  proxy.holds = ({ url }) => url.endsWith('/scale');
  await many(0, 40, async (name) => {
    const ownerReferences = [referenceTo(await ns.create(kind, name, { spec: { replicas: 1 } }))];
    await ns.create(PODS, name, { spec: podTemplate({}).spec }, { labels: { app: 'kafka' }, ownerReferences });
  });
  await ns.untilReady(43);
  await ns.budget();
  const herd = Array.from({ length: 8 }, (_, index) => ns.dryRun(`n${index}`));
  expect(await Promise.all([ns.dryRun('neighbour-0'), ...herd])).toEqual([
    ACCEPTED,
    ...herd.map(() => refused(/cannot tell how many pods Herd n\d+ wants/)),
  ]);
  await expectProblems(ns, 'kafka').toMatch(/OwnerUnknown/);
});

// Last, so that its objects need not be deleted.
test('500 budgets, rollouts and back-off policies work, and one more is refused', { timeout: 300_000 }, async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet('n0', 3, { spec: { updateStrategy: { type: 'OnDelete' } } });
  const kinds = [
    [budget, ZONE_BUDGETS],
    [rollout, ZONE_ROLLOUTS],
    [policy, BACKOFF_POLICIES],
  ];
  for (const [create] of kinds) await many(0, 500, (name) => create(ns, name));
  await expect.poll(() => ns.dryRun('n0-0')).toEqual(ACCEPTED);
  await expectProblems(ns, 'n0', ZONE_ROLLOUTS).toBe('[]');

  for (const [create] of kinds) await create(ns, 'last');
  for (const [, resource] of kinds) await expectProblems(ns, 'n0', resource).toMatch(`limit of 500 ${resource.kind}`);
  expect(await ns.dryRun('n0-0')).toEqual(refused(/limit of 500/));
  for (const [, resource] of kinds) await ns.delete(resource, 'last');
  await expect.poll(() => ns.dryRun('n0-0')).toEqual(ACCEPTED);
});
