// The product's approver, ledger and ledger controller, with watches and calls that advance only when the simulation says so.
import { Approver } from '../../../../src/budget/admission/approver.js';
import { LedgerController } from '../../../../src/budget/controllers/ledger-controller.js';
import { BudgetState } from '../../../../src/budget/state/state.js';
import { Turns } from '../../../../src/budget/state/turns.js';
import { STALE_AFTER_MS } from '../../../../src/kube/informer-set.js';
import { Topology } from '../../../../src/topology/topology.js';
import { budget, NAMESPACE, node, ownerRef, workload } from './objects.js';
import { ZONES, type World } from './world.js';

/** A safeguard to take away, to show that the properties depend on it. */
export type Sabotage = 'write precondition' | 'live read' | 'version check when settling' | 'turns';

export class Replica {
  /** Calls on their way to the API, and answers on their way back. */
  readonly inTransit: (() => void)[] = [];
  private readonly topology = new Topology();
  private readonly cursors: { pods: number; ledgers: number };
  private readonly state: BudgetState;
  private readonly approver: Approver;
  private readonly turns: Turns;
  private readonly ledgerController: LedgerController;
  private isTending = false;
  private isDead = false;

  constructor(
    private readonly world: World,
    private readonly sabotage?: Sabotage,
  ) {
    const skew = world.random(1_000_000);
    const clock = {
      now: () => world.now + skew,
      wallTime: () => world.now,
      after: (ms: number, action) => {
        // Short polls are sped up.
        let isOff = false;
        void this.call(() => isOff || (world.now += ms < 100 ? ms * 50 : ms)).then(() => isOff || action());
        return () => void (isOff = true);
      },
    };
    const api = {
      readPod: (_namespace: string, name: string) =>
        this.call(() => {
          const pod = sabotage === 'live read' ? this.topology.pods.get(NAMESPACE, name) : world.pods.get(name);
          return pod && { pod, serverTime: world.clockFace() };
        }),
      readOwner: () => this.call(() => workload('app', world.places.length)),
      readPodsVersion: () => this.call(() => `${world.version}`),
      readLedger: () => this.call(() => world.ledger),
      writeLedger: (ledger) => this.call(() => world.writeLedger(ledger, sabotage !== 'write precondition')),
    };
    const isStale = () => this.viewAge() > STALE_AFTER_MS;
    const watches = { isStale, stale: () => (isStale() ? ['pods'] : []) };
    this.state = new BudgetState({ topology: this.topology, api, clock, watches });
    this.approver = new Approver(this.state);
    this.turns = new Turns(this.state, () => (sabotage === 'turns' ? Infinity : 300_000));
    this.ledgerController = new LedgerController(this.state, this.turns, () => 120_000);
    this.cursors = { pods: world.history.pods.length, ledgers: world.history.ledgers.length };
    this.list();
  }

  async review(name: string, isDryRun: boolean) {
    const verdict = await this.approver.review({ namespace: NAMESPACE, name, isDryRun }, this.state.clock.now() + 9000);
    if (!isDryRun) this.turns.noteVerdict(verdict);
    return verdict;
  }

  tend() {
    if (this.isTending || this.state.isStale()) return;
    this.isTending = true;
    void this.ledgerController.run().then(() => (this.isTending = false));
  }

  /** Delivers up to this many events of one watch. */
  receive(watch: 'pods' | 'ledgers', most = Infinity) {
    const collection = watch === 'pods' ? this.topology.pods : this.state.ledgers.watched;
    for (const { item, isDeleted } of this.world.history[watch].slice(
      this.cursors[watch],
      this.cursors[watch] + most,
    )) {
      collection.put({ ...item });
      if (isDeleted) collection.remove(item);
      if (watch === 'pods') this.setPodsVersion(item.resourceVersion);
      this.cursors[watch]++;
    }
  }

  /** Calls already sent may still land, but nothing hears back. */
  crash() {
    this.isDead = true;
    this.topology.close();
  }

  private call(execute: () => unknown) {
    return new Promise<never>((resolve) => {
      if (this.isDead) return;
      this.inTransit.push(() => {
        const result = execute();
        this.inTransit.push(() => this.isDead || resolve(result as never));
      });
    });
  }

  private viewAge() {
    const oldest = (watch: 'pods' | 'ledgers') => this.world.history[watch][this.cursors[watch]]?.at ?? this.world.now;
    return this.world.now - Math.min(oldest('pods'), oldest('ledgers'));
  }

  private setPodsVersion(version: string) {
    this.topology.pods.version = this.sabotage === 'version check when settling' ? '999999999' : version;
  }

  private list() {
    const { topology, state, world } = this;
    const { kind, maxUnavailable, maxDisruptedZones, minAvailable } = world.layout;
    const wanted = world.places.length;
    for (const zone of ZONES) topology.nodes.put(node(zone));
    if (kind === 'statefulSet') topology.statefulSets.put(workload('app', wanted));
    else if (kind !== 'bare') {
      topology.deployments.put(workload('app', wanted));
      topology.replicaSets.put(workload('app-1', wanted, { owner: ownerRef('Deployment', 'app') }));
    }
    for (const pod of world.pods.values()) topology.pods.put({ ...pod });
    this.setPodsVersion(`${world.version}`);
    state.budgets.put(
      budget({ maxUnavailable, maxDisruptedZones, minAvailable, expectedPods: kind === 'bare' ? wanted : undefined }),
    );
    state.budgets.version = '1';
    if (world.ledger.resourceVersion) state.ledgers.watched.put(world.ledger);
  }
}
