import { mkdirSync, readdirSync, readFileSync, writeFileSync, existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, onTestFailed, onTestFinished, test } from 'vitest';
import { toolchainFromEnvironment } from '../../src/cli/toolchain.js';
import { DAEMON_SETS, NODES, pathOf, PODS, EVENTS, SECRETS } from '../../src/kube/resources.js';
import { waitFor } from '../../src/runtime/clock.js';
import { packagePath } from '../../src/runtime/package.js';
import { installedPackage } from '../../src/sandbox/programs.js';
import { IMAGE, NODE, useRig, BUSYBOX } from './support/rig.js';

// The tests of this file follow one node, in order. Its only API server is a DaemonSet's pod.
const rig = useRig();
const SYSTEM = 'kube-system';
const manifests = join(rig.directory, 'manifests');
const state = join(rig.directory, 'var-lib/zonewarden');
const podLogs = join(rig.directory, 'var-log/pods');
const chain = join(rig.directory, 'chain');
const LINKS = ['link-1', 'link-2', 'link-3'];
const STANDBY = 'zonewarden-standby.json';
const GRACE_SECONDS = 15;
// A hand-back waits for the kubelet's back-off, which grows to five minutes.
const SLOW = { timeout: 360_000, interval: 500 };

function apiServerSet(binaries: string, nodeCores: number) {
  const flags = {
    'etcd-servers': 'http://127.0.0.1:2379',
    'advertise-address': '10.99.0.1',
    'tls-cert-file': '/pki/apiserver.crt',
    'tls-private-key-file': '/pki/apiserver.key',
    'client-ca-file': '/pki/ca.crt',
    'service-account-issuer': 'https://kubernetes.default.svc',
    'service-account-key-file': '/pki/sa.key',
    'service-account-signing-key-file': '/pki/sa.key',
    'service-cluster-ip-range': '$(SERVICE_RANGE)',
    'authorization-mode': 'Node,RBAC',
    'enable-admission-plugins': 'NodeRestriction',
  };
  const labels = { 'k8s-app': 'kube-apiserver' };
  const container = {
    name: 'apiserver',
    // For its libc. It also runs as a user other than root, who must be able to read the copy of the Secret.
    image: `${IMAGE.repository}:${IMAGE.tag}`,
    command: ['/k8s/kube-apiserver', ...Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`)],
    envFrom: [{ configMapRef: { name: 'apiserver' } }],
    ports: [{ name: 'https', containerPort: 6443 }],
    readinessProbe: { httpGet: { scheme: 'HTTPS', port: 'https', path: '/readyz' }, periodSeconds: 2 },
    // The node has no room for this twice.
    resources: { requests: { cpu: `${nodeCores * 550}m` } },
    volumeMounts: [
      { name: 'pki', mountPath: '/pki' },
      { name: 'binaries', mountPath: '/k8s', readOnly: true },
    ],
  };
  const volumes = [
    { name: 'pki', secret: { secretName: 'apiserver' } },
    { name: 'binaries', hostPath: { path: binaries } },
  ];
  const template = {
    metadata: { labels, annotations: { 'checkpointer.alpha.coreos.com/checkpoint': 'true' } },
    spec: { hostNetwork: true, terminationGracePeriodSeconds: 3, containers: [container], volumes },
  };
  return { metadata: { name: 'kube-apiserver' }, spec: { selector: { matchLabels: labels }, template } };
}

/** Throws while the API is down, which a poll takes as "not yet". */
function pods() {
  return rig.client.list<Record<string, never>>(pathOf(PODS, SYSTEM));
}

async function original() {
  return (await pods()).find(({ metadata }) => metadata.labels?.['k8s-app'] === 'kube-apiserver');
}

async function originalUid() {
  const found = () => original().catch(() => undefined);
  return (await waitFor('the API to show the original', found, SLOW.timeout)).metadata.uid;
}

/** The pod that the one running API server belongs to, from the node's processes. The API's own status may be old. */
async function servingUids() {
  const script = 'for pid in $(pgrep -x kube-apiserver); do cat /proc/$pid/cgroup; done';
  const cgroups = await rig.script('x', 'bash', '-c', script);
  return [...new Set([...cgroups.matchAll(/\/pod([-0-9a-f]{32,36})\//g)].map(([, uid]) => uid))];
}

/** The original itself answers, and no copy is left. */
async function expectOriginalToServe() {
  const state = async () => {
    const { metadata, status } = await original();
    const isAlone = (await servingUids()).join() === metadata.uid;
    return {
      isAlone,
      isReady: status.containerStatuses?.[0].ready,
      isAnswering: await isAnswering(),
      copies: copies(),
    };
  };
  await expect.poll(state, SLOW).toEqual({ isAlone: true, isReady: true, isAnswering: true, copies: [] });
}

async function isAnswering() {
  return (await rig.tryKubectl(['get', '--raw=/readyz', '--request-timeout=3s'])).code === 0;
}

function copies() {
  return readdirSync(manifests).filter((name) => name.startsWith('zonewarden-') && name !== STANDBY);
}

function logsOf(pattern: RegExp) {
  const files = readdirSync(podLogs, { recursive: true, encoding: 'utf8' });
  const logs = files.filter((file) => pattern.test(file) && file.endsWith('.log'));
  return logs.map((file) => readFileSync(join(podLogs, file), 'utf8')).join('');
}

/** The pods that a copy has refused to give way to. */
async function keptServing() {
  const fieldSelector = 'reason=CheckpointKeptServing';
  const events = await rig.client.list<Record<string, never>>(pathOf(EVENTS, SYSTEM), { fieldSelector });
  return events.map(({ involvedObject }) => involvedObject.uid);
}

function showAgentLogsOnFailure() {
  onTestFailed(() => console.error(logsOf(/zonewarden-agent/)));
}

async function reboot() {
  await rig.powerOff();
  // With no kube-proxy, so there is no Service to reach the API by.
  await rig.powerOn(['etcd', 'containerd', 'kubelet']);
}

/** Waits for a copy to come and go, and for a container of the original that was started after the given time. */
async function expectRecovery(since: number) {
  await expect.poll(copies, SLOW).toHaveLength(1);
  await expect.poll(isAnswering, SLOW).toBe(true);
  await expect.poll(copies, SLOW).toEqual([]);
  await expect
    .poll(async () => {
      const status = (await original())?.status.containerStatuses?.[0];
      const hasMirror = (await pods()).some(({ metadata }) => metadata.name.includes('-checkpoint'));
      return { isNew: Date.parse(status?.state.running?.startedAt) > since, isReady: status?.ready, hasMirror };
    }, SLOW)
    .toEqual({ isNew: true, isReady: true, hasMirror: false });
  await expectOriginalToServe();
}

async function untilProven() {
  const uid = await originalUid();
  const stateOf = () => JSON.parse(readFileSync(join(state, 'checkpoints', uid, 'checkpoint.json'), 'utf8'));
  await expect.poll(() => stateOf().checkpoint.state).toMatchObject({ wasReady: true, failedHandBacks: 0 });
  await expect.poll(() => stateOf().checkpoint.state.handedBackAt).toBeUndefined();
}

function addStaticPod(name: string, spec: object, annotations = {}) {
  const usual = { hostNetwork: true, terminationGracePeriodSeconds: 1 };
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name, annotations }, spec: { ...usual, ...spec } };
  writeFileSync(join(manifests, `${name}.json`), JSON.stringify(pod));
}

/** Each link fails until the one before it is up. The second does so in an init container. */
function addChain() {
  mkdirSync(chain);
  const volumes = [{ name: 'chain', hostPath: { path: chain } }];
  const volumeMounts = [{ name: 'chain', mountPath: '/chain' }];
  const shell = (name: string, script: string) => [
    { name, image: BUSYBOX, command: ['sh', '-c', script], volumeMounts },
  ];
  for (const [index, name] of LINKS.entries()) {
    const needs = `echo trying; test -e /chain/${index} || exit 1`;
    const serves = `touch /chain/${index + 1}; exec sleep 600`;
    const parts =
      index === 1
        ? { initContainers: shell('wait', needs), containers: shell('main', serves) }
        : { containers: shell('main', `${needs}; ${serves}`) };
    addStaticPod(name, { volumes, ...parts }, { 'zonewarden.io/backoff-max-seconds': '2' });
  }
}

function kubeletLog() {
  return readFileSync(join(rig.directory, 'log/kubelet.log'), 'utf8');
}

beforeAll(async () => {
  const files = ['apiserver.crt', 'apiserver.key', 'ca.crt', 'sa.key'];
  const sources = files.map((file) => `--from-file=${join(rig.directory, 'pki', file)}`);
  await rig.kubectl(['-n', SYSTEM, 'create', 'secret', 'generic', 'apiserver', ...sources]);
  await rig.kubectl(['-n', SYSTEM, 'create', 'configmap', 'apiserver', '--from-literal=SERVICE_RANGE=10.96.0.0/24']);
  mkdirSync(state);
  for (const folder of [manifests, state]) writeFileSync(join(folder, '.not-ours'), 'keep');

  const values = JSON.stringify({
    image: IMAGE,
    hostPaths: { manifests },
    activateSeconds: 3,
    graceSeconds: GRACE_SECONDS,
    backoff: { enabled: true, runtimeSocket: join(rig.directory, 'containerd.sock') },
  });
  const chart = packagePath('charts/zonewarden-agent');
  await rig.helm(['install', 'zonewarden-agent', chart, '-n', SYSTEM, '--wait', '--values=-'], values);
  // It fails in the background of the first test, so that the second need not wait for that.
  addChain();
});

test('the agent saves an API server that runs as a pod, and keeps a static copy of itself', async () => {
  showAgentLogsOnFailure();
  await expect
    .poll(async () => (await pods()).find(({ metadata }) => metadata.name === `zonewarden-agent-standby-${NODE}`))
    .toMatchObject({ status: { phase: 'Running' } });

  const binaries = await installedPackage('kubernetes-server', toolchainFromEnvironment());
  const { status } = await rig.client.get<Record<string, never>>(pathOf(NODES, '', NODE));
  await rig.client.create(pathOf(DAEMON_SETS, SYSTEM), apiServerSet(binaries, Number(status.allocatable.cpu)));
  // The pod fails on the port until the rig's own API server is gone.
  await expect.poll(() => logsOf(/kube-apiserver/)).toContain('address already in use');
  await rig.script('stop', 'apiserver');
  await expectOriginalToServe();
  await untilProven();
});

test("a chain of static pods, one with an init container, comes up without the kubelet's delay growing", async () => {
  showAgentLogsOnFailure();
  onTestFinished(() => LINKS.forEach((name) => rmSync(join(manifests, `${name}.json`))));
  const early = (name: string) =>
    logsOf(/zonewarden-agent/).match(new RegExp(`${name}.*restarted a container early`, 'g'))?.length ?? 0;
  await expect.poll(() => Math.min(...LINKS.map(early))).toBeGreaterThanOrEqual(2);
  const logs = readdirSync(podLogs, { recursive: true, encoding: 'utf8' }).filter((file) => /link-1.*log$/.test(file));
  expect(logs.length).toBeLessThanOrEqual(3);
  expect(logsOf(/link-1/)).toContain('trying');

  writeFileSync(join(chain, '0'), '');
  await expect.poll(() => existsSync(join(chain, '3'))).toBe(true);
  // Each restart of the kubelet's own doubles this, so every one after its first was the agent's.
  const delays = [...kubeletLog().matchAll(/back-off (\w+) restarting failed container=\w+ pod=link-/g)];
  expect(new Set(delays.map(([, delay]) => delay))).toEqual(new Set(['10s']));
});

test('after a reboot the API comes back by itself, the original takes over and the copy goes', async () => {
  showAgentLogsOnFailure();
  const uid = await originalUid();
  const activations = () => logsOf(/zonewarden-agent/).split('CheckpointActivated').length;
  const before = activations();
  const since = Date.now();
  await reboot();
  await expectRecovery(since);
  expect(await originalUid()).toBe(uid);
  expect(activations() - before).toBe(1);
});

test('a copy that stays up on an untrusted certificate gives way to the last good one until that is corrected', async () => {
  showAgentLogsOnFailure();
  await untilProven();
  const record = join(state, 'checkpoints', await originalUid(), 'checkpoint.json');
  // The right key, in a certificate that is its own issuer.
  const key = join(rig.directory, 'pki/apiserver.key');
  const untrusted = await rig.script('x', 'openssl', 'req', '-x509', '-key', key, '-subj', '/CN=apiserver');
  const setCertificate = (text: string) =>
    rig.client.mergePatch(pathOf(SECRETS, SYSTEM, 'apiserver'), { stringData: { 'apiserver.crt': text } });
  await setCertificate(untrusted);
  await expect.poll(() => readFileSync(record, 'utf8')).toContain('"fallback"');
  await reboot();
  await expect.poll(isAnswering, SLOW).toBe(true);
  // The original would stay up on that certificate too.
  await expect.poll(() => keptServing(), SLOW).toHaveLength(1);
  expect([copies().length, logsOf(/zonewarden-agent/).includes('CheckpointFellBack')]).toEqual([1, true]);
  await setCertificate(readFileSync(join(rig.directory, 'pki/apiserver.crt'), 'utf8'));
  await expectOriginalToServe();
});

test('a bad flag is survived past the grace period and through a reboot, and rolling back ends the copy', async () => {
  showAgentLogsOnFailure();
  // The outages above have left the kubelet's watches waiting up to a minute between tries.
  await rig.script('stop', 'kubelet');
  await rig.script('start', 'kubelet', 'kcm', 'scheduler');
  await untilProven();
  const uid = await originalUid();
  const good = [`zonewarden-${uid}.json`];
  const typo = [{ op: 'add', path: '/spec/template/spec/containers/0/command/-', value: '--no-such-flag' }];
  await rig.client.jsonPatch(pathOf(DAEMON_SETS, SYSTEM, 'kube-apiserver'), typo);
  await expect.poll(async () => (await keptServing()).filter((each) => each !== uid), SLOW).toHaveLength(1);
  for (const end = performance.now() + (GRACE_SECONDS + 5) * 1000; performance.now() < end; await sleep(500))
    expect(copies()).toEqual(good);

  await reboot();
  await expect.poll(isAnswering, SLOW).toBe(true);
  await rig.script('start', 'kcm', 'scheduler');
  expect(copies()).toEqual(good);
  const since = Date.now();
  await rig.kubectl(['-n', SYSTEM, 'rollout', 'undo', 'daemonset/kube-apiserver']);
  await expectRecovery(since);
  expect(await originalUid()).not.toBe(uid);
});

test('an uninstall removes all that the agent wrote, and nothing else', async () => {
  showAgentLogsOnFailure();
  await untilProven();
  await rig.helm(['uninstall', 'zonewarden-agent', '-n', SYSTEM]);
  await expect
    .poll(async () => (await pods()).map(({ metadata }) => metadata.generateName))
    .toEqual(['kube-apiserver-']);
  expect([readdirSync(manifests), readdirSync(state)]).toEqual([['.not-ours'], ['.not-ours']]);
});

test('without the agent, the same reboot leaves the API down', async () => {
  await rig.powerOff();
  // A static pod starts, as the standby would have.
  addStaticPod('canary', { containers: [{ name: 'main', image: BUSYBOX, command: ['sleep', '600'] }] });
  await rig.powerOn(['etcd', 'containerd', 'kubelet']);
  await expect.poll(() => rig.script('x', 'pgrep', '-fx', 'sleep 600')).not.toBe('');
  // Its sandbox and its container.
  expect((await rig.script('ctr', 'tasks', 'list', '--quiet')).trim().split('\n')).toHaveLength(2);
  expect(await isAnswering()).toBe(false);
});
