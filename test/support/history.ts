// One workload's random history, on a real control plane or in memory. This plays the scheduler and any operator.
import { expect } from 'vitest';
import {
  breaksRule,
  InterchangeableOracle,
  mustBeOpen,
  NamedOracle,
  type SeenPod,
  type Truth,
} from './history-oracle.js';
import { randomSource } from './random.js';

const ZONES = ['a', 'b', 'c'];
const KINDS = ['Deployment', 'Herd', 'StatefulSet', 'Deployment', 'PodSet', 'Deployment'];
const STRATEGIES = [
  { maxSurge: 1, maxUnavailable: 0 },
  { maxSurge: 0, maxUnavailable: 1 },
  { maxSurge: 2, maxUnavailable: 2 },
];
export const STEPS_BETWEEN_RESTARTS = 4;
export const RESTARTS = 2;

/** Where a history is played. New pods have no node, and turn Ready only when they are told to. */
export interface Stage {
  /** Creates an owner of six pods. */
  begin(kind: string, rollingUpdate: object): unknown;
  addBudget(spec: object): unknown;
  resize(wanted: number): unknown;
  roll(revision: number): unknown;
  create(name: string): unknown;
  remove(name: string): unknown;
  bind(name: string, zone: string): unknown;
  setReady(name: string, isReady: boolean): unknown;
  fail(pod: SeenPod, exitCode: number): unknown;
  /** Asks for all at once, and says which were approved. Those stay until `shutDown`. */
  evict(names: string[]): Promise<boolean[]>;
  /** Calls `meanwhile` when the containers have exited and the pods are still there. */
  shutDown(names: string[], exitCode: number, meanwhile: () => Promise<void>): Promise<void>;
  /** Waits for Kubernetes' controllers, and for `operate` to have nothing to do. */
  settle(operate: (pods: SeenPod[]) => Promise<boolean>, describe: () => string): Promise<SeenPod[]>;
  /** Each replica's refusal of a dry run. */
  refusals(name: string): Promise<(string | undefined)[]>;
  /** Fails unless there are none, once the server has caught up. */
  expectNone(faults: () => Promise<string[]>, describe: () => string): Promise<void>;
}

export class History {
  readonly log: string[] = [];
  readonly verdicts = { approved: 0, refused: 0 };
  readonly oracle;
  readonly isNamed: boolean;
  pods: SeenPod[] = [];
  truth: Truth;
  private readonly kind: string;
  private readonly random: (bound: number) => number;
  private readonly limit: number;
  private taken: string[] = [];
  private wanted = 6;
  private counter = 0;

  constructor(
    readonly seed: number,
    readonly stage: Stage,
  ) {
    this.random = randomSource(seed);
    this.kind = KINDS[seed % KINDS.length];
    this.isNamed = ['StatefulSet', 'PodSet'].includes(this.kind);
    this.oracle = this.isNamed ? new NamedOracle((ordinal) => ZONES[ordinal % 3]) : new InterchangeableOracle();
    this.limit = [1, 2, 100][this.random(3)];
  }

  async begin() {
    const strategy = this.pick(STRATEGIES);
    if (this.kind === 'Deployment') this.note(JSON.stringify(strategy));
    await this.stage.begin(this.kind, strategy);
    await this.settle();
    for (const [index, pod] of this.pods.entries()) await this.start(pod, ZONES[index % 3]);
    await this.settle();
    await this.stage.addBudget({ maxUnavailable: this.limit, minAvailable: 0 });
  }

  async step(isServerUp = true) {
    const moves = isServerUp
      ? [
          'evict',
          'evict',
          'evict',
          'start',
          'start',
          'start',
          'mend',
          'mend',
          'crash',
          'delete',
          'fail',
          'grow',
          'shrink',
          'roll',
        ]
      : ['rest', 'crash', 'delete', 'grow'];
    await this.moves[this.pick(moves)]();
    await this.settle();
  }

  /** Once things rest, every replica refuses all that it must and allows all that it must. */
  check() {
    const faults = async () => {
      const found = [];
      let isAnyOpen = false;
      for (const zone of ZONES) {
        const [pod] = this.serving(zone);
        const refusals = pod ? await this.stage.refusals(pod.name) : [];
        isAnyOpen ||= !refusals.some(Boolean);
        if (!refusals.every(Boolean) && breaksRule(this.truth, zone, 1, this.limit)) found.push(`${zone} is open`);
        if (mustBeOpen(this.truth, zone, this.limit)) found.push(...refusals.filter(Boolean));
      }
      const { lost, mostAmongThem } = this.truth;
      if (!isAnyOpen && lost.size + mostAmongThem <= 1 && Math.max(1, ...lost.values()) < this.limit)
        found.push('one loss shuts every zone');
      return found;
    };
    return this.stage.expectNone(faults, () => this.describe());
  }

  private readonly moves = {
    rest: () => undefined,
    evict: async () => {
      const pods = [...new Set([0, 1, 2].flatMap(() => this.pick(this.serving()) ?? []))];
      const answers = await this.stage.evict(pods.map(({ name }) => name));
      const gone = pods.filter((_, index) => answers[index]);
      this.note(`evict ${pods.map(({ zone }) => zone).join()}, taking`, ...gone);
      this.verdicts.approved += gone.length;
      this.verdicts.refused += pods.length - gone.length;
      const isBroken = gone.some(
        ({ zone }) => zone !== gone[0].zone || breaksRule(this.truth, zone, gone.length, this.limit),
      );
      if (isBroken) expect.fail(`these may not go: ${this.describe()}`);
      this.taken = gone.map(({ uid }) => uid);
      await this.shutDown(gone);
    },
    delete: async () => {
      const pod = this.pick(this.serving());
      if (!pod) return;
      this.note('delete', pod);
      this.taken = [pod.uid];
      await this.stage.remove(pod.name);
    },
    fail: async () => {
      const pod = this.pick(this.serving());
      if (!pod) return;
      this.note('fail', pod);
      this.taken = [pod.uid];
      await this.stage.fail(pod, this.random(2));
    },
    crash: async () => {
      const pod = this.pick(this.serving());
      if (pod) await this.stage.setReady(this.note('crash', pod).name, false);
    },
    start: async () => {
      const pod = this.pick(this.unready());
      if (pod) await this.start(this.note('start', pod));
    },
    mend: async () => {
      for (const pod of this.unready().filter(
        ({ uid }) => this.isNamed || this.oracle.owes(uid) || this.oracle.served.has(uid),
      )) {
        await this.start(this.note('mend', pod));
      }
    },
    grow: () => this.resize(this.wanted + 1 + this.random(2)),
    shrink: () => this.resize(Math.max(3, this.wanted - 1 - this.random(2))),
    roll: async () => {
      this.note('roll');
      await this.stage.roll(++this.counter);
      // It goes some way, and sticks.
      for (let steps = this.random(7); steps > 0; steps--) {
        await this.settle();
        await this.moves.start();
      }
    },
  };

  private resize(wanted: number) {
    this.note(`scale to ${(this.wanted = wanted)}`);
    return this.stage.resize(wanted);
  }

  /** While the containers have exited and the pods are still there, no other zone may go. */
  private shutDown(pods: SeenPod[]) {
    const other = this.serving().find(({ zone }) => pods.length > 0 && zone !== pods[0].zone);
    return this.stage.shutDown(
      pods.map(({ name }) => name),
      this.random(2),
      async () => {
        if (other && !(await this.stage.refusals(other.name)).every(Boolean))
          expect.fail(`${other.zone} is open while pods shut down: ${this.describe()}`);
      },
    );
  }

  private async start(pod: SeenPod, anywhere = this.pick(ZONES)) {
    const isAmbiguous = !this.isNamed && this.oracle.owes() && !this.oracle.owes(pod.uid);
    if (!pod.zone && isAmbiguous && this.truth.lost.has(anywhere)) return;
    if (!pod.zone) await this.bind(pod, this.oracle.zoneFor(pod) ?? anywhere);
    await this.stage.setReady(pod.name, true);
  }

  private bind(pod: SeenPod, zone: string) {
    pod.zone = zone;
    this.note('bind', pod);
    return this.stage.bind(pod.name, zone);
  }

  /** Waits for the controllers, tells the oracle, and schedules some of the new pods. */
  private async settle() {
    const known = new Set(this.pods.map(({ uid }) => uid));
    this.pods = await this.stage.settle(
      (pods) => this.operate(pods),
      () => this.describe(),
    );
    this.truth = this.oracle.observe(this.pods, this.wanted, this.taken.splice(0));
    if (known.size === 0) return;
    for (const pod of this.unready().filter(({ uid, zone }) => !known.has(uid) && !zone)) {
      // An addition that landed in a lost zone would be as good as a replacement.
      const isAmbiguous = !this.isNamed && this.oracle.owes() && !this.oracle.owes(pod.uid);
      const isNewMember = this.isNamed && !this.truth.lost.has(this.oracle.zoneFor(pod));
      if (
        this.isNamed ? isNewMember || this.truth.doubtful.size > 0 || this.random(2) : !isAmbiguous && this.random(3)
      ) {
        await this.bind(pod, this.oracle.zoneFor(pod) ?? this.pick(ZONES));
      }
    }
  }

  /** A Herd's operator keeps a number of pods, and a PodSet's keeps names. */
  private async operate(pods: SeenPod[]) {
    if (!['Herd', 'PodSet'].includes(this.kind)) return true;
    const live = pods.filter(({ isLeaving }) => !isLeaving);
    const names = Array.from({ length: this.wanted }, (_, ordinal) => `app-${ordinal}`);
    const rank = ({ uid, isReady }: SeenPod) => Number(isReady) + Number(this.oracle.served.has(uid));
    const surplus = this.isNamed
      ? pods.filter(({ name, isLeaving }) => isLeaving || !names.includes(name))
      : live.toSorted((left, right) => rank(right) - rank(left)).slice(this.wanted);
    const lacking = this.isNamed
      ? names.filter((name) => !pods.some((pod) => pod.name === name))
      : names.slice(live.length).map(() => `app-x${++this.counter}`);
    for (const { name } of surplus) await this.stage.remove(name);
    for (const name of lacking) await this.stage.create(name);
    return surplus.length + lacking.length === 0;
  }

  private serving(zone?: string) {
    return this.pods.filter((pod) => pod.isReady && !pod.isLeaving && (!zone || pod.zone === zone));
  }

  private unready() {
    return this.pods.filter(({ isReady, isLeaving }) => !isReady && !isLeaving);
  }

  private pick<T>(items: T[]) {
    return items[this.random(items.length || 1)];
  }

  private note(what: string, ...pods: SeenPod[]) {
    this.log.push([what, ...pods.map(({ name, zone }) => `${name}@${zone ?? '-'}`)].join(' '));
    return pods[0];
  }

  describe() {
    const pods = this.pods.map(
      ({ name, zone, isReady, isLeaving }) =>
        `${name}@${zone ?? '-'}${isLeaving ? ' left' : isReady ? '' : ' unready'}`,
    );
    const truth = JSON.stringify(this.truth, (_, value) => (value?.size === undefined ? value : [...value]));
    return `seed ${this.seed}, ${this.kind}, limit ${this.limit}: ${this.log.join('; ')}\npods: ${pods.join(', ')}\ntruth: ${truth}\n`;
  }
}
