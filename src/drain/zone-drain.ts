// Says when each node of a zone may take its next step, and evicts their pods.
import { isBeingReplaced } from '../budget/index.js';
import { KeyedLimit } from '../runtime/concurrency.js';
import { listSome } from '../runtime/text.js';
import type { Node } from '../topology/node.js';
import { isTerminating, type Pod } from '../topology/pod.js';
import { Evictor } from './evictor.js';
import { ZoneGate } from './gate.js';
import { WRITES_AT_ONCE } from './node-client.js';
import { BUSY, NodeDrain, type Run, type Stage } from './node-drain.js';
import type { Group } from './plan.js';
import { distinct, hasOthersCordon, isMidDrain, isTouched } from './progress.js';
import type { Wait } from './report.js';

/** The scheduler takes a moment to try a pod again after a node has opened. */
export const SCHEDULER_LAG_MS = 3000;
// After a failure the zone's other nodes go on, but they may be waiting for the very node that failed.
const GIVE_UP_AFTER_FAILURE_MS = 15_000;

export class ZoneDrain {
  private readonly jobs: NodeDrain[];
  private readonly evictor: Evictor;
  private readonly gate: ZoneGate;
  private readonly cordons = new KeyedLimit(WRITES_AT_ONCE);
  private readonly expected = new Set<string>();
  private gateWaits: Wait[] = [];
  private fingerprint = '';
  private changedAt = 0;
  private finishedAtLastLoan = 0;

  constructor(
    private readonly run: Run,
    private readonly group: Group,
    /** No more than this many commands start until they have succeeded. */
    private readonly canary: number,
    /** The run's nodes that come afterwards. */
    private readonly later: readonly Node[],
  ) {
    this.evictor = new Evictor(run);
    this.gate = new ZoneGate(run.view, group.nodes);
    this.jobs = group.nodes.map((node) => new NodeDrain(run, node));
  }

  /** Gives how many nodes it has finished. */
  async drain(): Promise<number> {
    try {
      await this.run.view.until(this.run.signal, () => this.step());
    } finally {
      this.evictor.want([]);
      await Promise.all(this.jobs.map(({ task }) => task));
    }
    if (this.count('failed') > 0) throw new Error(listSome(this.jobs.flatMap(({ failure }) => failure ?? [])));
    return this.succeeded();
  }

  private at(...stages: Stage[]): NodeDrain[] {
    return this.jobs.filter(({ stage }) => stages.includes(stage));
  }

  private count(...stages: Stage[]): number {
    return this.at(...stages).length;
  }

  private succeeded(): number {
    return this.jobs.filter(({ hasSucceeded }) => hasSucceeded).length;
  }

  /** Whether the zone is over. */
  private step(): boolean {
    const { view, hold, recovery } = this.run;
    if (this.evictor.failure) throw this.evictor.failure;
    // All are cordoned before any eviction, or a replacement could land on a node that is about to be emptied.
    if (!hold.isHeld() || this.count('cordoning') > 0) {
      this.evictor.want([]);
      if (!hold.isHeld()) this.show([], []);
      return false;
    }
    this.gateWaits = [];
    for (const job of this.jobs) job.check();
    if (this.admit()) return false;
    // The node that is nearest to empty gets a budget's room first.
    const evicting = this.at('evicting').sort((left, right) => left.pods.length - right.pods.length);
    // A pod whose replacement has begun holds up its peers, so it goes even from a node that is open again.
    const begun = this.at('lent').flatMap(({ node }) => view.podsToMove(node).filter(isBeingReplaced));
    const pods = [...begun, ...evicting.flatMap((job) => job.pods)];
    this.expectLosses(evicting);
    // Evicting the pod that we run in stops our commands, so it goes when none runs, and before any more start.
    const self = pods.find(({ uid }) => uid === view.options.environment.ZONEWARDEN_POD_UID);
    if (!self) for (const job of this.at('empty')) this.serve(job);
    const isBusy = this.count(...BUSY) > 0;
    this.evictor.want((self ? (isBusy ? [] : [self]) : pods).filter((pod) => !isTerminating(pod)));

    const fingerprint = [...this.jobs.map(({ stage }) => stage), pods.length].join();
    if (fingerprint !== this.fingerprint) [this.fingerprint, this.changedAt] = [fingerprint, view.clock.now()];
    const stalledMs = isBusy ? 0 : view.clock.now() - this.changedAt;
    // With --uncordon, replacements usually wait for their own nodes, which is no news.
    const mayReturn = view.options.uncordon && (stalledMs < SCHEDULER_LAG_MS || this.count('returning') > 0);
    const stranded = mayReturn ? [] : recovery.stranded();
    const hasLent = this.manageLoans(stranded.length > 0 && pods.every((pod) => this.evictor.refusalOf(pod)));
    this.show(pods, hasLent ? [] : stranded);

    if (this.count('failed') === 0) return this.count('done') === this.jobs.length;
    const neverBegin = this.count('queued') + (this.succeeded() < this.canary ? this.count('empty') : 0);
    return stalledMs > GIVE_UP_AFTER_FAILURE_MS || this.count('done', 'failed') + neverBegin === this.jobs.length;
  }

  /** Cordons as many more nodes as may be out at once. Gives whether there were any. */
  private admit(): boolean {
    const { view } = this.run;
    const out = this.jobs.length - this.count('queued', 'done', 'failed');
    const room = this.count('failed') > 0 ? 0 : (view.options.maxParallel ?? Infinity) - out;
    // What an earlier run cordoned is out already, and its pods may need every one of those nodes back.
    let jobs = this.at('queued').filter(({ node }, index) => index < room || isMidDrain(node));
    const nodes = jobs.map(({ node }) => node);
    if (nodes.length > 0) this.gateWaits = this.gate.waits(nodes, 'cordon');
    // Those of an earlier run only have their pods evicted, which the server judges.
    if (this.gateWaits.length > 0) jobs = jobs.filter(({ node }) => isMidDrain(node));
    for (const job of jobs) job.pods = view.podsToMove(job.node);
    this.expectLosses(jobs);
    for (const job of jobs) job.cordon(this.cordons);
    return jobs.length > 0;
  }

  private expectLosses(jobs: readonly NodeDrain[]): void {
    const fresh = jobs.flatMap(({ pods }) => pods).filter(({ uid }) => !this.expected.has(uid));
    if (fresh.length === 0) return;
    for (const { uid } of fresh) this.expected.add(uid);
    const workloads = this.run.recovery.expectLossOf(fresh);
    for (const job of jobs)
      job.awaited = distinct([...job.awaited, ...job.pods.flatMap((pod) => workloads.get(pod) ?? [])]);
  }

  private serve(job: NodeDrain): void {
    const { exec, maxParallel = Infinity } = this.run.view.options;
    if (exec !== undefined) {
      // A node that is not back counts, also if an earlier run gave it its command.
      const away = this.at('serving', 'returning', 'writing').map(({ node }) => node);
      const tried = away.length + this.count('failed') + this.succeeded();
      if (away.length >= maxParallel || (this.succeeded() < this.canary && tried >= this.canary)) return;
      const waits = [...this.gate.waits([job.node], 'command'), ...this.gate.waitsForRoom(job.node, away)];
      this.gateWaits.push(...waits);
      if (waits.length > 0) return;
    }
    job.serve(this.later[this.jobs.indexOf(job) % this.later.length]);
  }

  /**
   * When a budget lets no node empty until replacements are Ready, and these need a node of this very zone, all would
   * wait for ever. So the fullest node is opened again until another has finished. Gives whether it opened one.
   */
  private manageLoans(isStuck: boolean): boolean {
    const evicting = this.at('evicting');
    const finished = this.count('done', 'failed');
    if (finished > this.finishedAtLastLoan) for (const job of this.at('lent')) job.cordon(this.cordons);
    if (!isStuck || !this.run.view.options.uncordon || evicting.length < 2 || this.count(...BUSY) > 0) return false;
    const [job] = evicting
      .filter(({ node }) => !hasOthersCordon(node) && !isTouched(node))
      .sort((left, right) => right.pods.length - left.pods.length);
    if (!job) return false;
    this.finishedAtLastLoan = finished;
    job.uncordon('lent', 'lent');
    return true;
  }

  private show(pods: readonly Pod[], stranded: readonly Wait[]): void {
    const waits = [
      ...stranded,
      ...this.gateWaits,
      ...this.jobs.flatMap((job) => job.waits()),
      ...pods.flatMap((pod) => (isTerminating(pod) ? [] : (this.evictor.refusalOf(pod) ?? []))),
    ];
    const commands = this.run.view.options.exec === undefined ? 0 : this.count('serving');
    const counts = { nodes: this.jobs.length, done: this.count('done'), pods: pods.length, commands };
    this.run.reporter.show({ zone: this.group.zone, counts, waits });
  }
}
