import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { pathOf, PODS, ZONE_BUDGETS } from '../../src/kube/resources.js';
import { packagePath } from '../../src/runtime/package.js';
import { freePort } from '../../src/sandbox/ports.js';
import { Daemon } from '../../src/sandbox/processes.js';
import { useCluster } from '../support/cluster.js';
import { median, report, timed } from './support/figures.js';

const PODS_CHECKED = 300;
const NETWORK = '127.77';
const cluster = useCluster({ replicas: 1 });

async function longestStallMs() {
  // Each scrape gives the longest delay since the one before.
  return (await cluster.metric(/^nodejs_eventloop_lag_max_seconds/)) * 1000;
}

function residentMiB() {
  const status = readFileSync(`/proc/${cluster.installation.replicas[0].daemon.pid}/status`, 'utf8');
  return Number(/VmRSS:\s*(\d+)/.exec(status)[1]) / 1024;
}

/** Asks for a refusal again and again, for 20 s. */
async function observe(ns) {
  await longestStallMs();
  const answers = [];
  let peakMiB = 0;
  for (const endAt = performance.now() + 20_000; performance.now() < endAt; await sleep(20)) {
    answers.push(await timed(async () => expect((await ns.dryRun('kafka-0')).code).toBe(429)));
    peakMiB = Math.max(peakMiB, residentMiB());
  }
  return { medianMs: median(answers), longestMs: Math.max(...answers), stallMs: await longestStallMs(), peakMiB };
}

test('checking 300 pods with 1 MB of metrics each', async () => {
  const { sandbox, client } = cluster;
  const port = await freePort();
  const args = [packagePath('test/bench/support/metric-pages.mjs'), `${port}`, NETWORK, `${PODS_CHECKED}`];
  const pages = new Daemon(process.execPath, args, {}, join(sandbox.directory, 'pages.log'));
  sandbox.onStop(() => pages.kill());
  await pages.until('the metric pages', async () => pages.log().includes('listening'));
  const [ns, other] = [await cluster.namespace(), await cluster.namespace()];
  await other.statefulSet('kafka', 3);
  await other.budget('kafka', { maxUnavailable: 0 });
  await ns.statefulSet('kafka', PODS_CHECKED);
  await ns.budget();
  const giveAddress = (index: number) => {
    const podIP = `${NETWORK}.${Math.floor(index / 200)}.${(index % 200) + 1}`;
    return client.mergePatch(pathOf(PODS, ns.name, `kafka-${index}`, 'status'), {
      status: { podIP, podIPs: [{ ip: podIP }] },
    });
  };
  for (let index = 0; index < PODS_CHECKED; index++) await giveAddress(index);

  const without = await observe(other);
  const check = { name: 'in-sync', httpGet: { port, path: '/metrics' }, expect: { metric: 'lag', max: 0 } };
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { checks: [check] } });
  const checking = await observe(other);

  const setLag = async (lag: number) => (await fetch(`http://${NETWORK}.0.1:${port}/lag/${lag}`)).text();
  const delays = [];
  for (let round = 1; round <= 5; round++) {
    await ns.evictEventually(`kafka-${round}`);
    await setLag(12);
    await ns.untilReady(PODS_CHECKED);
    await giveAddress(round);
    const next = () => ns.dryRun(`kafka-${round + 1}`);
    await expect.poll(next).toMatchObject({ message: expect.stringContaining('reports 12') });
    await setLag(0);
    delays.push(await timed(() => expect.poll(next, { interval: 10 }).toMatchObject({ code: 201 })));
  }
  const line = (name: string) =>
    `${name.padEnd(12)}${without[name].toFixed(1).padStart(8)}${checking[name].toFixed(1).padStart(8)}`;
  report('Without and with the check', [
    ...Object.keys(without).map(line),
    `the next zone opens after ${median(delays).toFixed(0)} ms, at most ${Math.max(...delays).toFixed(0)} ms`,
  ]);
  expect.soft(checking.stallMs).toBeLessThan(100);
  expect.soft(checking.peakMiB - without.peakMiB).toBeLessThan(50);
  expect.soft(Math.max(...delays)).toBeLessThan(2000);
});

test('following 100,000 groups over 100 pods', async () => {
  const { sandbox, client } = cluster;
  await sandbox.kubectl(['delete', 'zdb', '--all', '--all-namespaces']);
  const port = await freePort();
  const args = [packagePath('test/bench/support/partition-pages.mjs'), `${port}`, NETWORK];
  const pages = new Daemon(process.execPath, args, {}, join(sandbox.directory, 'partitions.log'));
  sandbox.onStop(() => pages.kill());
  await pages.until('the partition pages', async () => pages.log().includes('listening'));
  const [ns, plain] = [await cluster.namespace(), await cluster.namespace()];
  for (const each of [ns, plain]) {
    await each.statefulSet('kafka', 100);
    await each.budget();
  }
  for (let index = 0; index < 100; index++) {
    const podIP = `${NETWORK}.0.${index + 1}`;
    const status = { podIP, podIPs: [{ ip: podIP }] };
    await client.mergePatch(pathOf(PODS, ns.name, `kafka-${index}`, 'status'), { status });
  }
  async function alternate() {
    await longestStallMs();
    const [times, peaks] = [[[], []], []];
    for (const endAt = performance.now() + 30_000; performance.now() < endAt; await sleep(20)) {
      for (const [index, each] of [ns, plain].entries())
        times[index].push(await timed(async () => expect((await each.dryRun('kafka-3')).code).toBe(201)));
      peaks.push(residentMiB());
    }
    return { ratio: median(times[0]) / median(times[1]), stallMs: await longestStallMs(), peakMiB: Math.max(...peaks) };
  }
  const without = await alternate();
  const source = { name: 'partitions', httpGet: { port }, metric: 'log_size', groupBy: ['topic', 'partition'] };
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { copies: [{ ...source, maxUnavailable: 1 }] } });
  await expect.poll(() => ns.condition('CopiesKnown')).toMatchObject({ reason: 'AsExpected' });
  for (const each of [ns, plain]) {
    each.holdReplacements();
    await each.evictEventually('kafka-0');
  }
  await expect.poll(() => ns.dryRun('kafka-3')).toMatchObject({ code: 201 });
  const following = await alternate();
  const storedKiB = JSON.stringify((await ns.status()).copies).length / 1024;
  report('With 100,000 groups, against none', [
    `a decision takes ${following.ratio.toFixed(2)} times as long`,
    `the longest stall is ${following.stallMs.toFixed(0)} ms, against ${without.stallMs.toFixed(0)} ms`,
    `memory grows by ${(following.peakMiB - without.peakMiB).toFixed(0)} MiB, and the status by ${storedKiB.toFixed(0)} KiB`,
  ]);
  expect.soft(following.ratio).toBeLessThan(1.2);
  expect.soft(following.stallMs).toBeLessThan(100);
  expect.soft(following.peakMiB - without.peakMiB).toBeLessThan(50);
});
