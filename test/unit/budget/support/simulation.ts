import { setImmediate as microtasksDone } from 'node:timers/promises';
import { randomSource } from '../../../support/random.js';
import { Replica, type Sabotage } from './replica.js';
import { World, ZONES, type Layout } from './world.js';

export interface Scenario extends Layout {
  seed: number;
  replicas: number;
}

// The API server gives up on a request after this long.
const REQUEST_TIMEOUT_MS = 60_000;

/** Runs replicas against one world, choosing each next step at random, and throws when the rule is broken. */
export class Simulation {
  /** The zones of the Ready pods that were evicted. */
  readonly evicted: string[] = [];
  private readonly world: World;
  private readonly random: (bound: number) => number;
  private readonly replicas: Replica[];
  private readonly crashed: Replica[] = [];
  /** By pod name. One caller at a time, since a delayed duplicate is the one stated limit of the rule. */
  private readonly requests = new Map<
    string,
    { replica: Replica; at: number; version: number; isApproved?: boolean }
  >();

  constructor(
    scenario: Scenario,
    private readonly sabotage?: Sabotage,
  ) {
    this.random = randomSource(scenario.seed);
    this.world = new World(scenario, this.random);
    this.replicas = Array.from({ length: scenario.replicas }, () => new Replica(this.world, sabotage));
  }

  /** Evictions of any pod through any replica, with lagging watches, slow calls, crashes and another webhook's refusals. */
  async storm(steps: number) {
    let laggard = 0;
    for (let step = 0; step < steps; step++) {
      const index = this.random(this.replicas.length);
      const replica = this.replicas[index];
      const roll = this.random(1000);
      if (roll < 160) this.request(this.pick(this.candidates()), replica, this.random(10) === 0);
      else if (roll < 560) this.take(this.pick([...this.replicas, ...this.crashed.slice(-1)]).inTransit)?.();
      else if (roll < 640) this.land(this.pick(this.approved()), this.random(25) > 0);
      else if (roll < 780) this.pick(this.world.moves())?.();
      else if (roll < 880) replica.receive('pods', index === laggard && this.random(8) > 0 ? 0 : 1 + this.random(4));
      else if (roll < 940) replica.receive('ledgers', 1 + this.random(4));
      else if (roll < 970) replica.tend();
      else if (roll < 988) this.pass(this.random(10) === 0 ? 40_000 : this.random(1500));
      else if (roll < 997) laggard = this.random(this.replicas.length + 1);
      else this.crash(index);
      await this.check();
    }
  }

  /**
   * One zone hogs the budget, by a stream of evictions or by retrying one that another webhook refuses, while the
   * others retry as kubectl does. Gives the zones that got no turn.
   */
  async starved(hog: 'stream' | 'retries', minutes: number) {
    for (let round = 0; round < 60; round++) await this.calmStep(() => this.pick(this.world.moves())?.());
    const servingIn = (zone: string) =>
      [...this.world.pods.values()].filter((pod) => pod.node === zone && this.world.isServing(pod.name));
    const [hogZone, ...waiting] = ZONES.filter((zone) => servingIn(zone).length > 0).sort(
      (left, right) => servingIn(right).length - servingIn(left).length,
    );
    const blocked = hog === 'retries' ? servingIn(hogZone)[0].name : undefined;
    const before = this.evicted.length;
    const unserved = () => waiting.filter((zone) => !this.evicted.slice(before).includes(zone));
    for (let seconds = 0; seconds < minutes * 60 && unserved().length > 0; seconds += 5) {
      // The hog always asks first.
      for (const zone of [hogZone, ...unserved()]) {
        this.request(
          servingIn(zone).find(({ name }) => zone !== hogZone || !blocked || name === blocked)?.name,
          this.pick(this.replicas),
          false,
        );
        await this.quiesce(blocked);
      }
      await this.calmStep(() => this.pick(this.world.moves())?.());
      await this.calmStep(() => this.pick(this.world.moves())?.(), 0);
    }
    return unserved();
  }

  /** What is left in the ledger once the evictions stop. */
  async leftovers() {
    for (let round = 0; round < 100; round++) await this.calmStep(() => this.pick(this.world.moves())?.());
    return [...this.world.ledger.spec.reservations, ...this.world.ledger.spec.turns];
  }

  close() {
    for (const replica of this.replicas) replica.crash();
  }

  private pick<T>(items: T[]) {
    return items[this.random(items.length || 1)];
  }

  private take<T>(items: T[]) {
    return items.splice(this.random(items.length || 1), 1)[0];
  }

  // A roaming replacement that turned Ready just after its approval as an unready pod would look like a breach.
  private candidates() {
    const pods = [...this.world.pods.values()].filter((pod) => this.world.layout.kind !== 'roaming' || pod.ready);
    return pods.map(({ name }) => name);
  }

  private request(name: string | undefined, replica: Replica, isDryRun: boolean) {
    if (name === undefined || this.requests.has(name)) return;
    const request = { replica, at: this.world.now, version: this.world.version, isApproved: false };
    this.requests.set(name, request);
    void replica.review(name, isDryRun).then(({ allowed }) => {
      if (this.requests.get(name) !== request) return;
      if (allowed && !isDryRun) request.isApproved = true;
      else this.requests.delete(name);
    });
  }

  private approved() {
    return [...this.requests].filter(([, { isApproved }]) => isApproved).map(([name]) => name);
  }

  // Hitting a pod born since the request began is that same stated limit.
  private wouldHit(name: string) {
    const pod = this.world.pods.get(name);
    return pod && !pod.terminatingSince && pod.born <= this.requests.get(name).version;
  }

  private land(name: string | undefined, passesOtherWebhooks: boolean) {
    if (name === undefined) return;
    if (passesOtherWebhooks && this.wouldHit(name)) {
      if (this.world.isServing(name)) this.evicted.push(this.world.pods.get(name).node);
      this.world.terminate(name);
    }
    this.requests.delete(name);
  }

  private pass(milliseconds: number) {
    this.world.now += milliseconds;
  }

  private crash(index: number) {
    const replica = this.replicas[index];
    replica.crash();
    this.crashed.push(replica);
    for (const [name, request] of this.requests)
      if (request.replica === replica && !request.isApproved) this.requests.delete(name);
    this.replicas[index] = new Replica(this.world, this.sabotage);
  }

  private async check() {
    for (const [name, { at }] of this.requests)
      if (this.world.now - at > REQUEST_TIMEOUT_MS) this.requests.delete(name);
    await microtasksDone();
    const breach = this.world.breach(this.approved().filter((name) => this.wouldHit(name)));
    if (breach) throw new Error(`the rule is broken: ${breach}`);
  }

  private async quiesce(blocked?: string) {
    do {
      for (const replica of this.replicas) {
        replica.receive('pods');
        replica.receive('ledgers');
        for (const deliver of replica.inTransit.splice(0)) deliver();
      }
      await this.check();
      for (const name of this.approved()) this.land(name, name !== blocked);
    } while (this.replicas.some(({ inTransit }) => inTransit.length > 0));
  }

  private async calmStep(move: () => unknown, milliseconds = 5000) {
    await this.quiesce();
    move();
    this.pass(milliseconds);
    await this.quiesce();
    for (const replica of this.replicas) replica.tend();
    await this.quiesce();
  }
}
