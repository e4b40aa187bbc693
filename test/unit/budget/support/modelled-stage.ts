// A history in memory: the real count and judge, under models of Kubernetes' controllers.
import { expect } from 'vitest';
import { pruned } from '../../../../src/budget/count/snapshot.js';
import { isLeaving } from '../../../../src/topology/pod.js';
import { nextSizes, scaledSizes } from '../../../support/deployment-controller.js';
import type { SeenPod } from '../../../support/history-oracle.js';
import type { Stage } from '../../../support/history.js';
import { randomSource } from '../../../support/random.js';
import { budget, NAMESPACE, ownerRef, workload } from './objects.js';
import { Scene } from './scene.js';

export class ModelledStage implements Stage {
  scene: Scene;
  private readonly random: (bound: number) => number;
  private kind: string;
  private strategy;
  private wanted = 6;
  private generation = 0;
  private born = 0;
  private revision = 0;
  /** A Deployment's ReplicaSets, oldest first. */
  private sizes = [6];
  private status: object;

  constructor(seed: number) {
    this.random = randomSource(-seed);
  }

  begin(kind: string, rollingUpdate: object) {
    Object.assign(this, { kind, strategy: rollingUpdate });
    const isBuiltIn = ['Deployment', 'StatefulSet'].includes(kind);
    this.scene = new Scene(ownerRef(kind, 'app', isBuiltIn ? 'apps/v1' : 'example.com/v1'), {}, 0);
    this.scene.isEager = false;
    this.resize(6);
  }

  addBudget(spec: object) {
    this.scene.budgets.put(budget(spec));
    this.startServer();
  }

  stopServer() {
    this.status = this.scene.stop();
    this.scene.isEager = false;
  }

  /** A busy replica counts only when it is asked, and an idle one after every change. */
  startServer() {
    this.scene.resume(this.status).isEager = this.random(2) === 0;
  }

  resize(wanted: number) {
    const [before, { topology }] = [this.wanted, this.scene];
    const owner = workload('app', (this.wanted = wanted), { generation: ++this.generation });
    if (this.kind === 'Herd') this.scene.scale = { wanted, generation: this.generation, firstOrdinal: 0 };
    if (this.kind === 'StatefulSet') topology.statefulSets.put(owner);
    if (this.kind !== 'Deployment') return;
    topology.deployments.put(owner);
    if (before !== wanted || this.born === 0) this.setSizes(scaledSizes(this.sets(), before, wanted, this.strategy));
  }

  roll(revision: number) {
    this.revision = revision;
    if (this.kind === 'Deployment') this.setSizes([...this.sizes, 0]);
  }

  create(name: string, more = {}) {
    this.scene.start(name, undefined, { phase: 'Pending', revision: this.revision, ...more });
  }

  remove(name: string) {
    this.scene.remove(name);
  }

  bind(name: string, node: string) {
    this.scene.change(name, { node, phase: 'Running' });
  }

  setReady(name: string, isReady: boolean) {
    if (isReady) this.scene.ready(name);
    else this.scene.change(name, { ready: false });
  }

  fail({ name }: { name: string }, exitCode: number) {
    const phase = exitCode ? 'Failed' : 'Succeeded';
    this.scene.change(name, { phase, ready: false, readyChangedAt: (this.scene.now += 1000) });
  }

  async evict(names: string[]) {
    const answers = names.map((name) => !this.scene.approve(name));
    for (const name of names.filter((_, index) => answers[index])) this.scene.terminate(name);
    return answers;
  }

  async shutDown(names: string[], exitCode: number, meanwhile: () => Promise<void>) {
    for (const name of names) this.fail({ name }, exitCode);
    await meanwhile();
    for (const name of names) this.remove(name);
  }

  async settle(operate: (pods: SeenPod[]) => Promise<boolean>) {
    const seen = () =>
      this.pods().map((pod) => ({
        name: pod.name,
        uid: pod.uid,
        controller: pod.owner.uid,
        zone: pod.node,
        isReady: pod.ready,
        isLeaving: isLeaving(pod),
      }));
    for (let isAtRest = false; !isAtRest;) {
      if (this.kind === 'Deployment') isAtRest = this.syncDeployment();
      else isAtRest = this.kind === 'StatefulSet' ? this.syncStatefulSet() : await operate(seen());
    }
    return seen();
  }

  async refusals(name: string) {
    return [this.scene.approve(name, undefined, undefined, true)];
  }

  /** As on a real cluster, the ledger's controller has time to confirm a scale-down and give up a doubtful vacancy. */
  async expectNone(faults: () => Promise<string[]>, describe: () => string) {
    this.tidy(['settled', 'unconfirmed']);
    if ((await this.scene.atOneMoment(faults)).length === 0) return;
    this.tidy(['settled', 'unconfirmed', 'doubtful']);
    expect((await faults()).join('; '), describe()).toBe('');
  }

  private tidy(phases: string[]) {
    const snapshot = this.scene.snapshot();
    const ended = snapshot.entries.filter(({ phase }) => phases.includes(phase)).map(({ vacancy }) => vacancy);
    for (const { uid } of ended) this.scene.topology.departures.forget(NAMESPACE, uid);
    const released = new Set(ended.flatMap(({ reservation }) => reservation ?? []));
    this.scene.ledger = { ...this.scene.ledger, spec: pruned(snapshot, released) };
  }

  private pods() {
    return [...this.scene.topology.pods.in(NAMESPACE).values()];
  }

  private sets() {
    return this.sizes.map((size, index) => {
      const pods = this.pods().filter((pod) => pod.owner.name === `set${index}` && !isLeaving(pod));
      return { name: `set${index}`, size, pods, available: pods.filter(({ ready }) => ready).length };
    });
  }

  private setSizes(sizes: number[]) {
    for (const [index, size] of (this.sizes = sizes).entries()) {
      const more = { owner: ownerRef('Deployment', 'app'), rolloutRevision: index + 1 };
      this.scene.topology.replicaSets.put(workload(`set${index}`, size, more));
      if (this.scene.isEager) this.scene.snapshot();
    }
  }

  /** A ReplicaSet deletes pods with no node first, then unready ones. Among equals it goes by what this does not model. */
  private syncDeployment() {
    const sets = this.sets();
    const uneven = sets.filter(({ size, pods }) => pods.length !== size);
    if (uneven.length === 0) {
      const sizes = nextSizes(sets, this.wanted, this.strategy);
      if (sizes.join() === this.sizes.join()) return true;
      this.setSizes(sizes);
      return false;
    }
    const { name, size, pods } = uneven[this.random(uneven.length)];
    const rankOf = ({ node, ready }) => Number(node !== undefined) + Number(ready);
    const worst = pods.filter((pod) => rankOf(pod) === Math.min(...pods.map(rankOf)));
    if (pods.length > size) this.remove(worst[this.random(worst.length)].name);
    else this.create(`${name}-${++this.born}`, { owner: ownerRef('ReplicaSet', name) });
    return false;
  }

  /** With `Parallel`, it makes and deletes pods at once, and updates them from the last, one at a time. */
  private syncStatefulSet() {
    const names = Array.from({ length: this.wanted }, (_, ordinal) => `app-${ordinal}`);
    const members = names.map((name) => this.scene.topology.pods.get(NAMESPACE, name));
    const spent = this.pods().find((pod) => isLeaving(pod) || !names.includes(pod.name));
    const next = members.findLast((pod) => pod && (pod.revision !== this.revision || !pod.ready));
    if (spent) this.remove(spent.name);
    else if (members.includes(undefined)) this.create(names[members.indexOf(undefined)]);
    else if (next && next.revision !== this.revision) this.remove(next.name);
    else return true;
    return false;
  }
}
