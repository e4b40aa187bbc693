import { pino } from 'pino';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Collection } from '../../src/kube/collection.js';
import { identityOf } from '../../src/kube/identity.js';
import { Informer } from '../../src/kube/informer.js';
import { BACKOFF_POLICIES, EVENTS, pathOf, PODS } from '../../src/kube/resources.js';
import { systemClock } from '../../src/runtime/clock.js';
import { BUSYBOX, useRig } from './support/rig.js';

const rig = useRig();
const stopper = new AbortController();
const MEBIBYTE = 1024 * 1024;
const REQUEST = { requests: { memory: '16Mi' } };

const pods = new Collection();
/** By `pod/container`: each run's start and end on the node's clock, in seconds. */
const runs = new Map();
const resizes: { pod: string; at: number }[] = [];

function statusesOf({ status }) {
  return [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
}

function record(previous, next) {
  if (!next) return;
  if (previous && next.generation > previous.generation && !next.metadata.deletionTimestamp) {
    resizes.push({ pod: next.name, at: performance.now() });
  }
  for (const { name, restartCount, state, lastState } of statusesOf(next)) {
    const history = runs.get(`${next.name}/${name}`) ?? [];
    runs.set(`${next.name}/${name}`, history);
    const note = (run, times) => {
      if (times) history[run] = { start: Date.parse(times.startedAt) / 1000, end: Date.parse(times.finishedAt) / 1000 };
    };
    note(state.waiting ? restartCount : restartCount - 1, lastState.terminated);
    note(restartCount, state.running ?? state.terminated);
  }
}

const runsOf = (pod: string, container = 'main') => runs.get(`${pod}/${container}`) ?? [];
const gapsOf = (history) => history.slice(1).map((run, index) => run.start - history[index].end);
const shell = (name: string, script: string, more = {}) => ({
  name,
  image: BUSYBOX,
  command: ['sh', '-c', script],
  resources: REQUEST,
  ...more,
});

function addPod(namespace: string, name: string, spec: object, labels = { app: 'selected' }) {
  const pod = { metadata: { name, labels }, spec: { terminationGracePeriodSeconds: 1, ...spec } };
  return rig.client.create(pathOf(PODS, namespace), pod);
}

async function namespaceWithPolicy(namespace: string, spec = {}) {
  await rig.addNamespace(namespace);
  onTestFinished(() => rig.client.delete(pathOf(PODS, namespace)));
  const { apiVersion, kind } = BACKOFF_POLICIES;
  const selector = { matchLabels: { app: 'selected' } };
  const policy = { apiVersion, kind, metadata: { name: 'quick' }, spec: { selector, ...spec } };
  await rig.client.create(pathOf(BACKOFF_POLICIES, namespace), policy);
  const probe = {
    metadata: { name: 'probe', labels: selector.matchLabels },
    spec: { containers: [shell('main', '')] },
  };
  await expect
    .poll(async () => (await rig.client.create(`${pathOf(PODS, namespace)}?dryRun=All`, probe)).metadata.annotations)
    .toMatchObject({ 'zonewarden.io/backoff-policy': 'quick' });
}

beforeAll(async () => {
  await rig.install({ replicaCount: 1 });
  pods.onChange(record);
  const trim = (raw) => ({ ...raw, ...identityOf(raw), generation: raw.metadata.generation });
  const connection = { client: rig.client, log: pino({ enabled: false }), clock: systemClock, signal: stopper.signal };
  new Informer(connection, { resource: PODS, into: pods, trim }).start();
  console.log(await rig.kubectl(['get', 'nodes', '-o=jsonpath=kubelet {..kubeletVersion}']));
});
afterAll(() => stopper.abort());

test('a container that exits cleanly restarts in place 20 times a minute, and its unselected twin 3', async () => {
  await namespaceWithPolicy('clean');
  const spec = { containers: [shell('main', 'sleep 1'), shell('sibling', 'sleep 3600')] };
  await addPod('clean', 'game', spec);
  await addPod('clean', 'twin', spec, { app: 'other' });
  await expect.poll(() => runsOf('game').length > 0 && pods.get('clean', 'game').status.podIP).toBeTruthy();
  const before = pods.get('clean', 'game');
  await expect.poll(() => runsOf('game')[20]).toBeDefined();

  const seconds = runsOf('game')[20].start - runsOf('game')[0].start;
  const twin = runsOf('twin').length - 1;
  console.log(`20 restarts took ${seconds} s, in which the twin had ${twin}`);
  expect(seconds).toBeLessThanOrEqual(60);
  expect(twin).toBeLessThanOrEqual(3);

  const after = pods.get('clean', 'game');
  expect(after).toMatchObject({ uid: before.uid, status: { podIP: before.status.podIP, qosClass: 'Burstable' } });
  expect(runsOf('game', 'sibling')).toHaveLength(1);
  expect(after.spec.containers[1].resources).toEqual(REQUEST);
  const bytesGivenUp = 16 * MEBIBYTE - Number(after.spec.containers[0].resources.requests.memory);
  expect(bytesGivenUp).toBe(resizes.filter(({ pod }) => pod === 'game').length);
});

test('failing containers of every kind follow the curve, and those that cannot say why', async () => {
  await rig.install({ replicaCount: 1, backoff: { restartsPerNodePerMinute: 600 } });
  await namespaceWithPolicy('curve', { initialSeconds: 1, factor: 2, maxSeconds: 5 });
  const failing = (more = {}) => shell('main', 'sleep 1; exit 1', more);
  const steady = shell('steady', 'sleep 3600');
  const whole = { cpu: '100m', memory: '32Mi' };
  const resizePolicy = [{ resourceName: 'memory', restartPolicy: 'RestartContainer' }];
  const kinds = {
    burstable: { containers: [failing()] },
    guaranteed: { containers: [failing({ resources: { requests: whole, limits: whole } })] },
    'no-request': { containers: [failing({ resources: {} }), steady] },
    sidecar: { initContainers: [failing({ restartPolicy: 'Always' })], containers: [steady] },
    'restart-on-resize': { containers: [failing({ resizePolicy })] },
    'on-failure': { restartPolicy: 'OnFailure', containers: [failing()] },
  };
  for (const [name, spec] of Object.entries(kinds)) await addPod('curve', name, spec);
  await addPod('curve', 'best-effort', { containers: [failing({ resources: {} })] });
  await addPod('curve', 'init', { initContainers: [failing()], containers: [steady] });

  const probed = (name: string, script: string, check: string) => {
    const livenessProbe = { exec: { command: [check] }, periodSeconds: 1, failureThreshold: 1 };
    return addPod('curve', name, { containers: [shell('main', script, { livenessProbe })] });
  };
  await probed('killed', 'trap "exit 0" TERM; sleep 600 & wait', 'false');
  await probed('finished', 'sleep 3', 'true');

  // The first restart is the kubelet's own, which has no delay.
  const delays = [2, 4, 5, 5];
  const names = Object.keys(kinds);
  await expect.poll(() => Math.min(...names.map((name) => runsOf(name).length))).toBeGreaterThan(delays.length + 1);
  const gaps = Object.fromEntries(names.map((name) => [name, gapsOf(runsOf(name)).slice(1, delays.length + 1)]));
  console.log(`seconds from exit to start, for delays of ${delays.join(', ')}: ${JSON.stringify(gaps)}`);
  for (const name of names) {
    const lateness = gaps[name].map((gap, index) => gap - delays[index]);
    expect(Math.min(...lateness), name).toBeGreaterThanOrEqual(0);
    // Left alone, the kubelet would take 150 s over these four.
    expect(
      lateness.reduce((sum, seconds) => sum + seconds),
      name,
    ).toBeLessThanOrEqual(20);
  }
  expect(pods.get('curve', 'guaranteed').status.qosClass).toBe('Guaranteed');
  expect(runsOf('sidecar', 'steady')).toHaveLength(1);

  const failuresOf = async (name: string) => {
    const { metadata } = await rig.client.get(pathOf(PODS, 'curve', name));
    return Math.max(...metadata.managedFields.map(({ manager }) => Number(/failures=(\d+)/.exec(manager)?.[1] ?? -1)));
  };
  await expect.poll(() => failuresOf('killed')).toBeGreaterThan(1);
  expect(await failuresOf('finished')).toBe(0);

  const events = await rig.client.list(pathOf(EVENTS, 'curve'), { fieldSelector: 'reason=EarlyRestartUnavailable' });
  expect(events.map(({ involvedObject, count }) => `${involvedObject.name} ${count}`)).toEqual([
    'best-effort 1',
    'init 1',
  ]);
  const policy = await rig.client.get(pathOf(BACKOFF_POLICIES, 'curve', 'quick'));
  expect(policy.status).toMatchObject({ pods: 10, blockedPods: 2, problems: 'BestEffort,InitContainer' });
});

test("fifty crashing pods share the node's limit", async () => {
  await rig.install({ replicaCount: 1 });
  await namespaceWithPolicy('crowd', { initialSeconds: 0 });
  for (let index = 0; index < 50; index++) {
    await addPod('crowd', `crowd-${index}`, { hostNetwork: true, containers: [shell('main', 'exit 1')] });
  }
  const ofCrowd = () => resizes.filter(({ pod }) => pod.startsWith('crowd-'));
  await expect.poll(() => ofCrowd().length, { timeout: 300_000 }).toBeGreaterThanOrEqual(36);

  // A second is left for the watch, which brings one resize later than another.
  const seen = ofCrowd();
  const most = Math.max(
    ...seen.map(({ at }) => seen.filter((other) => other.at >= at && other.at < at + 59_000).length),
  );
  const served = new Set(seen.map(({ pod }) => pod)).size;
  console.log(`at most ${most} early restarts in a minute; ${seen.length} of them went to ${served} pods`);
  expect(most).toBeLessThanOrEqual(30);
  // A pod gets a second turn only while no other is waiting, which happens as the first few start.
  expect(served).toBeGreaterThanOrEqual(30);
});
