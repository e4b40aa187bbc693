// What the real stores share: their pods, a client that keeps count, and a drain under its load.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, vi } from 'vitest';
import { parse } from 'yaml';
import { fitOf, questionsOf } from '../../../src/adopt/recipes.js';
import { BUILT_IN_BUDGETS, pathOf, PODS, ZONE_BUDGETS } from '../../../src/kube/resources.js';
import { Daemon } from '../../../src/sandbox/processes.js';
import { addZonalStatefulSet, podTemplate } from '../../../src/sandbox/workloads.js';
import { ZONE_LABEL } from '../../../src/topology/zone.js';
import { addBuiltIn, adopt } from '../../support/adoption.js';
import { ZONES, type TestNamespace } from '../../support/cluster.js';
import type { PodProcesses } from '../../support/pod-processes.js';

// Several elections long, so that a request fails only where too few copies are left.
const PATIENCE_MS = 25_000;
export const PROBE_PERIOD_MS = 200;

/** Real stores take their time. */
export const eventually = (assert) => vi.waitFor(assert, { timeout: 150_000, interval: 250 });

export interface Store {
  ns: TestNamespace;
  name: string;
  size: number;
  labels: Record<string, string>;
  pods: PodProcesses;
  /** The streams or shards, each of which gets a writer. */
  targets: string[];
  /** One try. It throws unless the write is acknowledged, and gives a function that says whether it is still there. */
  write(target: string, id: number): Promise<() => Promise<boolean>>;
}

export const fileOf = (ns: TestNamespace, name: string) => join(ns.cluster.sandbox.directory, `${ns.name}-${name}`);

export function startProgram(ns: TestNamespace, name: string, program: string, args: string[], env = {}) {
  const daemon = new Daemon(program, args, env, fileOf(ns, `${name}.log`));
  ns.cluster.sandbox.onStop(() => daemon.kill());
  const stop = (signal = 'SIGTERM') => {
    daemon.signal(signal);
    // A pod's default grace period.
    const timer = setTimeout(() => daemon.signal('SIGKILL'), 30_000);
    return daemon.exited.finally(() => clearTimeout(timer));
  };
  return { stop };
}

async function addNodes(ns: TestNamespace, age: string, zones: string[]) {
  for (const [index, zone] of zones.entries()) {
    await ns.cluster.sandbox.addNode(`${ns.name}-${age}-${zone}${index}`, { [ZONE_LABEL]: zone, pool: ns.name, age });
  }
}

/** A StatefulSet on a node pool of its own. Pod `n` is tied to `zones[n]`. */
export async function addPods(ns: TestNamespace, { name, labels, containers, zones, hasNodePerPod = false }) {
  await addNodes(ns, 'old', hasNodePerPod ? zones : ZONES);
  const selector = { matchLabels: labels };
  const apart = [{ labelSelector: selector, topologyKey: 'kubernetes.io/hostname' }];
  const affinity = hasNodePerPod ? { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } } : {};
  const template = podTemplate(labels, { containers, affinity, nodeSelector: { pool: ns.name } });
  const set = { namespace: ns.name, name, zones, replicas: zones.length, spec: { selector, template } };
  await addZonalStatefulSet(ns.cluster.sandbox, set);
}

export async function untilAllReady(ns: TestNamespace, size: number) {
  const ready = async () => (await ns.pods()).filter((pod) => pod.ready && !pod.terminatingSince).length;
  await eventually(async () => expect(await ready()).toBe(size));
}

/** Waits until the store's budget lets a pod go. */
async function untilInForce({ ns, name }: Store) {
  await eventually(async () => expect(await ns.status(name)).toMatchObject({ observedGeneration: 1 }));
  await eventually(async () => expect(await ns.dryRun(`${name}-0`)).toMatchObject({ code: 201 }));
}

/** Starts from a built-in budget of one, and does as `adopt` says. `edit` changes the spec before it is applied. */
export async function protect(store: Store, edit?: (spec: object) => object) {
  const { ns, name, labels } = store;
  await addBuiltIn(ns, name, { maxUnavailable: 1 }, labels);
  const printed = await adopt(ns, '-o', 'yaml');
  const advice = /Remove PodDisruptionBudget (\S+) once kubectl describe zdb shows (.+) as True/.exec(printed);
  if (!advice) throw new Error(`adopt does not replace the built-in budget:\n${printed}`);
  const [, builtIn, conditions] = advice;
  const budget = parse(printed);
  const manifest = edit ? JSON.stringify({ ...budget, spec: edit(budget.spec) }) : printed;
  await ns.cluster.sandbox.kubectl(['apply', '-f', '-'], manifest);
  const wanted = conditions.split(/, | and /).map((type) => expect.objectContaining({ type, status: 'True' }));
  await eventually(async () => expect((await ns.status(name)).conditions).toEqual(expect.arrayContaining(wanted)));
  await ns.client.delete(pathOf(BUILT_IN_BUDGETS, ns.name, builtIn));
  await untilInForce(store);
}

/** The control: the store's recipe, less its copies. */
export async function protectWithoutCopies(store: Store) {
  const { ns, name, labels } = store;
  const { checks } = questionsOf(fitOf(await ns.client.get(pathOf(PODS, ns.name, `${name}-0`))));
  await ns.create(ZONE_BUDGETS, name, { spec: { selector: { matchLabels: labels }, maxUnavailable: '100%', checks } });
  await untilInForce(store);
}

/** Tries again as a client does across an election. Gives nothing once its patience has run out. */
async function patiently<T>(attempt: () => Promise<T>, patienceMs: number) {
  for (const giveUpAt = Date.now() + patienceMs; Date.now() < giveUpAt; await sleep(200)) {
    const result = await attempt().catch(() => undefined);
    if (result !== undefined) return result;
  }
  return undefined;
}

/** Writes to every target, and reads each write back. */
class Load {
  private readonly counts = { writes: 0, failedWrites: 0, failedReads: 0 };
  private readonly acknowledged = new Map<string, (() => Promise<boolean>)[]>();
  private readonly tries = new Map<string, number>();
  private readonly writers: Promise<void>[];
  private isStopped = false;

  constructor(
    private readonly store: Store,
    private readonly patienceMs: number,
  ) {
    this.writers = store.targets.map((target) => this.keepWriting(target));
  }

  /** Waits until a write to each target, begun from now on, has been taken, or until one has failed. */
  async untilFelt() {
    const [tries, { failedWrites }] = [new Map(this.tries), this.counts];
    const isFelt = () =>
      this.counts.failedWrites > failedWrites || [...tries].every(([key, count]) => this.tries.get(key) > count + 1);
    while (!this.isStopped && !isFelt()) await sleep(100);
  }

  async stop() {
    this.isStopped = true;
    await Promise.all(this.writers);
  }

  /** Reads every acknowledged write once more. */
  async tally() {
    let lost = 0;
    const audit = async (reads) => {
      for (const read of reads) {
        const isThere = await patiently(read, PATIENCE_MS);
        if (isThere === undefined) throw new Error('the store did not recover');
        if (!isThere) lost++;
      }
    };
    await Promise.all([...this.acknowledged.values()].map(audit));
    return { ...this.counts, lost };
  }

  private async keepWriting(target: string) {
    this.acknowledged.set(target, []);
    for (let id = 0; !this.isStopped; id++, await sleep(250)) {
      this.tries.set(target, id);
      const read = await patiently(() => this.store.write(target, id), this.patienceMs);
      this.counts.writes++;
      if (!read) this.counts.failedWrites++;
      else {
        this.acknowledged.get(target).push(read);
        if (!(await patiently(read, this.patienceMs))) this.counts.failedReads++;
      }
    }
  }
}

async function zonewardenDrain(ns: TestNamespace, selector: string, ...flags: string[]) {
  const args = ['drain', '-l', selector, `--lease-namespace=${ns.name}`, '--timeout=15m', ...flags];
  const { code, stdout, stderr } = await ns.cluster.zonewarden(args);
  expect(code, stdout + stderr).toBe(0);
}

/** Ways to empty a store's nodes. */
export const DRAINS = {
  zonewarden: async ({ ns }: Store, zones = ZONES) => {
    await addNodes(ns, 'new', ZONES);
    await zonewardenDrain(ns, `pool=${ns.name},age=old,${ZONE_LABEL} in (${zones.join()})`);
  },
  kubectl: async ({ ns }: Store) => {
    await addNodes(ns, 'new', ZONES);
    const drain = (zone, index) =>
      ns.cluster.sandbox.kubectl(['drain', `${ns.name}-old-${zone}${index}`, '--timeout=15m']);
    await Promise.all(ZONES.map(drain));
  },
  firstZone: (store: Store) => DRAINS.zonewarden(store, ['a']),
  patch: ({ ns }: Store, command: string) => zonewardenDrain(ns, `pool=${ns.name}`, '--uncordon', '--exec', command),
};

/**
 * Runs a drain while a client writes and reads, and then stops the store. A new pod takes at least `startMs` to start.
 * It also stays out until the client has felt its absence, so that a quick restart hides no outage.
 */
export async function underLoad(store: Store, drain, { startMs = 1000, patienceMs = PATIENCE_MS } = {}) {
  const { ns, pods, size } = store;
  const load = new Load(store, patienceMs);
  try {
    await load.untilFelt();
    pods.beforeStart = async () => {
      await sleep(startMs);
      while (pods.stopping.size > 0) await sleep(100);
      await load.untilFelt();
    };
    const before = new Set((await ns.pods()).map(({ uid }) => uid));
    const startedAt = performance.now();
    await drain(store);
    await untilAllReady(ns, size);
    const seconds = Math.round((performance.now() - startedAt) / 1000);
    await load.stop();
    const moved = (await ns.pods()).filter(({ uid }) => !before.has(uid)).length;
    return { ...(await load.tally()), moved, waves: pods.waves, seconds };
  } finally {
    await load.stop();
    await pods.close();
  }
}
