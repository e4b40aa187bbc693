import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DEFAULT_KEYS } from '../../src/checkpoint/marks.js';
import { CONFIG_MAPS, EVENTS, pathOf, PODS, SECRETS, SERVICE_ACCOUNTS, DEPLOYMENTS } from '../../src/kube/resources.js';
import { packagePath } from '../../src/runtime/package.js';
import { Balancer } from '../../src/sandbox/balancer.js';
import { freePort } from '../../src/sandbox/ports.js';
import { Daemon } from '../../src/sandbox/processes.js';
import type { Sandbox } from '../../src/sandbox/sandbox.js';
import { startSandbox, ZONEWARDEN } from '../support/cluster.js';

const CHART = packagePath('charts/zonewarden-agent');
const PASSWORD = 'correct-horse-battery';
const STANDBY = 'zonewarden-standby.json';
let sandbox: Sandbox;

beforeAll(async () => {
  sandbox = await startSandbox();
});
afterAll(() => sandbox?.stop());

/** A node's folders, a release of the chart for one namespace, and a link to the API that can be cut. */
class Site {
  readonly daemons: Daemon[] = [];
  private link?: Balancer;
  private port = 0;

  /** The name of the node, of the namespace and of the folder. */
  constructor(readonly name: string) {}

  static async open(name: string) {
    const site = new Site(name);
    for (const folder of ['state', 'manifests', 'proc', 'logs']) fs.mkdirSync(site.path(folder), { recursive: true });
    fs.writeFileSync(site.path('standby.json'), JSON.stringify({ metadata: { name: 'standby' } }));
    await sandbox.addNamespace(name);
    await sandbox.addNode(name, {});
    const values = JSON.stringify({ namespaces: [name], nodeSelector: { no: 'node' } });
    await sandbox.helm(['install', 'agent', CHART, '-n', name, '--values=-'], values);
    const tokenPath = pathOf(SERVICE_ACCOUNTS, name, 'zonewarden-agent', 'token');
    const { status } = await sandbox.client.create<Record<string, never>>(tokenPath, {});
    site.port = await freePort();
    sandbox.controlPlane.writeKubeconfig(site.path('kubeconfig'), status.token, site.port);
    await site.connect();
    sandbox.onStop(() => site.cut());
    await site.create(SECRETS, 'keys', { stringData: { password: PASSWORD } });
    return site;
  }

  path(...parts: string[]) {
    return join(sandbox.directory, this.name, ...parts);
  }

  async connect() {
    this.link = new Balancer(() => [sandbox.controlPlane.apiPort]);
    await this.link.listen(this.port);
  }

  cut() {
    this.link?.close();
  }

  private run(flags: object) {
    const folders = { 'state-dir': this.path('state'), 'manifests-dir': this.path('manifests') };
    const usual = {
      'proc-dir': this.path('proc'),
      'pod-logs-dir': this.path('logs'),
      namespaces: this.name,
      'activate-seconds': 1,
      'grace-seconds': 2,
    };
    const args = Object.entries({ ...folders, ...usual, ...flags }).map(([flag, value]) => `--${flag}=${value}`);
    const log = this.path(`${this.daemons.length}.log`);
    const daemon = new Daemon(process.execPath, [...ZONEWARDEN, 'agent', ...args], {}, log);
    this.daemons.push(daemon);
    sandbox.onStop(() => daemon.kill());
    return daemon;
  }

  agent(flags = {}) {
    const files = { kubeconfig: this.path('kubeconfig'), 'standby-manifest': this.path('standby.json') };
    return this.run({ node: this.name, ...files, ...flags });
  }

  standby() {
    return this.run({ 'standby-for': this.name, 'pod-logs-dir': this.path('logs') });
  }

  create(resource, name: string, fields: object, metadata = {}) {
    const object = { metadata: { name, ...metadata }, ...fields };
    return sandbox.client.create<Record<string, never>>(pathOf(resource, this.name), object);
  }

  /** A marked pod that mounts the Secret. Gives its UID. */
  async pod(name: string, { spec = {}, container = {}, mark = 'true' } = {}): Promise<string> {
    const main = { name: 'main', image: 'main', volumeMounts: [{ name: 'keys', mountPath: '/keys' }], ...container };
    const volumes = [{ name: 'keys', secret: { secretName: 'keys' } }];
    const fields = { spec: { nodeName: this.name, containers: [main], volumes, ...spec } };
    return (await this.create(PODS, name, fields, { annotations: { [DEFAULT_KEYS[0]]: mark } })).metadata.uid;
  }

  /** Makes /proc show a process of the pod's container. */
  runs(uid: string, pid: number) {
    fs.mkdirSync(this.path('proc', `${pid}`));
    fs.writeFileSync(this.path('proc', `${pid}`, 'mountinfo'), `1 2 8:1 /pods/${uid}/containers/main/1f /dev/x rw\n`);
    fs.writeFileSync(this.path('proc', `${pid}`, 'cgroup'), `0::/kubepods/pod${uid}/1f\n`);
  }

  list(...parts: string[]) {
    return fs.existsSync(this.path(...parts)) ? fs.readdirSync(this.path(...parts)).sort() : [];
  }

  saved() {
    return this.list('state/checkpoints').filter((uid) => fs.existsSync(this.record(uid)));
  }

  active() {
    return this.list('manifests').flatMap((name) => /^zonewarden-(.{36})\.json$/.exec(name)?.[1] ?? []);
  }

  record(uid: string) {
    return this.path('state/checkpoints', uid, 'checkpoint.json');
  }

  manifest(uid: string) {
    return JSON.parse(fs.readFileSync(this.record(uid), 'utf8')).checkpoint.manifest;
  }

  password(uid: string) {
    return join(this.manifest(uid).spec.volumes[0].hostPath.path, 'password');
  }

  async events(reason?: string) {
    const events = await sandbox.client.list<Record<string, never>>(pathOf(EVENTS, this.name));
    const chosen = events.filter((event) => !reason || event.reason === reason);
    return chosen.map(({ involvedObject, message }) => [involvedObject.name, message].join(': ')).sort();
  }

  log() {
    return this.daemons.map((daemon) => daemon.log()).join('');
  }
}

describe.concurrent('the agent', () => {
  test('saves marked pods, follows their data, says why it cannot, and shows no Secret', async ({ expect }) => {
    const site = await Site.open('save');
    await site.create(CONFIG_MAPS, 'flags', { data: { LEVEL: '1' } });
    const uid = await site.pod('api', { container: { envFrom: [{ configMapRef: { name: 'flags' } }] } });
    await site.pod('opted-out', { mark: 'false' });
    await site.pod('backup', { spec: { restartPolicy: 'OnFailure' } });
    await site.pod('elsewhere', { spec: { nodeName: 'another' } });
    await site.pod('leaky', { container: { envFrom: [{ secretRef: { name: 'keys' } }] } });
    await site.pod('claimant', { spec: { volumes: [{ name: 'keys', persistentVolumeClaim: { claimName: 'disk' } }] } });
    site.agent();
    await expect
      .poll(() => site.events('CheckpointRefused'))
      .toEqual([expect.stringMatching(/^claimant: .*claim disk/), expect.stringMatching(/^leaky: .*Secret keys/)]);
    await expect.poll(() => site.saved()).toEqual([uid]);
    expect(fs.readFileSync(site.password(uid), 'utf8')).toBe(PASSWORD);
    expect(fs.statSync(site.path('state/checkpoints')).mode & 0o777).toBe(0o700);

    // The kubelet makes a mirror pod of it, which may refer to nothing in the API.
    const mirror = site.manifest(uid);
    mirror.metadata.annotations['kubernetes.io/config.mirror'] = 'x';
    mirror.spec.nodeName = site.name;
    await sandbox.client.create(`${pathOf(PODS, site.name)}?dryRun=All&fieldValidation=Strict`, mirror);

    await sandbox.client.mergePatch(pathOf(SECRETS, site.name, 'keys'), { stringData: { password: `${PASSWORD}!` } });
    await sandbox.client.mergePatch(pathOf(CONFIG_MAPS, site.name, 'flags'), { data: { LEVEL: '2' } });
    await expect.poll(() => site.manifest(uid).spec.containers[0].env).toEqual([{ name: 'LEVEL', value: '2' }]);
    await expect.poll(() => fs.readFileSync(site.password(uid), 'utf8')).toBe(`${PASSWORD}!`);
    // The old data stays until a container has started with the new, and is Ready.
    const kept = () => site.list('state/checkpoints', uid).filter((name) => name.startsWith('data-'));
    expect(
      kept().map((name) => fs.readFileSync(site.path('state/checkpoints', uid, name, 'keys/password'), 'utf8')),
    ).toContain(PASSWORD);
    const state = { running: { startedAt: new Date().toISOString() } };
    const containerStatuses = [{ name: 'main', image: 'main', imageID: '', ready: true, restartCount: 1, state }];
    await sandbox.client.mergePatch(pathOf(PODS, site.name, 'api', 'status'), { status: { containerStatuses } });
    await expect.poll(kept).toHaveLength(1);

    const shown = [site.log(), fs.readFileSync(site.record(uid), 'utf8'), ...(await site.events())].join();
    expect(shown).not.toMatch(new RegExp(`${PASSWORD}|${btoa(PASSWORD)}`));
  });

  test('starts only what is down, forgets nothing in silence, and hands back', async ({ expect }) => {
    const site = await Site.open('outage');
    const [down, up, deleted] = [await site.pod('down'), await site.pod('up'), await site.pod('deleted')];
    site.runs(up, 10);
    site.agent();
    await expect.poll(() => site.saved()).toHaveLength(3);
    expect(site.active()).toEqual([]);

    site.cut();
    await sandbox.client.delete(pathOf(PODS, site.name, 'deleted'));
    await expect.poll(() => site.active()).toEqual([down, deleted].sort());
    // Twice the grace period.
    await sleep(4000);
    expect(site.saved()).toHaveLength(3);

    await site.connect();
    await expect.poll(() => site.saved()).toEqual([down, up].sort());
    expect(site.active()).toEqual([down]);
    site.runs(down, 11);
    await expect.poll(() => site.active()).toEqual([]);
    await expect.poll(() => site.events('CheckpointHandedBack')).toContainEqual(expect.stringMatching(/^down: /));
  });

  test('leaves the standby to start sound copies after a reboot, and takes over again', async ({ expect }) => {
    const site = await Site.open('reboot');
    const [sound, damaged] = [await site.pod('sound'), await site.pod('damaged')];
    const first = site.agent();
    await expect.poll(() => [site.saved().length, site.list('manifests')]).toEqual([2, [STANDBY]]);
    await first.kill();
    site.cut();
    fs.truncateSync(site.password(damaged), 3);

    const standby = site.standby();
    await expect.poll(() => site.active()).toEqual([sound]);
    expect(standby.log()).toMatch(new RegExp(`CheckpointDamaged.*${damaged}`));

    await site.connect();
    site.agent();
    await expect.poll(() => site.events('CheckpointDamaged')).toEqual([expect.stringMatching(/^damaged: /)]);
    await expect.poll(() => fs.readFileSync(site.password(damaged), 'utf8')).toBe(PASSWORD);
    expect(site.active()).toEqual([sound]);
  });

  test('stands in for a last pod that is not replaced, but not against a scale to 0', async ({ expect }) => {
    const site = await Site.open('sitter');
    const port = await freePort();
    const labels = { app: 'scheduler' };
    const spec = {
      nodeSelector: { 'kubernetes.io/hostname': site.name },
      containers: [{ name: 'main', image: 'main' }],
    };
    const template = { metadata: { labels, annotations: { [DEFAULT_KEYS[0]]: 'true' } }, spec };
    await site.create(DEPLOYMENTS, 'scheduler', {
      spec: { selector: { matchLabels: labels }, strategy: { type: 'Recreate' }, template },
    });
    const change = (spec: object) => sandbox.client.mergePatch(pathOf(DEPLOYMENTS, site.name, 'scheduler'), { spec });
    const metrics = async () => (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    const stateOf = (uid: string) => JSON.parse(fs.readFileSync(site.record(uid), 'utf8')).checkpoint.state;
    const agent = site.agent({ 'metrics-port': port, 'metrics-address': '127.0.0.1' });
    await expect.poll(() => stateOf(site.saved()[0])).toMatchObject({ wasReady: true });
    const [first] = site.saved();

    // Its successor has no mark, as when it misses the webhook, and is Ready before the agent looks.
    agent.signal('SIGSTOP');
    await change({ template: { metadata: { annotations: null } } });
    await sandbox.kubectl(['rollout', 'status', 'deployment/scheduler', '-n', site.name]);
    agent.signal('SIGCONT');
    await expect.poll(() => site.saved().map((uid) => [uid === first, stateOf(uid).wasReady])).toEqual([[false, true]]);
    const [second] = site.saved();
    await change({ template: { spec: { schedulerName: 'gone' } } });
    await expect.poll(() => site.active()).toEqual([second]);
    await expect.poll(metrics).toMatch(/active_copies 1\n[^]*unprotected_pods 0/);
    // Twice the grace period.
    await sleep(4000);
    expect([site.active(), site.saved()]).toEqual([[second], [second]]);
    await change({ replicas: 0 });
    await expect.poll(() => [site.active(), site.saved()]).toEqual([[], []]);
  });

  test('starts nothing that is too old, or from a namespace that is no longer honoured', async ({ expect }) => {
    const site = await Site.open('stale');
    const uid = await site.pod('old');
    const first = site.agent();
    await expect.poll(() => site.saved()).toEqual([uid]);
    await first.kill();
    site.cut();

    const second = site.agent({ 'max-age-seconds': 1 });
    await expect.poll(() => second.log()).toContain('CheckpointTooOld');
    await second.kill();
    site.agent({ namespaces: 'kube-system' });
    await expect.poll(() => fs.readFileSync(site.record(uid), 'utf8')).toContain('"retired"');
    await sleep(3000);
    expect([site.active(), site.saved()]).toEqual([[], [uid]]);
  });

  test('keeps everything through a restart, and removes only its own in an uninstall', async ({ expect }) => {
    const site = await Site.open('uninstall');
    const foreign = ['etcd.yaml', `zonewarden-${randomUUID()}.json`];
    for (const name of foreign) fs.writeFileSync(site.path('manifests', name), '{}');
    fs.writeFileSync(site.path('state/notes'), '');
    const uid = await site.pod('api');
    const first = site.agent();
    await expect.poll(() => site.saved()).toEqual([uid]);
    first.signal('SIGTERM');
    expect(await first.exited).toBe(0);
    expect(site.saved()).toEqual([uid]);

    const second = site.agent();
    await site.pod('later');
    await expect.poll(() => site.saved()).toHaveLength(2);
    await sandbox.helm(['uninstall', 'agent', '-n', site.name]);
    second.signal('SIGTERM');
    expect(await second.exited).toBe(0);
    expect([site.list('manifests'), site.list('state')]).toEqual([foreign, ['notes']]);
  });

  test('leaves an uninstall that it missed to the standby, which waits for proof', async ({ expect }) => {
    const site = await Site.open('missed');
    const agentLogs = site.path('logs', `missed_zonewarden-agent-x7k2p_${randomUUID()}`);
    fs.mkdirSync(agentLogs);
    fs.mkdirSync(site.path('logs', `missed_zonewarden-agent-standby-missed_${'a'.repeat(32)}`));
    const uid = await site.pod('api');
    const first = site.agent();
    await expect.poll(() => [site.saved(), site.list('manifests')]).toEqual([[uid], [STANDBY]]);
    await first.kill();

    // The agent's pod has gone, and no scheduler makes another.
    const standby = site.standby();
    await expect.poll(() => standby.log()).toContain('the API is reachable');
    fs.rmdirSync(agentLogs);
    await sleep(4000);
    expect(site.saved()).toEqual([uid]);
    await sandbox.helm(['uninstall', 'agent', '-n', site.name]);
    await expect.poll(() => [site.list('manifests'), site.list('state')]).toEqual([[], []]);
  });
});

describe('the chart', () => {
  const render = (values: object) => sandbox.helm(['template', 'agent', CHART, '--values=-'], JSON.stringify(values));

  test('grants nothing outside the configured namespaces, and no listing of Secrets', async () => {
    await sandbox.addNamespace('home');
    await sandbox.helm(['install', 'agent', CHART, '-n', 'home', '--set=nodeSelector.no=node']);
    const can = async (verb: string, resource: string, namespace: string) => {
      const account = '--as=system:serviceaccount:home:zonewarden-agent';
      return (await sandbox.tryKubectl(['auth', 'can-i', verb, resource, '-n', namespace, account])).code === 0;
    };
    await expect.poll(() => can('get', 'secrets', 'kube-system')).toBe(true);
    expect(await can('list', 'secrets', 'kube-system')).toBe(false);
    expect(await can('create', 'pods', 'kube-system')).toBe(false);
    expect(await can('get', 'secrets', 'home')).toBe(false);
    expect(await can('list', 'pods', 'default')).toBe(false);
  });

  test('renders the same every time, as a subchart too, with large numbers in full', async () => {
    const values = { global: { a: 1 }, enabled: true, maxAgeSeconds: 2_592_000, image: { tag: 20_260_101 } };
    const output = await render(values);
    expect(await render(values)).toBe(output);
    expect(output).toContain('--max-age-seconds=2592000');
    expect(output).toContain('zonewarden:20260101');
  });

  test.each([
    [{ graceSecond: 1 }, /graceSecond/],
    [{ namespaces: [] }, /namespaces/],
    [{ hostPaths: { state: '/var/../etc' } }, /state/],
    [{ hostPaths: { state: '/etc/kubernetes/manifests/state' } }, /must lie outside/],
  ])('refuses %j', async (values, message) => {
    await expect(render(values)).rejects.toThrow(message);
  });
});
