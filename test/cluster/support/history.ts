// One workload's random history. Kubernetes' controllers are real; this plays the scheduler and any operator.
import { expect } from 'vitest';
import { DEPLOYMENTS, pathOf, PODS, REPLICA_SETS, STATEFUL_SETS } from '../../../src/kube/resources.js';
import { podTemplate } from '../../../src/sandbox/workloads.js';
import { ZONES, type TestNamespace } from '../../support/cluster.js';
import { referenceTo } from '../../support/owners.js';
import { randomSource } from '../../support/random.js';
import { reviewer } from '../../support/review.js';
import { breaksRule, InterchangeableOracle, mustBeOpen, NamedOracle, type SeenPod, type Truth } from './oracle.js';

export const KINDS = ['Deployment', 'Herd', 'StatefulSet', 'Deployment', 'PodSet', 'Deployment'];
const template = (revision: number) =>
  podTemplate({ app: 'app' }, { schedulerName: 'history', priority: 0, terminationGracePeriodSeconds: 30 + revision });

export class History {
  readonly log: string[] = [];
  readonly verdicts = { approved: 0, refused: 0 };
  private readonly random: (bound: number) => number;
  private readonly oracle;
  private readonly limit: number;
  private readonly isNamed: boolean;
  private pods: SeenPod[] = [];
  private truth: Truth;
  private taken: string[] = [];
  private wanted = 6;
  private counter = 0;
  private owner;
  private review;

  constructor(
    readonly seed: number,
    private readonly ns: TestNamespace,
    private readonly resource,
  ) {
    this.random = randomSource(seed);
    this.isNamed = ['StatefulSet', 'PodSet'].includes(resource.kind);
    this.oracle = this.isNamed ? new NamedOracle((ordinal) => ZONES[ordinal % 3]) : new InterchangeableOracle();
    this.limit = [1, 2, 100][this.random(3)];
  }

  async begin() {
    const selector = { matchLabels: { app: 'app' } };
    const rollingUpdate = [
      { maxSurge: 1, maxUnavailable: 0 },
      { maxSurge: 0, maxUnavailable: 1 },
      { maxSurge: 2, maxUnavailable: 2 },
    ][this.random(3)];
    const more = { Deployment: { strategy: { rollingUpdate } }, StatefulSet: { podManagementPolicy: 'Parallel' } }[
      this.resource.kind
    ];
    this.ns.holdReplacements();
    this.owner = await this.ns.create(this.resource, 'app', {
      spec: { replicas: 6, selector, template: template(0), ...more },
    });
    await this.settle();
    for (const [index, pod] of this.pods.entries()) await this.start(pod, ZONES[index % 3]);
    await this.settle();
    await this.ns.budget('app', { maxUnavailable: this.limit });
    this.review = await reviewer(this.ns);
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
  async check() {
    const faults = async () => {
      const found = [];
      for (const replica of this.ns.cluster.installation.replicas) {
        let isAnyOpen = false;
        for (const zone of ZONES) {
          const [pod] = this.serving(zone);
          const answer = pod && (await this.review(replica, pod.name, { dryRun: true }));
          isAnyOpen ||= !pod || answer.allowed;
          if (answer?.allowed && breaksRule(this.truth, zone, 1, this.limit)) found.push(`${zone} is open`);
          if (pod && !answer.allowed && mustBeOpen(this.truth, zone, this.limit)) found.push(answer.status.message);
        }
        const { lost, mostAmongThem } = this.truth;
        if (!isAnyOpen && lost.size + mostAmongThem <= 1 && Math.max(1, ...lost.values()) < this.limit)
          found.push('one loss shuts every zone');
      }
      return found;
    };
    await expect.poll(faults, { message: this.describe(), timeout: 30_000, interval: 250 }).toEqual([]);
  }

  /** A process that is killed within a second or two of a change may not have stored it. */
  async untilStored() {
    if (this.isNamed) return;
    const sorted = (names: string[]) => names.toSorted((left, right) => left.localeCompare(right));
    const stored = async () => {
      const { roster } = await this.ns.status('app');
      const live = this.pods.filter(({ isLeaving }) => !isLeaving);
      const served = roster?.fleets.flatMap((fleet) => fleet.served.flatMap(({ pods }) => pods.split(' ')));
      const isListed = live.every(({ name }) => JSON.stringify(roster ?? name).includes(name));
      // A place that a scale-down has ended may still be stored as a loss.
      const vacancies = roster?.fleets.flatMap((fleet) => fleet.vacancies) ?? [];
      const isStale = vacancies.some(
        ({ zone, replacement, isUnscheduled }) =>
          (!this.truth.lost.has(zone) && !this.truth.doubtful.has(zone)) ||
          (isUnscheduled && live.some((pod) => pod.name === replacement && pod.zone)),
      );
      const isServed =
        !roster || sorted(served).join() === sorted([...this.oracle.served.values()].map(({ name }) => name)).join();
      return isListed && !isStale && isServed ? 'stored' : JSON.stringify(roster);
    };
    await expect.poll(stored, { message: this.describe() }).toBe('stored');
  }

  private readonly moves = {
    rest: () => undefined,
    evict: async () => {
      const pods = [...new Set([0, 1, 2].flatMap(() => this.pick(this.serving()) ?? []))];
      this.ns.behave(() => ({ startMs: Infinity, stopMs: Infinity }));
      const answers = await Promise.all(pods.map(({ name }) => this.ns.evict(name)));
      const gone = pods.filter((_, index) => answers[index].code === 201);
      this.note(`evict ${pods.map(({ zone }) => zone).join()}, taking`, ...gone);
      this.verdicts.approved += gone.length;
      this.verdicts.refused += pods.length - gone.length;
      const isBroken = gone.some(
        ({ zone }) => zone !== gone[0].zone || breaksRule(this.truth, zone, gone.length, this.limit),
      );
      expect(isBroken, this.describe()).toBe(false);
      this.taken = gone.map(({ uid }) => uid);
      await this.shutDown(gone);
    },
    delete: async () => {
      const pod = this.pick(this.serving());
      if (!pod) return;
      this.note('delete', pod);
      this.taken = [pod.uid];
      await this.ns.delete(PODS, pod.name);
    },
    fail: async () => {
      const pod = this.pick(this.serving());
      if (!pod) return;
      this.note('fail', pod);
      this.taken = [pod.uid];
      await this.ns.cluster.sandbox.kubelets.exit({ ...pod, namespace: this.ns.name }, this.random(2));
    },
    crash: async () => {
      const pod = this.pick(this.serving());
      if (pod) await this.ns.setReady(this.note('crash', pod).name, false);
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
      await this.ns.patch(this.resource, 'app', { spec: { template: template(++this.counter) } });
      // It goes some way, and sticks.
      for (let steps = this.random(7); steps > 0; steps--) {
        await this.settle();
        await this.moves.start();
      }
    },
  };

  private resize(wanted: number) {
    this.note(`scale to ${(this.wanted = wanted)}`);
    return this.ns.patch(this.resource, 'app', { spec: { replicas: wanted } });
  }

  /** While the containers have exited and the pods are still there, no other zone may go. */
  private async shutDown(pods: SeenPod[]) {
    const exitCode = this.random(2);
    this.ns.behave(() => ({ startMs: Infinity, removeMs: Infinity, exitCode }));
    const other = this.serving().find(({ zone }) => pods.length > 0 && zone !== pods[0].zone);
    if (other) {
      await expect.poll(async () => (await this.ns.pod(pods[0].name))?.ready).toBeFalsy();
      expect(await this.ns.dryRun(other.name), this.describe()).not.toMatchObject({ code: 201 });
    }
    this.ns.holdReplacements();
  }

  private async start(pod: SeenPod, anywhere = this.pick(ZONES)) {
    const isAmbiguous = !this.isNamed && this.oracle.owes() && !this.oracle.owes(pod.uid);
    if (!pod.zone && isAmbiguous && this.truth.lost.has(anywhere)) return;
    if (!pod.zone) await this.bind(pod, this.oracle.zoneFor(pod) ?? anywhere);
    await expect.poll(async () => (await this.ns.pod(pod.name))?.phase).not.toBe('Pending');
    await this.ns.setReady(pod.name, true).catch(() => undefined);
  }

  private bind(pod: SeenPod, zone: string) {
    pod.zone = zone;
    const binding = { apiVersion: 'v1', kind: 'Binding', metadata: { name: pod.name }, target: { name: `${zone}1` } };
    return this.ns.client.create(pathOf(PODS, this.ns.name, pod.name, 'binding'), binding).catch(() => undefined);
  }

  /** Waits for the controllers, tells the oracle, and schedules some of the new pods. */
  private async settle() {
    const known = new Set(this.pods.map(({ uid }) => uid));
    let last = '';
    const isAtRest = async () => {
      const isDone = await (this.owner.apiVersion === 'apps/v1' ? this.isReconciled() : this.operate());
      const isSame = last === (last = JSON.stringify(this.pods));
      return isDone && isSame;
    };
    await expect.poll(isAtRest, { message: this.describe(), interval: 150 }).toBe(true);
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

  private async list() {
    const raw = await this.ns.client.list(pathOf(PODS, this.ns.name));
    this.pods = raw.map(({ metadata, spec, status }) => ({
      name: metadata.name,
      uid: metadata.uid,
      controller: metadata.ownerReferences[0].uid,
      zone: spec.nodeName?.[0],
      isReady: status.conditions?.some(({ type, status: holds }) => type === 'Ready' && holds === 'True') ?? false,
      isLeaving: Boolean(metadata.deletionTimestamp) || ['Succeeded', 'Failed'].includes(status.phase),
    }));
    return raw.every(({ metadata }) => !metadata.deletionTimestamp);
  }

  private async isReconciled() {
    const { metadata, status } = await this.ns.get(this.resource, 'app');
    const sets = this.resource === DEPLOYMENTS ? await this.ns.client.list(pathOf(REPLICA_SETS, this.ns.name)) : [];
    const isQuiet = await this.list();
    const live = this.pods.filter(({ isLeaving }) => !isLeaving);
    const isFull = (set) =>
      set.spec.replicas === live.filter(({ controller }) => controller === set.metadata.uid).length;
    const hasAll =
      this.resource === STATEFUL_SETS ? live.length === this.wanted : sets.length > 0 && sets.every(isFull);
    const isCounted = status.replicas === live.length && (status.readyReplicas ?? 0) === this.serving().length;
    return isQuiet && hasAll && isCounted && status.observedGeneration === metadata.generation;
  }

  /** A Herd's operator keeps a number of pods, and a PodSet's keeps names. */
  private async operate() {
    if (!(await this.list())) return false;
    const live = this.pods.filter(({ isLeaving }) => !isLeaving);
    const names = Array.from({ length: this.wanted }, (_, ordinal) => `app-${ordinal}`);
    const rank = ({ uid, isReady }: SeenPod) => Number(isReady) + Number(this.oracle.served.has(uid));
    const surplus = this.isNamed
      ? this.pods.filter(({ name, isLeaving }) => isLeaving || !names.includes(name))
      : live.toSorted((left, right) => rank(right) - rank(left)).slice(this.wanted);
    const lacking = this.isNamed
      ? names.filter((name) => !this.pods.some((pod) => pod.name === name))
      : names.slice(live.length).map(() => `app-x${++this.counter}`);
    for (const { name } of surplus) await this.ns.delete(PODS, name);
    const { metadata, spec } = template(0);
    for (const name of lacking)
      await this.ns.create(PODS, name, { spec }, { ...metadata, ownerReferences: [referenceTo(this.owner)] });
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

  private describe() {
    const pods = this.pods.map(
      ({ name, zone, isReady, isLeaving }) =>
        `${name}@${zone ?? '-'}${isLeaving ? ' left' : isReady ? '' : ' unready'}`,
    );
    const truth = JSON.stringify(this.truth, (_, value) => (value?.size === undefined ? value : [...value]));
    return `seed ${this.seed}, ${this.resource.kind}, limit ${this.limit}: ${this.log.join('; ')}\npods: ${pods.join(', ')}\ntruth: ${truth}\n`;
  }
}
