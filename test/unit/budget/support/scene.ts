import { memoriesOf, pruned, takeSnapshot } from '../../../../src/budget/count/snapshot.js';
import { emptyLedger } from '../../../../src/budget/ledger.js';
import { Ahead } from '../../../../src/budget/policy/ahead.js';
import { ApprovalRound } from '../../../../src/budget/policy/approval-round.js';
import { describeObstacle } from '../../../../src/budget/policy/messages.js';
import { nextRoster } from '../../../../src/budget/report/roster.js';
import { departuresFromStatus } from '../../../../src/budget/state/departures-from-status.js';
import { Collection } from '../../../../src/kube/collection.js';
import { Topology } from '../../../../src/topology/topology.js';
import { budget, NAMESPACE, node, ownerRef, pod, workload } from './objects.js';

const ZONES = ['a', 'b', 'c'];

/** A view and a ledger to arrange by hand. The pods are `app-0` to `app-5`, in zones a, b, c, a, b, c. */
export class Scene {
  topology = new Topology();
  readonly budgets = new Collection();
  readonly policies = new Collection();
  readonly clock = { wallTime: () => this.now };
  readonly passTaints = () => [];
  readonly releases = () => true;
  scale: unknown = 'unscalable';
  readonly scales = { of: () => this.scale };
  /** Whether a snapshot is taken after every change to a pod, as on an idle replica, or only when one is needed. */
  isEager = true;
  private memories;
  private moment;
  ledger = emptyLedger(NAMESPACE);
  now = 1000;
  private version = 10;

  constructor(
    readonly owner: ReturnType<typeof ownerRef> | undefined,
    spec = {},
    pods = 6,
  ) {
    for (const zone of ZONES) this.topology.nodes.put(node(zone));
    this.budgets.put(budget(spec));
    this.budgets.version = '1';
    for (let index = 0; index < pods; index++) this.add(`app-${index}`, ZONES[index % 3]);
  }

  static statefulSet(spec = {}) {
    const scene = new Scene(ownerRef('StatefulSet', 'app'), spec);
    scene.topology.statefulSets.put(workload('app', 6));
    return scene;
  }

  static deployment(spec = {}) {
    const scene = new Scene(ownerRef('ReplicaSet', 'old'), spec);
    scene.topology.deployments.put(workload('app', 6));
    return scene.replicaSet('old', 6).firstLook();
  }

  static custom(scale: unknown, spec = {}) {
    const scene = new Scene(ownerRef('Herd', 'app', 'example.com/v1'), spec);
    scene.scale = typeof scale === 'number' ? { wanted: scale, generation: 0, firstOrdinal: 0 } : scale;
    return scene.firstLook();
  }

  replicaSet(name: string, wanted: number, rolloutRevision = name === 'old' ? 1 : 2) {
    this.topology.replicaSets.put(workload(name, wanted, { owner: ownerRef('Deployment', 'app'), rolloutRevision }));
    return this;
  }

  resize(wanted: number) {
    if (this.owner?.kind === 'Herd') return Object.assign(this, { scale: { wanted, generation: 0, firstOrdinal: 0 } });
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

  terminate(name: string) {
    return this.change(name, {
      terminatingSince: this.topology.pods.get(NAMESPACE, name).terminatingSince ?? (this.now += 1000),
    });
  }

  remove(name: string) {
    this.terminate(name).change(name, { phase: 'Succeeded', ready: false });
    this.topology.pods.remove(this.topology.pods.get(NAMESPACE, name));
    return this;
  }

  /** A new process, which has the ledger and the roster that the last one stored. */
  restart(whileDown: (scene: Scene) => unknown = () => {}, hasRoster = true) {
    const status = this.stop();
    whileDown(this);
    return this.resume(hasRoster ? status : undefined);
  }

  /** Gives the budget's status. */
  stop() {
    const snapshot = this.snapshot();
    this.ledger = { ...this.ledger, spec: pruned(snapshot) };
    return { roster: structuredClone(nextRoster(snapshot.scopes[0], snapshot)) };
  }

  resume(status?: object) {
    const before = this.topology;
    this.topology = new Topology();
    for (const kind of ['nodes', 'statefulSets', 'deployments', 'replicaSets', 'pods']) {
      for (const item of before[kind].all()) this.topology[kind].put({ ...item, hasBeenReady: item.ready });
    }
    this.topology.pods.version = before.pods.version;
    before.close();
    const stored = { ...this.budgets.get(NAMESPACE, 'budget'), status };
    this.budgets.put(stored);
    departuresFromStatus(this.topology, this.ledger, stored);
    return this.firstLook();
  }

  /** A new process, which has only the ledger. */
  forget() {
    return this.restart(undefined, false);
  }

  /** Gives the refusal, or records the approval and gives nothing. */
  approve(name: string, live = this.topology.pods.get(NAMESPACE, name), deletedBy?: object, isDryRun = false) {
    const round = new ApprovalRound(this, NAMESPACE, new Ahead(this), () => `${this.version++}`);
    const eviction = { namespace: NAMESPACE, name, isDryRun, deletedBy };
    const verdict = round.decide({ eviction, pod: live, serverTime: (this.now += 1000) });
    this.ledger = { ...this.ledger, spec: round.toWrite() ?? this.ledger.spec };
    return verdict.allowed ? undefined : describeObstacle(verdict.refusals[0], this.now);
  }

  evict(name: string) {
    const refusal = this.approve(name);
    if (refusal) throw new Error(refusal);
    return this.remove(name);
  }

  /** Asks several questions of one snapshot. */
  async atOneMoment<T>(ask: () => Promise<T>) {
    this.moment = this.snapshot();
    return ask().finally(() => (this.moment = undefined));
  }

  snapshot() {
    if (this.moment) return this.moment;
    const snapshot = takeSnapshot(this, this.ledger, undefined, this.memories);
    this.memories = memoriesOf(snapshot);
    return snapshot;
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
    if (this.isEager) this.snapshot();
    return this;
  }

  private firstLook() {
    this.memories = undefined;
    this.snapshot();
    return this;
  }
}
