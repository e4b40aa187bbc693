import { expect, test } from 'vitest';
import { NODES, pathOf, STATEFUL_SETS, ZONE_BUDGETS } from '../../../src/kube/resources.js';
import { waitFor } from '../../../src/runtime/clock.js';
import { freePort } from '../../../src/sandbox/ports.js';
import { podTemplate } from '../../../src/sandbox/workloads.js';
import { ZONE_LABEL } from '../../../src/topology/zone.js';
import { ACCEPTED, refused } from '../../support/answers.js';
import { onTestFinished } from '../../support/current-test.js';
import { PodProcesses, serve } from '../../support/pod-processes.js';
import { ON_DELETE, setImage, TestRollout } from '../../support/rollout.js';
import { cluster } from './cluster.js';

const port = await freePort();
const STREAMS = {
  name: 'streams',
  httpGet: { port },
  field: 'streams[*]',
  groupBy: ['name'],
  minAvailable: 'Majority',
};
// Pods 0, 3 and 6 are in zone a.
const ORDERS = { orders: [0, 3, 1], audit: [6, 4, 2] };

/** Each pod lists the streams that it holds, unless given another page. */
async function store(streams: Record<string, number[]>, source = {}, spec = {}, page?) {
  const ns = await cluster.namespace();
  const app = { ns, streams, page, pods: undefined };
  const own = (ordinal: number) => Object.keys(app.streams).filter((name) => app.streams[name].includes(ordinal));
  app.pods = new PodProcesses(ns, (ordinal, address) =>
    serve(address, port, (_request, response) =>
      response.end(app.page?.(ordinal) ?? JSON.stringify({ streams: own(ordinal).map((name) => ({ name })) })),
    ),
  );
  onTestFinished(async () => {
    await ns.kubectl(['delete', 'zdb,zonerollouts,sts', '--all', '--wait=false']);
    await waitFor('the pods to go', async () => (await ns.pods()).length === 0);
    await app.pods.close();
  });
  await ns.statefulSet('kafka', 9, { spec: ON_DELETE });
  await ns.budget('kafka', { copies: [{ ...STREAMS, ...source }], ...spec });
  await expect.poll(() => ns.condition('CopiesKnown')).toMatchObject({ reason: 'AsExpected' });
  return app;
}

const expectAnswer = (ns, name: string, answer: object) => expect.poll(() => ns.dryRun(name)).toEqual(answer);

test('two copies in one zone go one after the other, in a race, across a restart, and for every caller', async () => {
  const { ns, pods } = await store(ORDERS);
  expect(await ns.condition('SurvivesZoneLoss')).toMatchObject({
    status: 'False',
    message: expect.stringContaining('zone a would break 1 group of streams, such as orders'),
  });
  expect((await cluster.zonewarden(['status', '-n', ns.name])).stdout).toMatch(
    /a .*2 may go.*break 1 group\)\n.*3 may go.*break 0/,
  );
  await expect.poll(() => cluster.metric(new RegExp(`groups_at_risk.*"${ns.name}"`))).toBe(2);
  const forecast = await cluster.zonewarden(['drain', '-l', ZONE_LABEL, '--dry-run', '--uncordon', '-ojson']);
  expect(JSON.parse(forecast.stdout).zones.map((zone) => zone.forecast.waves)).toEqual([2, 1, 1]);

  pods.isHeld = true;
  const answers = await Promise.all(['kafka-0', 'kafka-3', 'kafka-6'].map((name) => ns.evict(name)));
  const [first, second] = answers[0].code === 201 ? ['kafka-0', 'kafka-3'] : ['kafka-3', 'kafka-0'];
  const cause = new RegExp(
    `budget kafka: streams orders would keep 1 of 3 copies \\(${first} is [a-z ]+\\), so ${second} must wait`,
  );
  expect(answers.filter(({ code }) => code !== 201)).toEqual([refused(cause)]);
  await expect
    .poll(async () => (await cluster.zonewarden(['explain', `pod/${second}`, '-n', ns.name])).stdout)
    .toMatch(cause);
  const { node } = await ns.pod(second);
  await expect
    .poll(() => cluster.client.get(pathOf(NODES, '', node)))
    .toHaveProperty(['metadata', 'annotations', 'karpenter.sh/do-not-disrupt']);

  // The ledger alone must be enough.
  await cluster.installation.killAll();
  await cluster.client.mergePatch(pathOf(ZONE_BUDGETS, ns.name, 'kafka', 'status'), { status: { copies: null } });
  await cluster.installation.startReplicas(2);
  await expect.poll(async () => (await ns.evict(second)).message).toMatch(cause);
  await cluster.expireLease();
  pods.isHeld = false;
  await ns.evictEventually(second);
});

test('a pod that crashed keeps its own groups and no others, also after a restart', async () => {
  const { ns } = await store(ORDERS);
  await ns.setReady('kafka-0', false);
  await expect.poll(async () => (await ns.status()).copies[0].pods[0]).toMatchObject({ state: 'Absent' });
  await cluster.restart();
  await expectAnswer(ns, 'kafka-6', ACCEPTED);
  await expectAnswer(ns, 'kafka-3', refused(/orders would keep 1 of 3 copies \(kafka-0 is not ready/));
});

test.concurrent('a group that has lost a copy is not whole, and groups of other sizes lose none by it', async () => {
  const app = await store({ ...ORDERS, own: [0], single: [6], all: [0, 1, 2, 3, 4, 5, 6, 7, 8] });
  const { ns, pods } = app;
  pods.isHeld = true;
  await ns.evictEventually('kafka-0');
  app.streams = { ...app.streams, orders: [3, 4] };
  await expect
    .poll(async () => (await ns.status()).copies[0].sets)
    .toContainEqual(expect.objectContaining({ lost: 1, example: 'orders' }));
  expect([await ns.dryRun('kafka-3'), await ns.dryRun('kafka-6')]).toEqual([refused(/would keep 1 of 3/), ACCEPTED]);
  // It comes back with only some of its streams.
  pods.isHeld = false;
  await expect.poll(() => ns.status()).toMatchObject({ disruptedZones: 'none' });
  await expectAnswer(ns, 'kafka-6', ACCEPTED);
  expect(await ns.dryRun('kafka-3')).toEqual(refused(/orders would keep 1 of 3/));
  app.streams = { ...app.streams, orders: [0, 3, 4] };
  await expectAnswer(ns, 'kafka-3', ACCEPTED);
});

test.concurrent('a primary waits for a replica that is back and not in sync, also before the next answer', async () => {
  const replicas = { 0: 'kafka-3', 1: 'kafka-4', 2: 'kafka-5' };
  const source = { member: 'name', groupBy: [], withAnsweringPod: true, minAvailable: 1, field: 'replicas[*]' };
  const page = (ordinal) => JSON.stringify({ replicas: replicas[ordinal] ? [{ name: replicas[ordinal] }] : [] });
  const app = await store({}, source, {}, page);
  const { ns, pods } = app;
  pods.isHeld = true;
  await ns.evictEventually('kafka-3');
  delete replicas[0];
  await expect.poll(async () => (await ns.status()).copies[0].pods[3]).toMatchObject({ state: 'Absent' });
  await expect
    .poll(async () => (await ns.status()).copies[0].sets)
    .toContainEqual({ members: '0', example: 'kafka-0' });
  await expectAnswer(ns, 'kafka-6', ACCEPTED);
  // Its exporter starts after it does.
  app.page = (ordinal) => (ordinal === 3 ? 'starting' : page(ordinal));
  pods.isHeld = false;
  await expect.poll(() => ns.condition('CopiesKnown')).toMatchObject({ status: 'False' });
  expect(await ns.dryRun('kafka-0')).toEqual(refused(/would keep 0 of 2 copies/));
  [replicas[0], app.page] = ['kafka-3', page];
  await expectAnswer(ns, 'kafka-0', ACCEPTED);
});

test.concurrent('a bad answer names its cause, and one pod goes at a time', async () => {
  const app = await store({ spread: [0, 1, 2], single: [3] });
  const { ns, pods } = app;
  expect(await ns.condition('CopiesToSpare')).toMatchObject({
    status: 'False',
    message: expect.stringContaining('such as single'),
  });
  pods.isHeld = true;
  await ns.evictEventually('kafka-0');
  await expectAnswer(ns, 'kafka-3', ACCEPTED);
  for (const [page, cause] of [
    [() => '{}', /every pod has no item at streams\[\*\]/],
    [() => '{"streams":[{"title":"x"}]}', /lists an item with no value at name/],
    [(ordinal) => (ordinal === 5 ? '{"streams":[' : undefined), /kafka-5 sent an answer that is not JSON/],
    [(ordinal) => (ordinal === 5 ? `{"other":"${'x'.repeat(2 ** 21)}"}` : undefined), /kafka-5 sent more than 1 MiB/],
  ]) {
    app.page = page;
    await expectAnswer(ns, 'kafka-3', refused(new RegExp(`copies streams: .*${cause.source}.*one pod goes at a time`)));
  }
  await expect.poll(() => ns.condition('CopiesKnown')).toMatchObject({ status: 'False' });
  pods.isHeld = false;
  await expectAnswer(ns, 'kafka-3', ACCEPTED);
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { copies: [{ ...STREAMS, member: 'name' }] } });
  app.page = () => '{"streams":[{"name":"stranger"}]}';
  await expect
    .poll(() => ns.condition('CopiesKnown'))
    .toMatchObject({ message: expect.stringMatching(/lists stranger, which is no pod/) });
});

test('a rollout and a drain never take two copies of a stream', async () => {
  const { ns, pods } = await store({ one: [0, 3, 1], two: [3, 6, 2], three: [1, 4, 8] });
  let fewest = 3;
  const watch = setInterval(() => {
    for (const members of [
      [0, 3, 1],
      [3, 6, 2],
      [1, 4, 8],
    ])
      fewest = Math.min(fewest, members.filter((ordinal) => pods.running.has(ordinal)).length);
  }, 5);
  onTestFinished(() => clearInterval(watch));
  const rollout = await TestRollout.create(ns, { growthFactor: 0 });
  await setImage(ns, 2);
  await rollout.untilComplete(2);
  expect(await cluster.zonewarden(['drain', 'a1', 'a2', 'b1', 'b2', '--uncordon', '--timeout=2m'])).toMatchObject({
    code: 0,
  });
  expect(fewest).toBe(2);
});

test("with zoneLabel, zones are the pods' own, wherever they run", async () => {
  const ns = await cluster.namespace();
  for (const zone of ['x', 'y']) {
    for (const real of ['a', 'b']) {
      const labels = { app: 'ingester', rack: zone, real };
      const spec = {
        replicas: 1,
        selector: { matchLabels: labels },
        template: podTemplate(labels, { nodeSelector: { [ZONE_LABEL]: real } }),
      };
      await ns.create(STATEFUL_SETS, `${zone}-${real}`, { spec });
    }
  }
  await ns.untilReady(4);
  await ns.budget('ingester', { zoneLabel: 'rack', minAvailable: 0 });
  expect((await ns.condition('SurvivesZoneLoss', 'ingester')).message).toContain('Only pods were counted');
  await ns.budget('real', { selector: { matchLabels: { app: 'ingester' } }, maxDisruptedZones: 2 });
  ns.holdReplacements();
  expect([await ns.evict('x-a-0'), await ns.evict('y-a-0')]).toEqual([ACCEPTED, refused(/zone x is disrupted/)]);
  await cluster.restart();
  expect([await ns.evict('y-a-0'), await ns.evict('x-b-0')]).toEqual([refused(/zone x is disrupted/), ACCEPTED]);
  await expect.poll(() => ns.status('real')).toMatchObject({ disruptedZones: 'a, b' });
});
