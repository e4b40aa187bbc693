import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, test } from 'vitest';
import {
  BACKOFF_POLICIES,
  BUILT_IN_BUDGETS,
  DEPLOYMENTS,
  PODS,
  STATEFUL_SETS,
  NODES,
  pathOf,
} from '../../src/kube/resources.js';
import { podTemplate } from '../../src/sandbox/workloads.js';
import { ZONE_LABEL } from '../../src/topology/zone.js';
import { useCluster } from '../support/cluster.js';
import { addIdleWebhook, burstEvicter, decisionCalls, GUARDED, IDLE, UNGUARDED, VALUES } from './support/contenders.js';
import { compare, median, report, reportRatios, timed } from './support/figures.js';

const cluster = useCluster({ values: VALUES });
const selector = { matchLabels: { app: 'kafka' } };
let evict;

beforeAll(async () => {
  await addIdleWebhook(cluster);
  evict = burstEvicter(cluster);
});

/** A StatefulSet in zone a, under a zone budget, a built-in budget or none. */
async function workload(
  labels: object,
  replicas: number,
  budget?: { zone?: unknown; builtIn?: number; backstop?: boolean },
) {
  const ns = await cluster.namespace(labels);
  const template = podTemplate({ app: 'kafka' }, { nodeSelector: { [ZONE_LABEL]: 'a' } });
  await ns.create(STATEFUL_SETS, 'kafka', {
    spec: { replicas, selector, template, serviceName: 'kafka', podManagementPolicy: 'Parallel' },
  });
  if (budget?.zone !== undefined)
    await ns.budget('kafka', { maxUnavailable: budget.zone, minAvailable: 0, backstop: budget.backstop });
  if (budget?.builtIn !== undefined)
    await ns.create(BUILT_IN_BUDGETS, 'kafka', { spec: { selector, maxUnavailable: budget.builtIn } });
  const recovered = async () => {
    await ns.untilReady(replicas);
    await expect.poll(() => ns.reserved()).toEqual([]);
    const healthy = async () => (await ns.builtInBudgets())[0]?.status.currentHealthy ?? replicas;
    await expect.poll(healthy).toBe(replicas);
  };
  await recovered();
  return { ns, recovered, names: Array.from({ length: replicas }, (_unused, ordinal) => `kafka-${ordinal}`) };
}

async function expectAllAccepted(codes: number[]) {
  expect(new Set(codes)).toEqual(new Set([201]));
}

/** Times the answers alone: the pods stay terminating until all are in. */
async function burst({ ns, names, recovered }, check = expectAllAccepted) {
  ns.behave(() => ({ stopMs: Infinity }));
  let codes;
  const milliseconds = await timed(async () => (codes = await Promise.all(names.map((name) => evict(ns.name, name)))));
  await check(codes);
  ns.behave(() => ({}));
  await recovered();
  return milliseconds;
}

test('30 evictions at once in one zone', async () => {
  const [none, idle, ours, backstopped] = [
    await workload(UNGUARDED, 30),
    await workload(IDLE, 30),
    await workload(GUARDED, 30, { zone: '100%' }),
    await workload(GUARDED, 30, { zone: '100%', backstop: true }),
  ];
  const times = await compare(
    {
      'no budget': () => burst(none),
      'do-nothing webhook': () => burst(idle),
      Zonewarden: () => burst(ours),
      'with a backstop': () => burst(backstopped),
    },
    25,
    4,
  );
  // Its conflicts cost seconds, and can even exhaust the API server's retries.
  const builtIn = await workload(UNGUARDED, 30, { builtIn: 30 });
  const ratios = reportRatios(
    '30 evictions at once',
    { ...times, 'built-in budget': await burst(builtIn, async () => {}) },
    'no budget',
  );

  const before = await decisionCalls(cluster);
  await burst(ours, async () =>
    report('API calls for each approval', [(((await decisionCalls(cluster)) - before) / 30).toFixed(2)]),
  );
  expect.soft(ratios.Zonewarden).toBeLessThanOrEqual(2);
  expect.soft(ratios['with a backstop']).toBeLessThanOrEqual(4);
});

test('one refusal', async () => {
  const refuse =
    ({ ns }) =>
    () =>
      timed(async () => expect(await evict(ns.name, 'kafka-0')).toBe(429));
  const [builtIn, ours] = [await workload(UNGUARDED, 3, { builtIn: 0 }), await workload(GUARDED, 3, { zone: 0 })];
  const before = await decisionCalls(cluster);
  const times = await compare({ 'built-in budget': refuse(builtIn), Zonewarden: refuse(ours) }, 500, 500);
  report('API calls for each refusal', [(((await decisionCalls(cluster)) - before) / 1000).toFixed(2)]);
  expect(reportRatios('One refusal', times, 'built-in budget').Zonewarden).toBeLessThanOrEqual(1.5);
});

test('creating a pod and updating a Deployment', async () => {
  const [idle, ours] = [await cluster.namespace(IDLE), await cluster.namespace(GUARDED)];
  await ours.create(BACKOFF_POLICIES, 'game', { spec: { selector: { matchLabels: { app: 'game' } } } });
  let count = 0;
  const create = (ns, app: string) => () => {
    const { metadata, spec } = podTemplate({ app }, { schedulerName: 'none' });
    return timed(() => ns.create(PODS, `pod-${count++}`, { spec }, metadata));
  };
  const update = (ns) => () =>
    timed(() =>
      ns.patch(DEPLOYMENTS, 'web', { spec: { template: { metadata: { annotations: { count: `${count++}` } } } } }),
    );
  for (const ns of [idle, ours]) {
    await ns.create(DEPLOYMENTS, 'web', {
      spec: { paused: true, replicas: 2, selector, template: podTemplate({ app: 'kafka' }) },
    });
  }

  const base = 'do-nothing webhook';
  const creating = {
    [base]: create(idle, 'web'),
    Zonewarden: create(ours, 'web'),
    'with a back-off policy': create(ours, 'game'),
  };
  const created = reportRatios('Creating a pod', await compare(creating, 300, 300), base);
  const updated = reportRatios(
    'Updating a Deployment',
    await compare({ [base]: update(idle), Zonewarden: update(ours) }, 300, 300),
    base,
  );
  expect(Math.max(created.Zonewarden, updated.Zonewarden)).toBeLessThanOrEqual(1.25);
});

test('deleting a pod that no budget guards', async () => {
  const remove =
    ({ ns }) =>
    () =>
      timed(() => ns.delete(PODS, 'kafka-0', { dryRun: ['All'] }));
  const contenders = {
    'no webhook': remove(await workload(UNGUARDED, 1)),
    Zonewarden: remove(await workload(GUARDED, 1, { zone: 0 })),
  };
  expect(
    reportRatios('Deleting a Ready pod', await compare(contenders, 300, 300), 'no webhook').Zonewarden,
  ).toBeLessThan(3);
});

test('the next zone opens within a second of the last replacement turning Ready', async () => {
  const ns = await cluster.namespace(GUARDED);
  await ns.statefulSet('kafka', 3);
  await ns.budget('kafka', { minAvailable: 0 });
  ns.holdReplacements();
  await ns.evict('kafka-0');
  const delays = [];
  for (let round = 0; round < 20; round++) {
    await expect.poll(() => ns.pod(`kafka-${round % 3}`)).toMatchObject({ phase: 'Running', hasBeenReady: false });
    await ns.setReady(`kafka-${round % 3}`, true);
    delays.push(
      await timed(async () => {
        while ((await evict(ns.name, `kafka-${(round + 1) % 3}`)) !== 201) await sleep(1);
      }),
    );
  }
  report('From Ready to an accepted eviction in the next zone', [
    `median ${median(delays).toFixed(0)} ms, longest ${Math.max(...delays).toFixed(0)} ms`,
  ]);
  expect(Math.max(...delays)).toBeLessThan(1000);
});

test("an autoscaler's first taint has the other zones hinted within 300 ms", async () => {
  const ns = await cluster.namespace(GUARDED);
  await cluster.sandbox.kubectl(['delete', 'zdb', '--all', '--all-namespaces']);
  await ns.statefulSet('kafka', 12);
  await ns.budget('kafka', { minAvailable: 0 });
  const hinted = () => expect.poll(() => cluster.metric(/^zonewarden_hinted_nodes/), { interval: 5 });
  const taint = (taints) => cluster.client.mergePatch(pathOf(NODES, '', 'a1'), { spec: { taints } });
  const delays = [];
  for (let round = 0; round < 5; round++) {
    await hinted().toBe(0);
    await taint([{ key: 'DeletionCandidateOfClusterAutoscaler', effect: 'PreferNoSchedule' }]);
    delays.push(await timed(() => hinted().toBe(8)));
    await taint(null);
  }
  report('From a taint to the hints', [
    `median ${median(delays).toFixed(0)} ms, longest ${Math.max(...delays).toFixed(0)} ms`,
  ]);
  expect(Math.max(...delays)).toBeLessThan(300);
});

test('500 evictions at once, none timed out and none refused', async () => {
  const milliseconds = await burst(await workload(GUARDED, 500, { zone: '100%' }));
  report('500 evictions at once', [`all accepted in ${(milliseconds / 1000).toFixed(1)} s`]);
  expect(await cluster.metric(/decisions_total.*reason="(Timeout|InternalError)"/)).toBe(0);
});
