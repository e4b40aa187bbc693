import { readFileSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, expect } from 'vitest';
import { toolchainFromEnvironment } from '../../src/cli/toolchain.js';
import { ApiError, KubeClient } from '../../src/kube/client.js';
import {
  BUILT_IN_BUDGETS,
  EVENTS,
  LEASES,
  pathOf,
  PODS,
  ZONE_BUDGETS,
  ZONE_LEDGERS,
} from '../../src/kube/resources.js';
import { packagePath } from '../../src/runtime/package.js';
import { Installation } from '../../src/sandbox/installation.js';
import { run } from '../../src/sandbox/processes.js';
import { findPrograms } from '../../src/sandbox/programs.js';
import { Sandbox } from '../../src/sandbox/sandbox.js';
import { Witness } from '../../src/sandbox/witness.js';
import { addZonalStatefulSet } from '../../src/sandbox/workloads.js';
import { trimPod } from '../../src/topology/pod.js';
import { ZONE_LABEL } from '../../src/topology/zone.js';
import { CONTROL_PLANE_ENVIRONMENT, NODE_ARGS, REPLICA_ARGS } from './thrift.js';

export const ZONES = ['a', 'b', 'c'];
const FAIL_CLOSED = { 'zonewarden.io/fail-closed': 'true' };
// Past any webhook's timeout, so that a test judges the API server's answer.
const EVICTION_TIMEOUT_MS = 40_000;

/** The arguments for Node that run the built command. */
export const ZONEWARDEN = [...NODE_ARGS, packagePath('dist/cli/main.js')];

export async function startSandbox(pinned = {}) {
  const programs = await findPrograms({ ...toolchainFromEnvironment(), ...pinned });
  return Sandbox.start(programs, undefined, CONTROL_PLANE_ENVIRONMENT);
}

/** A sandbox with the chart installed. Its nodes are `a1`, `a2`, `b1` and so on. */
export class Cluster {
  sandbox: Sandbox;
  installation: Installation;
  private ownDrainer: KubeClient;
  private namespaces = 0;

  get client() {
    return this.sandbox.client;
  }

  /** Evictions have their own connections, as a real drainer does, so slow ones hold up no kubelet and no test. */
  get drainer() {
    if (!this.ownDrainer) {
      this.ownDrainer = KubeClient.fromFile(this.sandbox.controlPlane.kubeconfig);
      this.sandbox.onStop(() => this.ownDrainer.close());
    }
    return this.ownDrainer;
  }

  async start({ values = {}, replicas = 2, nodesPerZone = 2, root, ...pinned } = {}) {
    this.sandbox = await startSandbox(pinned);
    for (const zone of ZONES) {
      for (let index = 1; index <= nodesPerZone; index++) {
        await this.sandbox.addNode(`${zone}${index}`, { [ZONE_LABEL]: zone });
      }
    }
    this.installation = await Installation.create(this.sandbox, values, root);
    this.installation.nodeArgs = REPLICA_ARGS;
    await this.installation.startReplicas(replicas);
    return this;
  }

  /** A namespace for one test. It fails closed, so that no verdict can come from a webhook that was skipped. */
  async namespace(labels: Record<string, string> = FAIL_CLOSED) {
    const name = `test-${++this.namespaces}`;
    await this.sandbox.addNamespace(name, labels);
    return new TestNamespace(this, name);
  }

  /** Spares a test the 15 s for which a dead leader's Lease keeps the next one waiting. */
  async expireLease() {
    await this.client.mergePatch(pathOf(LEASES, 'zonewarden-system', 'zonewarden'), { spec: { holderIdentity: null } });
  }

  /** After a crash of every replica. */
  async revive(replicas = 2) {
    await this.expireLease();
    await this.installation.startReplicas(replicas);
  }

  async restart(replicas = 2) {
    await this.installation.killAll();
    await this.revive(replicas);
  }

  /** Runs the built command against this cluster. */
  zonewarden(args: string[], { env = {}, input = '' } = {}) {
    const options = { env: { ...this.sandbox.environment, ...env }, input };
    return run(process.execPath, [...ZONEWARDEN, ...args], options);
  }

  /** A kubeconfig for a ServiceAccount of the namespace that has only these verbs, on everything. */
  async kubeconfigWith(namespace: string, verbs: string[]) {
    const { kubeconfig } = this.sandbox.controlPlane;
    const kubectl = (...args: string[]) => this.sandbox.kubectl(['create', ...args]);
    const rules = [{ apiGroups: ['*'], resources: ['*'], verbs }];
    await this.client.create('/apis/rbac.authorization.k8s.io/v1/clusterroles', {
      metadata: { name: namespace },
      rules,
    });
    await kubectl(
      'clusterrolebinding',
      namespace,
      `--clusterrole=${namespace}`,
      `--serviceaccount=${namespace}:default`,
    );
    const config = JSON.parse(readFileSync(kubeconfig, 'utf8'));
    config.users[0].user = { token: (await kubectl('token', 'default', '-n', namespace)).trim() };
    writeFileSync(`${kubeconfig}-${namespace}`, JSON.stringify(config));
    return `${kubeconfig}-${namespace}`;
  }

  /** The sum, over the replicas, of the samples whose line matches. */
  async metric(pattern: RegExp) {
    const pages = this.installation.replicas.map(async ({ healthUrl }) => (await fetch(`${healthUrl}/metrics`)).text());
    const lines = (await Promise.all(pages)).flatMap((page) => page.split('\n'));
    const samples = lines.filter((line) => !line.startsWith('#') && pattern.test(line));
    return samples.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  }
}

/** One cluster for the tests of a file. */
export function useCluster(options = {}) {
  const cluster = new Cluster();
  beforeAll(() => cluster.start(options));
  afterAll(() => cluster.sandbox?.stop());
  return cluster;
}

export class TestNamespace {
  constructor(
    readonly cluster: Cluster,
    readonly name: string,
  ) {}

  get client() {
    return this.cluster.client;
  }

  create(resource, name: string, fields: object, metadata = {}) {
    const object = { apiVersion: resource.apiVersion, kind: resource.kind, metadata: { name, ...metadata }, ...fields };
    return this.client.create(pathOf(resource, this.name), object);
  }

  get(resource, name: string) {
    return this.client.find<Record<string, never>>(pathOf(resource, this.name, name));
  }

  patch(resource, name: string, patch: object) {
    return this.client.mergePatch(pathOf(resource, this.name, name), patch);
  }

  delete(resource, name: string, options = {}) {
    return this.client.delete(pathOf(resource, this.name, name), options);
  }

  kubectl(args: string[], input?: string) {
    return this.cluster.sandbox.tryKubectl(['--namespace', this.name, ...args], input);
  }

  async pods() {
    return (await this.client.list<object>(pathOf(PODS, this.name))).map((raw) => trimPod(raw));
  }

  async pod(name: string) {
    return (await this.pods()).find((pod) => pod.name === name);
  }

  async events(reason: string) {
    return this.client.list<Record<string, never>>(pathOf(EVENTS, this.name), { fieldSelector: `reason=${reason}` });
  }

  async untilReady(count: number) {
    const ready = async () => (await this.pods()).filter((pod) => pod.ready && !pod.terminatingSince).length;
    await expect.poll(ready).toBe(count);
  }

  /** Pod `n` lives in zone `a`, `b` or `c` as `n % 3` is 0, 1 or 2. */
  async statefulSet(name = 'kafka', replicas = 6, more = {}) {
    const before = (await this.pods()).filter((pod) => pod.ready).length;
    await addZonalStatefulSet(this.cluster.sandbox, { namespace: this.name, name, zones: ZONES, replicas, ...more });
    await this.untilReady(before + replicas);
  }

  /** Creates a budget, by default for `app: <name>`, and waits until every replica knows it. */
  async budget(name = 'kafka', spec = {}) {
    const selector = { matchLabels: { app: name } };
    await this.create(ZONE_BUDGETS, name, { spec: { selector, maxUnavailable: '100%', ...spec } });
    await expect.poll(() => this.status(name)).toMatchObject({ observedGeneration: 1 });
    await this.untilSeen();
  }

  /** Waits until every replica's view has each change made so far to this namespace's pods and budgets. */
  async untilSeen() {
    const series = (page: string) =>
      page
        .split('\n')
        .filter((line) => /^zonewarden_zone_(expected|healthy)/.test(line) && line.includes(`"${this.name}"`));
    await expect
      .poll(async () => {
        const { replicas } = this.cluster.installation;
        const pages = replicas.map(async ({ healthUrl }) => (await fetch(`${healthUrl}/metrics`)).text());
        return new Set((await Promise.all(pages)).map((page) => series(page).sort().join())).size;
      })
      .toBe(1);
  }

  async status(name = 'kafka') {
    return (await this.get(ZONE_BUDGETS, name))?.status;
  }

  async condition(type: string, name = 'kafka') {
    return (await this.status(name)).conditions.find((condition) => condition.type === type);
  }

  async builtInBudgets() {
    return this.client.list<Record<string, never>>(pathOf(BUILT_IN_BUDGETS, this.name));
  }

  ledger() {
    return this.get(ZONE_LEDGERS, 'zonewarden');
  }

  async reserved() {
    return ((await this.ledger())?.spec.reservations ?? []).map(({ name }) => name).sort();
  }

  /** Evicts through the API server. The code is 201 if the eviction was accepted. */
  async evict(name: string, { query = '', deleteOptions }: { query?: string; deleteOptions?: object } = {}) {
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name }, deleteOptions };
    try {
      await this.cluster.drainer.create(
        pathOf(PODS, this.name, name, 'eviction') + query,
        eviction,
        EVICTION_TIMEOUT_MS,
      );
      return { code: 201, message: '' };
    } catch (error) {
      if (error instanceof ApiError) return { code: error.code, message: error.message };
      throw error;
    }
  }

  dryRun(name: string) {
    return this.evict(name, { query: '?dryRun=All' });
  }

  /** Retries as kubectl drain does, but faster. */
  async evictEventually(name: string) {
    await expect.poll(() => this.evict(name)).toMatchObject({ code: 201 });
  }

  behave(behaviour) {
    this.cluster.sandbox.kubelets.behave(this.name, behaviour);
  }

  /** New pods run but never turn Ready, until `releaseReplacements`. */
  holdReplacements() {
    this.behave(() => ({ startMs: Infinity }));
  }

  releaseReplacements() {
    this.behave(() => ({}));
  }

  setReady(name: string, isReady: boolean) {
    return this.cluster.sandbox.kubelets.setReady({ namespace: this.name, name }, isReady);
  }

  witness(topologyKey?: string) {
    return Witness.start(this.client, this.name, this.cluster.sandbox.signal, topologyKey);
  }
}
