import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { pathOf, STATEFUL_SETS, ZONE_BUDGETS, ZONE_ROLLOUTS } from '../../src/kube/resources.js';
import { freePort, LOOPBACK } from '../../src/sandbox/ports.js';
import { issueAuthority, issueServing } from '../../src/tls/issue.js';
import { serve } from '../support/pod-processes.js';
import { ApiProxy } from '../support/api-proxy.js';
import { useCluster } from '../support/cluster.js';
import { budget, emptySet, many, PER_POD, policy, rollout } from '../support/tenant.js';
import { median, report, reportRatios, timed } from './support/figures.js';

const cluster = useCluster({ replicas: 0, nodesPerZone: 1 });
const cpuMs = async () => (await cluster.metric(/^process_cpu_seconds_total/)) * 1000;
const untilReported = (ns, resource) =>
  expect
    .poll(async () => (await ns.client.list(pathOf(resource, ns.name))).every(({ status }) => status), {
      interval: 1000,
    })
    .toBe(true);

/** Changes one StatefulSet ten times a second until the work is done. */
async function churning<T>(ns, name: string, work: () => Promise<T>) {
  const over = new AbortController();
  const churn = (async () => {
    for (let count = 0; !over.signal.aborted; await sleep(100))
      await ns.patch(STATEFUL_SETS, name, { metadata: { annotations: { count: `${count++}` } } });
  })();
  const result = await work().finally(() => over.abort());
  await churn;
  return result;
}

/** The costliest of each kind of check, without a pause. */
async function askCostlyQuestions(ns) {
  const pages = {
    '/large': Buffer.from(Array.from({ length: 400_000 }, (_, index) => `lag{part="${index % 100_000}"} 0\n`).join('')),
    '/wide': `[${'0,'.repeat(500_000)}0]`,
    '/small': 'ok',
  };
  const answer = ({ url }, response) => url in pages && response.end(pages[url]);
  const tls = await issueServing(await issueAuthority(new Date(), 3600), [LOOPBACK], new Date(), 3600);
  const [port, securePort] = [await freePort(), await freePort()];
  onTestFinished((await serve(LOOPBACK, port, answer)).stop);
  onTestFinished((await serve(LOOPBACK, securePort, answer, tls)).stop);
  ns.behave(() => ({ podIP: LOOPBACK }));
  await ns.statefulSet('asked', 3);
  const ask = (path: string, more: object) =>
    ['a', 'b', 'c', 'd'].map((name) => ({ name, httpGet: { port, path }, periodSeconds: 1, ...more }));
  const patient = { timeoutSeconds: 120 };
  const specs = [
    {
      checks: ask('/large', { ...patient, expect: { metric: 'lag', max: 0 } }),
      copies: ask('/large', { ...patient, metric: 'lag', groupBy: ['part'], maxUnavailable: 1 }),
    },
    { checks: ask('/wide', { ...patient, expect: { field: `[*]${'.a'.repeat(126)}`, max: 0 } }) },
    { checks: ask('', { httpGet: { port: securePort, path: '/small', scheme: 'HTTPS' } }) },
    { checks: ask('/hangs', {}), copies: ask('/hangs', { metric: 'lag', maxUnavailable: 1 }) },
  ];
  const selector = { matchLabels: { app: 'asked' } };
  for (const [index, spec] of specs.entries())
    await many(0, 16, (name) => budget(ns, `asks-${index}-${name}`, { selector, ...spec }));
}

test('API requests of two idle replicas', async () => {
  const proxy = await ApiProxy.start(cluster.sandbox);
  for (let index = 0; index < 2; index++) await cluster.installation.startReplica({ apiPort: proxy.port });
  await sleep(45_000);
  proxy.calls.length = 0;
  await sleep(120_000);
  report('API requests a minute, two idle replicas', [`${proxy.calls.length / 2}`]);
  expect(proxy.calls.length / 2).toBeLessThanOrEqual(150);
});

test.each([
  ['budgets', ZONE_BUDGETS, (ns, size) => many(0, size, (name) => budget(ns, name))],
  ['rollouts', ZONE_ROLLOUTS, (ns, size) => many(0, size, (name) => rollout(ns, name))],
  [
    'partitions',
    ZONE_BUDGETS,
    async (ns, size) => {
      await many(0, size / 5, (name) => ns.patch(STATEFUL_SETS, name, { spec: { replicas: 50 } }));
      await budget(ns, 'all', { selector: {}, ...PER_POD });
    },
  ],
])('CPU for ten times the %s', async (what, resource, fill) => {
  const times = {};
  for (const size of [50, 500]) {
    const ns = await cluster.namespace();
    await many(0, size, (name) => emptySet(ns, name, 0));
    const before = await cpuMs();
    await fill(ns, size);
    await untilReported(ns, resource);
    await churning(ns, 'n0', () => sleep(10_000));
    times[size] = (await cpuMs()) - before;
    for (const kind of [resource, STATEFUL_SETS]) await ns.client.delete(pathOf(kind, ns.name));
  }
  expect(reportRatios(`CPU to take in the ${what} and follow 10 s of changes`, times, '50')[500]).toBeLessThanOrEqual(
    12,
  );
});

test("another namespace's refusal, beside one at every limit and churning", async () => {
  await cluster.installation.startReplicas(2 - cluster.installation.replicas.length);
  const [other, ns] = [await cluster.namespace(), await cluster.namespace()];
  await other.statefulSet('kafka', 3);
  await other.budget('kafka', { maxUnavailable: 0 });
  const refusals = async () => {
    const times = [];
    for (let index = 0; index < 1000; index++, await sleep(10))
      times.push(await timed(async () => expect((await other.dryRun('kafka-0')).code).toBe(429)));
    return times;
  };
  await refusals();
  const quiet = await refusals();
  await many(0, 190, (name) => emptySet(ns, name, 50));
  await budget(ns, 'all', { selector: {}, ...PER_POD });
  // One has the longest search, and the other is worked out most often.
  const windowsAt = (schedule: string) => Array(8).fill({ schedule, duration: '1s', timeZone: 'Europe/Berlin' });
  await many(0, 435, (name) => budget(ns, name, { windows: ['0 3 29 2 *', '* * * * *'].flatMap(windowsAt) }));
  await askCostlyQuestions(ns);
  for (const create of [rollout, policy]) await many(0, 500, (name) => create(ns, name));
  for (const resource of [ZONE_BUDGETS, ZONE_ROLLOUTS]) await untilReported(ns, resource);
  await expect.poll(() => ns.condition('WithinLimits', 'all')).toMatchObject({ status: 'True' });
  const beside = await churning(ns, 'n0', refusals);
  const ratios = reportRatios(
    "Another namespace's refusal",
    { quiet: median(quiet), beside: median(beside), longest: Math.max(...beside) },
    'quiet',
  );
  expect(ratios.beside).toBeLessThanOrEqual(2);
});
