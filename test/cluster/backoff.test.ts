import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { BACKOFF_POLICIES, BUILT_IN_BUDGETS, pathOf, PODS, REPLICA_SETS } from '../../src/kube/resources.js';
import { waitFor } from '../../src/runtime/clock.js';
import { podTemplate } from '../../src/sandbox/workloads.js';
import { useCluster } from '../support/cluster.js';
import { addOtherWebhook } from '../support/other-webhook.js';
import { backoffAnnotations, container, CrashingPod, REQUEST } from './support/crashing-pod.js';

const VALUES = { backoff: { restartsPerNodePerMinute: 600, evictionsPerMinute: 12 } };
// Whatever version the other tests use, since these need pods/resize and pod-level resources.
const cluster = useCluster({ kubernetesVersion: '1.34', values: VALUES, replicas: 1, nodesPerZone: 1 });

const QUOTAS = { apiVersion: 'v1', kind: 'ResourceQuota', plural: 'resourcequotas' };
const LIMIT_RANGES = { apiVersion: 'v1', kind: 'LimitRange', plural: 'limitranges' };
const SELECTED = { labels: { app: 'game' } };
const AT_ONCE = { annotations: backoffAnnotations({ 'initial-seconds': 0 }) };
const MEBIBYTES_64 = 64 * 1024 * 1024;

async function addPolicy(namespace, spec = {}, name = 'games') {
  await namespace.create(BACKOFF_POLICIES, name, { spec: { selector: { matchLabels: SELECTED.labels }, ...spec } });
  await waitFor(`the status of ${name}`, () => statusOf(namespace, name));
}

async function statusOf(namespace, name = 'games') {
  return (await namespace.get(BACKOFF_POLICIES, name)).status;
}

async function admit(namespace, metadata, spec = {}) {
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'new', ...metadata } };
  const body = JSON.stringify({ ...pod, spec: { containers: [container()], ...spec } });
  const { code, stdout, stderr } = await namespace.kubectl(['create', '--dry-run=server', '-f-', '-ojson'], body);
  expect(code, stderr).toBe(0);
  return { annotations: JSON.parse(stdout).metadata.annotations, warnings: stderr };
}

/** Waits until the API server enforces them on the pod `game`, since its admission plugins have caches of their own. */
async function addLimits(namespace, resource, spec) {
  await namespace.create(resource, 'limits', { spec });
  const resources = { requests: { memory: '1Ti' }, limits: { memory: '1Ti' } };
  const path = `${pathOf(PODS, namespace.name, 'game', 'resize')}?dryRun=All`;
  await waitFor(`the ${resource.kind}`, async () => {
    const answer = await cluster.client
      .strategicPatch(path, { spec: { containers: [{ name: 'main', resources }] } })
      .catch((error) => error);
    return /exceeded quota|maximum memory/.test(answer.message);
  });
}

/** Resolves once the controller has acted on news that is later than all that went before. */
async function afterAnotherRestart(namespace) {
  const witness = await CrashingPod.create(namespace, `witness-${Date.now()}`, {}, AT_ONCE);
  await witness.exit();
  await witness.untilResized();
}

describe.concurrent('the webhook', () => {
  test("a new pod gets the oldest policy's values, under its own", async () => {
    const namespace = await cluster.namespace();
    await addPolicy(namespace, { initialSeconds: 0.5, burst: 3 }, 'old');
    await sleep(1000);
    await addPolicy(namespace, { initialSeconds: 9 }, 'new');
    const own = { ...backoffAnnotations({ factor: '3.0', 'max-seconds': 'soon' }), team: 'blue' };
    const { annotations, warnings } = await admit(namespace, { ...SELECTED, annotations: own });
    const numbers = { 'initial-seconds': 0.5, factor: '3.0', 'max-seconds': 30, burst: 3, 'reset-seconds': 60 };
    const rest = { 'clean-exit-seconds': 0, fallback: 'None', policy: 'old' };
    expect(annotations).toEqual({ ...backoffAnnotations({ ...numbers, ...rest }), team: 'blue' });
    expect(warnings).toContain('max-seconds: "soon" is not a number from 0 to 86400. Using 30 from BackoffPolicy old');
  });

  test('unselected, mirror and never-restarted pods are left alone', async () => {
    const namespace = await cluster.namespace();
    await addPolicy(namespace);
    const mirror = { 'kubernetes.io/config.mirror': 'x' };
    expect((await admit(namespace, {})).annotations).toBeUndefined();
    expect((await admit(namespace, SELECTED, { restartPolicy: 'Never' })).annotations).toBeUndefined();
    const mirrored = await admit(namespace, { ...SELECTED, annotations: mirror }, { nodeName: 'a1' });
    expect(mirrored.annotations).toEqual(mirror);
  });

  test.for([
    [{ selector: undefined }, 'spec.selector: Required'],
    [{ initialSeconds: -1 }, 'spec.initialSeconds'],
    [{ initialSeconds: 31 }, 'must not be above maxSeconds'],
    [{ initialSeconds: 2.5, maxSeconds: 2 }, 'must not be above maxSeconds'],
    [{ factor: 0.5 }, 'spec.factor'],
    [{ burst: 1.5 }, 'spec.burst'],
    [{ resetSeconds: 1e9 }, 'spec.resetSeconds'],
    [{ fallback: 'Delete' }, 'spec.fallback'],
  ])('the CRD refuses %j', async ([spec, message]) => {
    await expect(addPolicy(await cluster.namespace(), spec)).rejects.toThrow(message);
  });
});

describe.concurrent('the controller', () => {
  test('a resize that has no effect is reported, and not repeated', async ({ expect }) => {
    const namespace = await cluster.namespace();
    await addPolicy(namespace, { initialSeconds: 0 });
    const pod = await CrashingPod.create(namespace, 'game', {}, SELECTED);
    await pod.exit();
    await expect.poll(() => statusOf(namespace)).toMatchObject({ problems: 'NoEffect' });
    await pod.exit();
    await afterAnotherRestart(namespace);
    expect(await pod.resources()).toEqual({ requests: { memory: `${MEBIBYTES_64 - 1}` } });
    expect(await namespace.events('EarlyRestartUnavailable')).toMatchObject([{ count: 1 }]);
  });

  test('fallback: Evict goes through the budgets, at the rate allowed, and spares a bare pod', async ({ expect }) => {
    const namespace = await cluster.namespace();
    await addPolicy(namespace, { initialSeconds: 0, fallback: 'Evict' });
    const selector = { matchLabels: SELECTED.labels };
    const bare = await CrashingPod.create(namespace, 'bare', { containers: [container({ resources: {} })] }, SELECTED);
    const labels = { ...SELECTED.labels, owned: 'yes' };
    const spec = { replicas: 4, selector: { matchLabels: labels }, template: podTemplate(labels) };
    await namespace.create(REPLICA_SETS, 'game', { spec });
    await expect.poll(async () => (await namespace.pods()).filter(({ ready }) => ready)).toHaveLength(5);
    const owned = (await namespace.pods()).filter(({ owner }) => owner);
    const [guarded, ...others] = owned.map(({ name }) => new CrashingPod(namespace, name));
    await namespace.patch(PODS, guarded.name, { metadata: { labels: { guarded: 'yes' } } });
    const budget = { selector: { matchLabels: { ...selector.matchLabels, guarded: 'yes' } }, minAvailable: 1 };
    await namespace.create(BUILT_IN_BUDGETS, 'guard', { spec: budget });
    await expect.poll(async () => (await namespace.get(BUILT_IN_BUDGETS, 'guard')).status.currentHealthy).toBe(1);

    await bare.exit();
    await guarded.exit();
    await expect.poll(() => namespace.events('BackoffEvictionRefused')).toHaveLength(1);
    expect(await guarded.get()).toBeDefined();
    const startedAt = performance.now();
    for (const pod of others) await pod.exit();
    await expect.poll(() => namespace.events('BackoffEvicted')).toHaveLength(3);
    // Twelve a minute is two at once, then one every five seconds.
    expect(performance.now() - startedAt).toBeGreaterThan(5000);
    await namespace.delete(BUILT_IN_BUDGETS, 'guard');
    await expect.poll(() => guarded.get()).toBeUndefined();
    expect((await bare.get()).metadata.deletionTimestamp).toBeUndefined();
    const messages = (await namespace.events('EarlyRestartUnavailable')).map(({ message }) => message);
    expect(messages).toContainEqual(expect.stringContaining('no controller to replace it'));
  });

  test("hand-written annotations set the curve, whatever the node's clock says", async ({ expect }) => {
    const namespace = await cluster.namespace();
    const annotations = backoffAnnotations({ 'initial-seconds': 0.5, factor: 3, 'max-seconds': 2, burst: 1 });
    const pod = await CrashingPod.create(namespace, 'game', {}, { annotations });
    const delays = [0, 0.5, 1.5, 2, 0, 0];
    const exits = [{}, { skewSeconds: -3600 }, { skewSeconds: 3600 }, {}, { exitCode: 0 }, { ranSeconds: 60 }];
    const [waits, failures] = [[], []];
    for (const exit of exits) {
      await pod.exit(exit);
      waits.push(await pod.untilResized());
      failures.push(...(await pod.failures()));
    }
    console.log(`for delays of ${delays.join(', ')} s, resized after ${waits.map((s) => s.toFixed(2)).join(', ')} s`);
    expect(waits.filter((seconds, index) => seconds < delays[index])).toEqual([]);
    expect(failures).toEqual([1, 2, 3, 4, 4, 1]);
    expect(await pod.resources()).toEqual({ requests: { memory: `${MEBIBYTES_64 - 6}` } });
    const counted = (name) => cluster.metric(new RegExp(`^zonewarden_backoff_${name}_total.*"${namespace.name}"`));
    await pod.run();
    await expect.poll(() => counted('early_restarts')).toBe(6);
    expect(await counted('saved_seconds')).toBeGreaterThan(0);
    expect(await counted('saved_seconds')).toBeLessThanOrEqual(46);
  });

  const whole = (memory) => ({ requests: { cpu: '1', memory }, limits: { cpu: '1', memory } });
  test.for([
    ['Guaranteed', whole('1.5Gi'), whole('1610612735')],
    ['Burstable', { requests: { cpu: '1' } }, { requests: { cpu: '1', memory: '1' } }],
    [
      'Burstable',
      { ...whole('1e9'), requests: { cpu: '1', memory: '999999999' } },
      { ...whole('1e9'), requests: { cpu: '1', memory: '999999998' } },
    ],
  ])('a %s pod with %j keeps its class', async ([qosClass, resources, expected]) => {
    const spec = { containers: [container({ resources })] };
    const pod = await CrashingPod.create(await cluster.namespace(), 'game', spec, AT_ONCE);
    await pod.exit();
    await pod.untilResized();
    expect(await pod.resources()).toEqual(expected);
    expect((await pod.get()).status.qosClass).toBe(qosClass);
  });

  test('a sidecar that shows only as terminated is resized, and no other container', async () => {
    const spec = { initContainers: [container({ restartPolicy: 'Always' })], containers: [container({ name: 'app' })] };
    const pod = await CrashingPod.create(await cluster.namespace(), 'game', spec, AT_ONCE);
    await pod.exit({ shows: 'terminated' });
    await pod.untilResized();
    expect((await pod.get()).spec.containers[0].resources).toEqual(REQUEST);
  });

  test('a container that is not in back-off is never resized', async () => {
    const namespace = await cluster.namespace();
    const create = (name, spec = {}, metadata = AT_ONCE) => CrashingPod.create(namespace, name, spec, metadata);
    const slow = { annotations: backoffAnnotations({ 'initial-seconds': 3 }) };
    const [running, pulling, done, leaving, plain] = await Promise.all([
      create('running', {}, slow),
      create('pulling'),
      create('done', { restartPolicy: 'OnFailure' }),
      create('leaving', {}, { ...AT_ONCE, finalizers: ['example.com/hold'] }),
      create('plain', {}, {}),
    ]);
    await running.exit();
    await running.run();
    await pulling.exit({ shows: 'ImagePullBackOff' });
    await done.exit({ exitCode: 0, shows: 'terminated' });
    await namespace.delete(PODS, 'leaving');
    await leaving.exit();
    await plain.exit();
    const witness = await create('witness', {}, { annotations: backoffAnnotations({ 'initial-seconds': 7 }) });
    await witness.exit();
    await witness.untilResized();
    for (const pod of [running, pulling, done, leaving, plain])
      expect(await pod.resources(), pod.name).toEqual(REQUEST);
  });

  test('a full quota is no obstacle, and a LimitRange that bars a step down gets a step up', async () => {
    const [full, ranged] = [await cluster.namespace(), await cluster.namespace()];
    const spec = { containers: [container({ resources: { ...REQUEST, limits: { memory: '1Gi' } } })] };
    const pods = [
      await CrashingPod.create(full, 'game', {}, AT_ONCE),
      await CrashingPod.create(ranged, 'game', spec, AT_ONCE),
    ];
    await addLimits(full, QUOTAS, { hard: { 'requests.memory': '64Mi' } });
    await addLimits(ranged, LIMIT_RANGES, {
      limits: [{ type: 'Container', min: REQUEST.requests, max: { memory: '1Gi' } }],
    });
    const steps = [];
    for (const pod of pods) {
      await pod.exit();
      await pod.untilResized();
      steps.push((await pod.resources()).requests.memory - MEBIBYTES_64);
    }
    expect(steps).toEqual([-1, 1]);
  });

  test('a policy says which pods it does not reach, and its restarts end with it', async ({ expect }) => {
    const namespace = await cluster.namespace();
    await CrashingPod.create(namespace, 'older', {}, SELECTED);
    await addPolicy(namespace, { initialSeconds: 0 });
    await expect
      .poll(() => statusOf(namespace))
      .toMatchObject({ problems: 'NotAnnotated', conditions: [{ status: 'False' }] });
    expect((await admit(namespace, SELECTED, { containers: [container({ resources: {} })] })).warnings).toContain(
      'BestEffort',
    );
    expect((await admit(namespace, SELECTED)).warnings).toBe('');
    await namespace.delete(PODS, 'older');
    const pod = await CrashingPod.create(namespace, 'game', {}, SELECTED);
    await expect.poll(() => statusOf(namespace)).toMatchObject({ pods: 1, problems: 'none' });
    await namespace.delete(BACKOFF_POLICIES, 'games');
    await pod.exit();
    await afterAnotherRestart(namespace);
    expect(await pod.isResized()).toBe(false);
  });

  const limited = { containers: [container({ resources: { limits: { memory: '64Mi' } } })] };
  test.for([
    ['BestEffort', { containers: [container({ resources: {} })] }, 'a memory request'],
    ['InitContainer', { initContainers: [container()], containers: [container({ name: 'app' })] }, 'sidecar'],
    ['PodLevelResources', { resources: { requests: { memory: '1Gi' } } }, 'on the containers instead'],
    [
      'QuotaExceeded',
      { containers: [container({ resources: { requests: { memory: '1Ki' } } })] },
      'Raise the quota',
      QUOTAS,
      { hard: { 'requests.memory': '1Ki' } },
    ],
    [
      'ResizeRefused',
      limited,
      'maximum memory',
      LIMIT_RANGES,
      { limits: [{ type: 'Container', min: { memory: '64Mi' }, max: { memory: '64Mi' } }] },
    ],
  ])('%s is told once, with the remedy', async ([reason, spec, remedy, resource, limits], { expect }) => {
    const namespace = await cluster.namespace();
    await addPolicy(namespace, { initialSeconds: 0 });
    const pod = await CrashingPod.create(namespace, 'game', spec, SELECTED);
    if (resource) await addLimits(namespace, resource, limits);
    await pod.exit();
    await expect.poll(() => statusOf(namespace)).toMatchObject({ pods: 1, blockedPods: 1, problems: reason });
    const message = expect.stringContaining(remedy);
    expect((await statusOf(namespace)).conditions).toMatchObject([
      { type: 'Effective', status: 'False', reason, message },
    ]);
    if (resource) await namespace.delete(resource, 'limits');
    await pod.exit();
    await afterAnotherRestart(namespace);
    expect(await pod.isResized()).toBe(false);
    expect(await namespace.events('EarlyRestartUnavailable')).toMatchObject([{ count: 1, message }]);
    expect(await cluster.metric(new RegExp(`^zonewarden_backoff_blocked_total.*"${namespace.name}"`))).toBe(1);
    await namespace.delete(PODS, 'game');
    await expect.poll(() => statusOf(namespace)).toMatchObject({ pods: 0, blockedPods: 0, problems: 'none' });
  });
});

test('a resize that meets a server error is tried again, ever more rarely', async () => {
  const namespace = await cluster.namespace();
  const pod = await CrashingPod.create(namespace, 'game', {}, AT_ONCE);
  const attempts: number[] = [];
  await addOtherWebhook(namespace, () => (attempts.push(performance.now()) < 3 ? 500 : undefined));
  await pod.exit();
  await pod.untilResized();
  expect(attempts).toHaveLength(3);
  expect(attempts[2] - attempts[1]).toBeGreaterThanOrEqual(4000);
  expect(await namespace.events('EarlyRestartUnavailable')).toEqual([]);
});

test('it can resize a pod, but not replace it or change its status', async () => {
  const account = '--as=system:serviceaccount:zonewarden-system:zonewarden';
  const may = async (...args) => (await cluster.sandbox.tryKubectl(['auth', 'can-i', account, ...args])).stdout.trim();
  expect(await may('patch', 'pods', '--subresource=resize')).toBe('yes');
  // The right to patch a pod is the backstop's, and is confined to one label.
  expect([await may('update', 'pods'), await may('patch', 'pods', '--subresource=status')]).toEqual(['no', 'no']);
});

test("a new process keeps the count, and the floor and the node's limit bind every pod", async () => {
  const namespace = await cluster.namespace();
  const pod = await CrashingPod.create(namespace, 'game', {}, AT_ONCE);
  // The restartCount alone would make the next failure the fifth.
  for (const exit of [{}, {}, { ranSeconds: 60 }, {}]) {
    await pod.exit(exit);
    await pod.untilResized();
  }
  const { daemon } = cluster.installation.replicas[0];
  daemon.signal('SIGTERM');
  await cluster.installation.upgrade({ backoff: { restartsPerNodePerMinute: 60, minDelaySeconds: 1 } });
  await expect.poll(() => daemon.log()).toContain('handed over the lease');
  await daemon.kill();
  await cluster.installation.startReplica();
  await pod.exit();
  expect(await pod.untilResized()).toBeGreaterThan(1);
  expect(await pod.failures()).toEqual([3]);
  expect(await pod.resources()).toEqual({ requests: { memory: `${MEBIBYTES_64 - 5}` } });

  await cluster.sandbox.addNode('busy', {});
  const names = Array.from({ length: 14 }, (_, index) => `crowd-${index}`);
  const crowd = await Promise.all(
    names.map((name) => CrashingPod.create(namespace, name, { nodeName: 'busy' }, AT_ONCE)),
  );
  const startedAt = performance.now();
  await Promise.all(crowd.map((each) => each.exit()));
  const order = [];
  await Promise.all(
    crowd.map(async (each) => {
      await each.untilResized();
      order.push(performance.now() - startedAt);
      if (order.length <= 5) await each.exit();
    }),
  );
  const bytes = await Promise.all(crowd.map(async (each) => MEBIBYTES_64 - (await each.resources()).requests.memory));
  console.log(`14 pods at 60 a minute were all served after ${(order.at(-1) / 1000).toFixed(1)} s`);
  // The floor, then ten at once, then one a second. The five that crashed again wait behind the rest.
  expect(order.at(-1)).toBeGreaterThan(5000);
  expect(bytes.filter((added) => added > 1).length).toBeLessThan(5);
  expect(await cluster.metric(/^zonewarden_backoff_limited_total/)).toBeGreaterThan(0);
});
