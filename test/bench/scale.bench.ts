import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import type { Page } from '../../src/kube/client.js';
import { pathOf, PODS } from '../../src/kube/resources.js';
import { ApiProxy } from '../support/api-proxy.js';
import { TestNamespace, useCluster } from '../support/cluster.js';
import { median, report, timed } from './support/figures.js';
import { LargeCluster, namespaceOf, podName, PODS_PER_BUDGET } from './support/large-cluster.js';

const cluster = useCluster({ replicas: 0, nodesPerZone: 0 });
const BUDGETS = Number(process.env.PODS ?? 150_000) / PODS_PER_BUDGET;
// Half the chart's memory limit.
const NODE_FLAGS = ['--max-old-space-size=256'];

/** Runs the work while 20 pods a second change, spread over every budget. */
async function underChurn<T>(budgets: number, work: () => Promise<T>) {
  let change = 0;
  const timer = setInterval(() => {
    const path = pathOf(PODS, namespaceOf(change % budgets), podName(100 + (change % 2000)));
    cluster.client
      .mergePatch(path, { metadata: { annotations: { change: `${change++}-${Date.now()}` } } })
      .catch(() => undefined);
  }, 50);
  return work().finally(() => clearInterval(timer));
}

async function plainList() {
  for (let token: string | undefined = ''; token !== undefined;) {
    token = (await cluster.client.get<Page<object>>(`${pathOf(PODS)}?limit=500&continue=${token}`)).metadata.continue;
  }
}

/** The median time of a verdict, by the replica's own log, in one namespace after another. */
async function decisionTime({ daemon }, budgets: number, pod: string, code: number) {
  for (let index = 0; index < 400; index++) {
    expect(await new TestNamespace(cluster, namespaceOf(index % budgets)).dryRun(pod)).toMatchObject({ code });
    await sleep(10);
  }
  const lines = daemon
    .log()
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  return median(
    lines
      .filter(({ name }) => name === pod)
      .slice(-200)
      .map(({ ms }) => ms),
  );
}

/** The longest that the replica's event loop is held up while it lists every pod again. */
async function stallInRelist(proxy: ApiProxy, { healthUrl }) {
  const isPodWatch = ({ url, isWatch }) => isWatch && url.startsWith('/api/v1/pods');
  // Each scrape gives the longest delay since the one before.
  const scrape = async () => (await fetch(`${healthUrl}/metrics`)).text();
  proxy.expires = isPodWatch;
  await scrape();
  await sleep(1000);
  await scrape();
  await expect.poll(() => proxy.calls.some(({ url }) => url.startsWith('/api/v1/pods?limit'))).toBe(true);
  proxy.heal();
  proxy.calls.length = 0;
  await expect.poll(() => proxy.calls.some(isPodWatch), { timeout: 600_000 }).toBe(true);
  return Number(/^nodejs_eventloop_lag_max_seconds (\S+)/m.exec(await scrape())[1]) * 1000;
}

async function measure(large: LargeCluster, budgets: number) {
  await large.growTo(budgets);
  // Zone a is down in every budget, so that its pods are approved and zone b's refused.
  for (let index = 0; index < budgets; index++)
    await new TestNamespace(cluster, namespaceOf(index)).setReady(podName(0), false);
  const proxy = await ApiProxy.start(cluster.sandbox);

  const figures = await underChurn(budgets, async () => {
    const listMs = await timed(plainList);
    const adoptMs = await timed(async () => expect.soft((await cluster.zonewarden(['adopt', '-A'])).stderr).toBe(''));
    const readyMs = await timed(() => cluster.installation.startReplica({ apiPort: proxy.port, nodeArgs: NODE_FLAGS }));
    const [replica] = cluster.installation.replicas;
    await expect.poll(() => new TestNamespace(cluster, namespaceOf(0)).dryRun(podName(3))).toMatchObject({ code: 201 });
    const approvalMs = await decisionTime(replica, budgets, podName(3), 201);
    const refusalMs = await decisionTime(replica, budgets, podName(1), 429);
    proxy.calls.length = 0;
    const stallMs = await stallInRelist(proxy, replica);
    const peakMiB = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${replica.daemon.pid}/status`, 'utf8'))[1]) / 1024;
    return { listMs, adoptMs, readyMs, approvalMs, refusalMs, stallMs, peakMiB };
  });
  await cluster.installation.killAll();
  report(
    `${budgets * PODS_PER_BUDGET} pods of ${large.bytesPerPod} bytes`,
    Object.entries(figures).map(([name, value]) => `${name.padEnd(12)}${value.toFixed(1).padStart(10)}`),
  );
  return figures;
}

test('the largest cluster, beside a tenth of it', async () => {
  const large = new LargeCluster(cluster);
  const tenth = await measure(large, Math.ceil(BUDGETS / 10));
  const whole = await measure(large, BUDGETS);

  expect.soft(whole.approvalMs / tenth.approvalMs).toBeLessThanOrEqual(1.2);
  expect.soft(whole.refusalMs / tenth.refusalMs).toBeLessThanOrEqual(1.2);
  expect.soft(tenth.peakMiB).toBeLessThan(250);
  expect.soft(whole.peakMiB).toBeLessThan(400);
  expect.soft(whole.readyMs / whole.listMs).toBeLessThanOrEqual(2);
  for (const { adoptMs, listMs } of [tenth, whole]) expect.soft(adoptMs / listMs).toBeLessThan(2);
  expect.soft(whole.stallMs).toBeLessThanOrEqual(100);
});
