import { pruned, takeSnapshot } from '../../../../src/budget/count/snapshot.js';
import { emptyLedger } from '../../../../src/budget/ledger.js';
import { ApprovalRound } from '../../../../src/budget/policy/approval-round.js';
import { describeRefusal } from '../../../../src/budget/policy/messages.js';
import { Collection } from '../../../../src/kube/collection.js';
import { Topology } from '../../../../src/topology/topology.js';
import { budget, NAMESPACE, node, ownerRef, pod, workload } from './objects.js';

const ZONES = ['a', 'b', 'c'];

/** A view and a ledger to arrange by hand. The pods are `app-0` to `app-5`, in zones a, b, c, a, b, c. */
export class Scene {
  readonly topology = new Topology();
  readonly budgets = new Collection();
  readonly scales = { of: () => 'unscalable' };
  ledger = emptyLedger(NAMESPACE);
  now = 1000;
  private version = 10;

  constructor(
    readonly owner: ReturnType<typeof ownerRef> | undefined,
    spec = {},
  ) {
    for (const zone of ZONES) this.topology.nodes.put(node(zone));
    this.budgets.put(budget(spec));
    this.budgets.version = '1';
    for (let index = 0; index < 6; index++) this.add(`app-${index}`, ZONES[index % 3]);
  }

  static statefulSet(spec = {}) {
    const scene = new Scene(ownerRef('StatefulSet', 'app'), spec);
    scene.topology.statefulSets.put(workload('app', 6));
    return scene;
  }

  static deployment(spec = {}) {
    const scene = new Scene(ownerRef('ReplicaSet', 'old'), spec);
    scene.topology.deployments.put(workload('app', 6));
    return scene.replicaSet('old', 6);
  }

  replicaSet(name: string, wanted: number) {
    this.topology.replicaSets.put(workload(name, wanted, { owner: ownerRef('Deployment', 'app') }));
    return this;
  }

  resize(wanted: number) {
    this.topology.deployments.put(workload('app', wanted, { generation: 2 }));
    return this.replicaSet('old', wanted);
  }

  add(name: string, zone: string | undefined, more = {}) {
    this.now += 1000;
    return this.put(pod(name, zone, { owner: this.owner, uid: `uid-${this.version}`, createdAt: this.now, ...more }));
  }

  /** Adds a pod that has never been Ready. */
  start(name: string, zone: string | undefined, more = {}) {
    return this.add(name, zone, { ready: false, hasBeenReady: false, ...more });
  }

  change(name: string, fields: object) {
    return this.put({ ...this.topology.pods.get(NAMESPACE, name), ...fields });
  }

  ready(name: string) {
    return this.change(name, { ready: true, hasBeenReady: true });
  }

  remove(name: string) {
    this.change(name, { terminatingSince: (this.now += 1000) });
    this.topology.pods.remove(this.topology.pods.get(NAMESPACE, name));
    return this;
  }

  /** What a restart loses. */
  forgetDepartures() {
    for (const { uid } of this.topology.departures.in(NAMESPACE)) this.topology.departures.forget(NAMESPACE, uid);
    return this;
  }

  /** Gives the refusal, or records the approval and gives nothing. */
  approve(name: string, live = this.topology.pods.get(NAMESPACE, name)) {
    const round = new ApprovalRound(this, this.snapshot(), [], () => `${this.version++}`);
    const eviction = { namespace: NAMESPACE, name, isDryRun: false };
    const verdict = round.decide({ eviction, pod: live, serverTime: (this.now += 1000) });
    this.ledger = { ...this.ledger, spec: round.toWrite() ?? this.ledger.spec };
    return verdict.allowed ? undefined : describeRefusal(verdict.refusals[0], this.now);
  }

  evict(name: string) {
    const refusal = this.approve(name);
    if (refusal) throw new Error(refusal);
    return this.remove(name);
  }

  snapshot() {
    return takeSnapshot(this, this.ledger);
  }

  /** How many pods each disrupted zone is charged. */
  losses() {
    const [census] = this.snapshot().censuses;
    return Object.fromEntries([...census.disruptedZones()].map((zone) => [zone, census.lossesIn(zone).size]));
  }

  unsettled() {
    return pruned(this.snapshot()).reservations.map(({ name }) => name);
  }

  private put(item) {
    this.topology.pods.version = `${++this.version}`;
    this.topology.pods.put({ ...item, resourceVersion: this.topology.pods.version });
    return this;
  }
}
