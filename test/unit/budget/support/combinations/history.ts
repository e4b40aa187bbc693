// One seeded history: random steps, with the product's answers held against the oracle's.
import { randomSource } from '../../../../support/random.js';
import { pick, ZONES, type Random } from './features.js';
import { Oracle, type Way } from './oracle.js';
import { heldZones, inspect, Server } from './product.js';
import { isReady, World, type App, type Pod } from './world.js';

const QUARTER_MS = 15 * 60_000;
// Longer than the sampler's period, and the hints' memory of the policies.
const STEP_MS = 2000;
const MOST_PASSES = 10;

export class History {
  readonly log: string[] = [];
  /** The first fault of each kind, with the steps that led to it. */
  readonly faults = new Map<string, string[]>();
  /** Approvals, and refusals by their rule. */
  readonly outcomes: string[] = [];
  private readonly random: Random;
  private readonly world: World;
  private readonly oracle: Oracle;
  private server: Server;
  /** Most steps keep to one workload and zone, as a drain does. */
  private focus: { app: App; zone: string };
  private hasSkippedSample = false;

  constructor(seed: number) {
    this.random = randomSource(seed);
    this.world = new World(this.random);
    this.oracle = new Oracle(this.world);
    this.server = new Server(this.world);
    const apps = this.world.apps.map((app) => ({ ...app, pods: app.pods.map(({ node }) => node.name).join() }));
    this.log.push(`SEED=${seed} RUNS=1`, ...[...apps, ...this.world.policies].map((each) => JSON.stringify(each)));
  }

  async play(steps: number) {
    try {
      await this.wait(pick(this.random, [0, 1, 1, 1, 2]));
      await this.server.run('reports');
      await this.settle();
      for (let step = 0; step < steps; step++) {
        await this.step();
        // What the last answer on copies still refuses has tests of its own.
        await this.settle(this.random(4) === 0 && !this.world.apps.some(({ budget }) => budget?.hasCopies));
        if (this.random(6) === 0) await this.compareCallers();
      }
      if (this.random(3) === 0) await this.drain(pick(this.random, this.world.apps));
    } finally {
      this.server.stop();
    }
  }

  private async step() {
    const { world, random } = this;
    if (!this.focus || random(6) === 0) this.focus = { app: pick(random, world.apps), zone: pick(random, ZONES) };
    const { app, zone } = random(4) > 0 ? this.focus : { app: pick(random, world.apps), zone: pick(random, ZONES) };
    const pod = pick(
      random,
      app.pods.filter(({ node, state }) => node.zone === zone && state !== 'terminating'),
    );
    const policy = pick(random, world.policies);
    const until = world.clock.wallTime() + pick(random, [3 * STEP_MS, QUARTER_MS]);
    const [move, makeMove] = pick(random, world.moves(app)) ?? [];
    const steps: { name: string; take: () => unknown }[] = [];
    const offer = (weight: number, name: string, take: () => unknown) =>
      steps.push(...Array.from({ length: weight }, () => ({ name, take })));
    // The manual does not say how a loss counts in the middle of replacing first, so none happens there.
    const isOverlapping = app.pods.some(({ isLetOut }) => isLetOut);
    if (pod && !(isOverlapping && this.oracle.overrideOf(pod))) {
      const { key, node } = pod;
      const isTainted = !node.isTainted;
      offer(10, `evict ${key}`, () => this.request(pod, 'evict'));
      if (app.budget?.guardsDeletes) offer(4, `delete ${key}`, () => this.request(pod, 'delete'));
      if (isReady(pod) && !isOverlapping) offer(1, `${key} crashes`, () => world.setState(pod, 'crashed'));
      offer(1, `annotate ${key}`, () => world.annotate(pod, until));
      if (!isOverlapping) offer(2, `annotate and evict ${key}`, () => this.force(pod, until));
      offer(1, `annotate ${node.name}`, () => world.changeNode(node, { overrideUntil: until }));
      offer(isTainted ? 1 : 4, `${node.name} tainted: ${isTainted}`, () => world.changeNode(node, { isTainted }));
    }
    if (move) {
      offer(10, move, makeMove);
      offer(3, `${app.namespace} recovers`, () => this.recover(app));
    }
    if (policy) {
      const frozen = !policy.frozen;
      offer(frozen ? 1 : 4, `${policy.name} frozen: ${frozen}`, () => world.changePolicy(policy, { frozen }));
    }
    if (app.budget?.hasCheck)
      offer(3, `${app.namespace} healthy: ${!app.isHealthy}`, () => world.setHealth(app, !app.isHealthy));
    offer(3, 'time passes', () => this.wait(1 + random(2)));
    offer(1, 'the server restarts', () => this.restart());
    const { name, take } = pick(random, steps);
    this.note(name);
    await take();
  }

  private force(pod: Pod, until: number) {
    this.world.annotate(pod, until);
    return this.request(pod, 'evict');
  }

  private async wait(quarters: number) {
    await this.world.clock.advance(quarters * QUARTER_MS);
    this.oracle.forgetSamples();
  }

  private async restart() {
    await this.runControllers('reports');
    this.server.stop();
    this.server = new Server(this.world);
    this.oracle.forgetSamples();
  }

  private recover(app: App, isLocked = false) {
    const locked = () =>
      app.pods.filter(
        (pod) =>
          isLocked && app.pods.some((old) => old !== pod && old.isLetOut && old.place === pod.place && isReady(old)),
      );
    const next = () =>
      this.world.moves(app).find(([name]) => !locked().some(({ key }) => name === `${key} turns Ready`));
    for (let move = next(); move; move = next()) move[1]();
  }

  /** Lets the product come to rest. A sample may be late, but never so late that a pass lapses. */
  private async settle(isSampleLate = false) {
    await this.runControllers();
    await this.world.clock.advance(STEP_MS);
    this.hasSkippedSample = isSampleLate && !this.hasSkippedSample;
    if (this.hasSkippedSample) this.note('(no sample yet)');
    else {
      await this.server.run('samples');
      await this.world.clock.advance(0);
      this.oracle.noteSamples();
    }
    await this.runControllers();
  }

  private async runControllers(kind: 'upkeep' | 'reports' = 'upkeep') {
    const { world, oracle } = this;
    oracle.observe();
    world.reconcile();
    for (let pass = 0, version = 0; version !== world.store.version; pass++) {
      if (pass === MOST_PASSES) return this.fault('the controllers never stop writing');
      version = world.store.version;
      const held = world.apps
        .flatMap(({ budget, pods }) => (budget?.replaceFirst ? pods : []))
        .filter((pod) => oracle.isHeld(pod));
      await this.server.run(kind);
      for (const pod of world.reconcile()) {
        this.note(`(${pod.key} is being replaced)`);
        if (held.includes(pod)) this.fault('a replacement starts against the rules');
      }
    }
  }

  private async request(pod: Pod, way: Way) {
    const { world, oracle } = this;
    const objections = oracle.objections(pod, way);
    const { isAllowed, reason } = await this.server.admits(pod, way, false);
    const leaves = isAllowed && (way === 'delete' || world.builtInAllows(pod));
    this.note(`(${leaves ? 'it leaves' : 'it stays'}: ${reason})`);
    this.compare(way, pod, leaves, objections, reason);
    this.outcomes.push(...objections);
    if (!leaves) return;
    this.outcomes.push(`approval ${pod.isLetOut ? 'replaced' : (oracle.overrideOf(pod) ?? way)}`);
    if (oracle.isCarriedOn(pod)) this.outcomes.push('approval by an opening');
    oracle.noteApproval(pod);
    world.setState(pod, 'terminating');
  }

  private async compareCallers() {
    const { world, oracle, server } = this;
    // Reports cost the most, so they are written only when something is about to read them.
    await this.runControllers('reports');
    const { explanations, reports } = await inspect(world);
    for (const pod of world.pods.filter(({ state }) => state !== 'terminating')) {
      const { builtInRoom, budget } = world.appOf(pod);
      const { evictable, obstacles } = explanations.get(pod);
      this.compare('explain', pod, evictable, oracle.objections(pod), obstacles[0]?.reason);
      const way = budget?.guardsDeletes && this.random(2) ? 'delete' : 'evict';
      const { isAllowed, reason } = await server.admits(pod, way, true);
      // A dry run releases nothing, so a backstop's answer to it means nothing.
      const isUnreleased = budget?.warns
        ? oracle.objections(pod).includes('other builtIn')
        : reason === 'Replaced' && pod.isLetOut;
      const isAsked = way === 'evict' && (builtInRoom || isUnreleased);
      const passes = isAllowed && (!isAsked || world.builtInAllows(pod));
      const objections = oracle.objections(pod, way).filter((rule) => rule !== 'other replacement');
      this.compare(`dry ${way}`, pod, passes, objections, reason);
    }
    for (const app of world.apps.filter(({ budget }) => budget)) {
      const stored = world.store.get(`zonedisruptionbudgets/${app.namespace}/budget`).status;
      const report = reports.find(({ namespace }) => namespace === app.namespace);
      for (const zone of ZONES) {
        const allowedIn = ({ zones }) => zones.find(({ name }) => name === zone)?.allowed ?? 0;
        const expected = oracle.allowed(app, zone);
        this.expect('the stored status', `${app.namespace} ${zone}`, allowedIn(stored), expected);
        this.expect('the status command', `${app.namespace} ${zone}`, allowedIn(report), expected);
      }
    }
    const blocked = await server.blockedNodes();
    for (const node of world.nodes) {
      const expected = world.pods.some((pod) => pod.node === node && oracle.isHeld(pod));
      this.expect('the hint', node.name, blocked.has(node.name), expected);
    }
    const held = await heldZones(world, {});
    for (const zone of ZONES) this.expect('the cordon’s hold', zone, held.includes(zone), oracle.holdsCordon(zone));
    const spares = world.nodes.filter(({ name }) => name.endsWith('spare'));
    const expected = spares.filter((node) => oracle.holdsEmptyNode(node));
    const empty = expected[0] && (await heldZones(world, { names: spares.map(({ name }) => name), exec: 'reboot' }));
    for (const { zone } of expected) this.expect('the empty node’s hold', zone, empty.includes(zone), true);
  }

  /** With all healthy and open, every pod of the workload must be able to leave. */
  private async drain(app: App) {
    const { world } = this;
    this.note(`all is healthy and open, and ${app.namespace} is drained`);
    for (const node of world.nodes.filter(({ isTainted }) => isTainted)) world.changeNode(node, { isTainted: false });
    for (const policy of world.policies) world.changePolicy(policy, { frozen: false, onlyZones: undefined });
    for (const each of world.apps) world.setHealth(each, true);
    await this.wait(5 - Math.floor(new Date(world.clock.wallTime()).getUTCMinutes() / 15));
    const way = app.budget?.guardsDeletes && this.random(2) ? 'delete' : 'evict';
    const originals = app.pods.toSorted((one, other) => one.place - other.place);
    // As behind a leader lock, no replacement is Ready while its old pod runs. The ordinary rule must take over.
    const isLocked =
      app.budget?.replaceFirst &&
      app.budget.maxUnavailable !== 0 &&
      !app.budget.hasWindows &&
      !world.policies.some(({ hasWindows }) => hasWindows);
    const left = () => originals.filter(({ state }) => state !== 'terminating');
    for (let round = 0; left()[0]; round++) {
      if (round > 4 * originals.length) return this.fault('a whole workload cannot be drained');
      await this.settle();
      for (const each of world.apps) this.recover(each, isLocked);
      if (isLocked) await this.wait(1);
      await this.settle();
      // A pod that is being replaced holds the one place for a surge.
      const { zone } = (left().find(({ isLetOut }) => isLetOut) ?? left()[0]).node;
      for (const pod of left().filter(({ node }) => node.zone === zone)) {
        this.note(`${way} ${pod.key}`);
        await this.request(pod, way);
        world.reconcile();
      }
    }
  }

  private compare(caller: string, pod: Pod, isAllowed: boolean, objections: string[], reason: string) {
    const override = this.oracle.overrideOf(pod);
    const who = override ? `${caller} with a ${override}'s override` : caller;
    const detail = `${pod.key} on ${pod.node.name}`;
    if (isAllowed && objections[0]) this.fault(`${who} allows in spite of ${objections[0]}`, detail);
    if (!isAllowed && !objections[0]) this.fault(`${who} refuses with ${reason} what the rules allow`, detail);
  }

  private expect<T>(what: string, subject: string, actual: T, expected: T | undefined) {
    if (expected === undefined || actual === expected) return;
    const detail = `${subject}: ${String(actual)}, expected ${String(expected)}`;
    this.fault(`${what} is too ${actual > expected ? 'high' : 'low'}`, detail);
  }

  private fault(kind: string, detail = '') {
    if (!this.faults.has(kind)) this.faults.set(kind, [...this.log, `${kind}. ${detail}`]);
  }

  private note(text: string) {
    this.log.push(`${new Date(this.world.clock.wallTime()).toISOString().slice(11, 19)} ${text}`);
  }
}
