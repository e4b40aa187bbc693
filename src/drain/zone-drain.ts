// Takes the nodes of one zone through cordon, eviction, the command and return, each at its own pace.
import { isAtLeast, newest } from '../kube/identity.js';
import { KeyedLimit } from '../runtime/concurrency.js';
import { messageOf } from '../runtime/errors.js';
import { listSome } from '../runtime/text.js';
import { isTerminating, type Pod } from '../topology/pod.js';
import { Comeback } from './comeback.js';
import { Evictor } from './evictor.js';
import { runCommand } from './exec.js';
import { ZoneGate } from './gate.js';
import type { Batch, Job, Run, Stage } from './job.js';
import { WRITES_AT_ONCE } from './node-client.js';
import { describeObjectors, nameOf } from './pods.js';
import { awaitedOn, distinct, hasOthersCordon, remainingFor, isMidDrain, isTouched } from './progress.js';
import type { Wait } from './report.js';

/** The scheduler takes a moment to try a pod again after a node has opened. */
export const SCHEDULER_LAG_MS = 3000;
// After a failure the zone's other nodes go on, but they may be waiting for the very node that failed.
const GIVE_UP_AFTER_FAILURE_MS = 15_000;

export class ZoneDrain {
  private readonly jobs: Job[];
  private readonly evictor: Evictor;
  private readonly failures: string[] = [];
  private readonly tasks = new Set<Promise<void>>();
  private readonly expected = new Set<string>();
  private readonly gate: ZoneGate;
  private gateWaits: Wait[] = [];
  private isCordoning = false;
  private commands = 0;
  /** Those whose command has begun. */
  private readonly served = new Set<Job>();
  private succeeded = 0;
  private fingerprint = '';
  private changedAt = 0;
  private finishedAtLastLoan = 0;

  constructor(
    private readonly run: Run,
    private readonly group: Batch,
  ) {
    this.evictor = new Evictor(run.client, run.view, run.reporter, () => run.hold.isHeld());
    this.gate = new ZoneGate(run.view, group.nodes);
    this.jobs = group.nodes.map((node) => ({
      node,
      stage: remainingFor(node, run.view.options) === 'uncordon' ? 'returning' : 'queued',
      awaited: awaitedOn([node], run.view.options),
      residents: new Set(),
      podsVersion: '',
      pods: [],
    }));
  }

  /** Gives how many nodes it has finished. */
  async drain(): Promise<number> {
    const { view, signal } = this.run;
    try {
      await view.until(signal, () => this.step());
    } finally {
      this.evictor.want([]);
      await Promise.all(this.tasks);
    }
    if (this.failures.length > 0) throw new Error(listSome(this.failures));
    return this.succeeded;
  }

  private at(...stages: Stage[]): Job[] {
    return this.jobs.filter(({ stage }) => stages.includes(stage));
  }

  /** Whether the zone is over. */
  private step(): boolean {
    if (this.evictor.failure) throw this.evictor.failure;
    if (!this.run.hold.isHeld() || this.isCordoning) {
      this.evictor.want([]);
      if (!this.isCordoning) this.show([], []);
      return false;
    }
    this.gateWaits = [];
    for (const job of this.at('evicting', 'empty')) this.checkEmpty(job);
    for (const job of this.at('returning')) this.checkReady(job);
    if (this.admit()) return false;
    // The node that is nearest to empty gets a budget's room first.
    const evicting = this.at('evicting').sort((left, right) => left.pods.length - right.pods.length);
    const pods = evicting.flatMap((job) => job.pods);
    this.expectLosses(evicting);
    // Evicting the pod that we run in stops our commands, so it goes when none runs, and before any more start.
    const self = pods.find(({ uid }) => uid === this.run.view.options.environment.ZONEWARDEN_POD_UID);
    if (!self) for (const job of this.at('empty')) this.serve(job);
    this.evictor.want((self ? (this.tasks.size > 0 ? [] : [self]) : pods).filter((pod) => !isTerminating(pod)));

    const fingerprint = [...this.jobs.map(({ stage }) => stage), pods.length].join();
    if (fingerprint !== this.fingerprint) [this.fingerprint, this.changedAt] = [fingerprint, this.run.view.clock.now()];
    const stalledMs = this.tasks.size > 0 ? 0 : this.run.view.clock.now() - this.changedAt;
    // With --uncordon, replacements usually wait for their own nodes, which is no news.
    const mayReturn =
      this.run.view.options.uncordon && (stalledMs < SCHEDULER_LAG_MS || this.at('returning').length > 0);
    const stranded = mayReturn ? [] : this.run.recovery.stranded();
    const isStuck = stranded.length > 0 && pods.every((pod) => this.evictor.refusalOf(pod));
    const hasLent = this.manageLoans(isStuck);
    this.show(pods, hasLent ? [] : stranded);

    if (this.failures.length > 0 && stalledMs > GIVE_UP_AFTER_FAILURE_MS) return true;
    const over =
      this.failures.length > 0
        ? this.at('done', 'failed', 'queued', ...(this.isTrying() ? (['empty'] as const) : []))
        : this.at('done');
    return over.length === this.jobs.length;
  }

  /** Cordons as many more nodes as may be out at once. Gives whether there were any. */
  private admit(): boolean {
    const { view } = this.run;
    const out = this.jobs.length - this.at('queued', 'done', 'failed').length;
    const room = this.failures.length > 0 ? 0 : Math.max(0, (view.options.maxParallel ?? Infinity) - out);
    // What an earlier run cordoned is out already, and its pods may need every one of those nodes back.
    let jobs = this.at('queued').filter(({ node }, index) => index < room || isMidDrain(node));
    const waits =
      jobs.length > 0
        ? this.gate.waits(
            jobs.map(({ node }) => node),
            'cordon',
          )
        : [];
    this.gateWaits.push(...waits);
    // Those of an earlier run only have their pods evicted, which the server judges.
    if (waits.length > 0) jobs = jobs.filter(({ node }) => isMidDrain(node));
    if (jobs.length === 0) return false;
    for (const job of jobs) job.pods = view.podsToMove(job.node);
    this.expectLosses(jobs);
    // All of them before any eviction, or a replacement could land on a node that is about to be emptied.
    this.isCordoning = true;
    const limit = new KeyedLimit(WRITES_AT_ONCE);
    const cordons = jobs.map((job) => this.begin(job, () => limit.run('', () => this.cordon(job))));
    void Promise.all(cordons).then(() => (this.isCordoning = false));
    return true;
  }

  private expectLosses(jobs: readonly Job[]): void {
    const fresh = jobs.flatMap(({ pods }) => pods).filter(({ uid }) => !this.expected.has(uid));
    if (fresh.length === 0) return;
    for (const { uid } of fresh) this.expected.add(uid);
    const workloads = this.run.recovery.expectLossOf(fresh);
    for (const job of jobs)
      job.awaited = distinct([...job.awaited, ...job.pods.flatMap((pod) => workloads.get(pod) ?? [])]);
  }

  private async cordon(job: Job): Promise<Stage> {
    const { nodeClient, reporter, signal } = this.run;
    signal.throwIfAborted();
    job.node = (await nodeClient.cordon(this.run.view.current(job.node) ?? job.node, job.awaited)) ?? job.node;
    const residents = await nodeClient.podsOn(job.node);
    job.residents = new Set(residents.map(({ uid }) => uid));
    job.podsVersion = newest(residents.map(({ resourceVersion }) => resourceVersion));
    reporter.tell({ event: 'cordoned', node: job.node.name });
    return 'evicting';
  }

  private checkEmpty(job: Job): void {
    const { view, reporter } = this.run;
    const node = view.current(job.node);
    if (!node) return this.end(job, 'deleted');
    if (!isAtLeast(node.resourceVersion, job.node.resourceVersion)) {
      job.pods = [];
      return;
    }
    if (!node.isCordoned) return this.fail(job, 'someone uncordoned it during the drain');
    // A newcomer that ignores the cordon would come back as often as it was evicted.
    const stays = (pod: Pod): boolean => !job.residents.has(pod.uid) && view.ignoresCordon(pod);
    const present = view.podsToMove(node);
    job.pods = present.filter((pod) => !stays(pod) && !view.isOverdue(pod));
    const objectors = view.objectorsAmong(job.pods);
    if (objectors.length > 0) return this.fail(job, `it has gained${describeObjectors(objectors)}`);
    const wasEmpty = job.stage === 'empty';
    job.stage = job.pods.length === 0 && isAtLeast(view.topology.pods.version, job.podsVersion) ? 'empty' : 'evicting';
    if (wasEmpty || job.stage !== 'empty') return;
    const [newcomers, skipped] = [present.filter(stays).map(nameOf), present.filter((pod) => !stays(pod)).map(nameOf)];
    reporter.tell({ event: 'emptied', node: node.name, newcomers, ...(skipped.length > 0 && { skipped }) });
  }

  private serve(job: Job): void {
    const { exec, maxParallel = Infinity } = this.run.view.options;
    if (exec !== undefined) {
      const busy = this.at('busy', 'returning')
        .filter((each) => this.served.has(each))
        .map(({ node }) => node);
      const tried = busy.length + this.failures.length + this.succeeded;
      if (busy.length >= maxParallel || (this.isTrying() && tried >= (this.group.canary ?? 0))) return;
      const waits = [...this.gate.waits([job.node], 'command'), ...this.gate.waitsForRoom(job.node, busy)];
      this.gateWaits.push(...waits);
      if (waits.length > 0) return;
    }
    this.served.add(job);
    void this.begin(job, () => this.service(job));
  }

  private isTrying(): boolean {
    return this.succeeded < (this.group.canary ?? 0);
  }

  private async service(job: Job): Promise<Stage> {
    const { view, nodeClient, reporter, signal, hold, watchdog: guard } = this.run;
    const { exec: command, environment, uncordon = false, reboots } = view.options;
    const node = job.node.name;
    if (command !== undefined) {
      const onLine = (line: string): void => reporter.tell({ event: 'output', node, line });
      // The command may delete the node, and its record with it.
      const heir = this.group.later[this.jobs.indexOf(job) % this.group.later.length];
      if (heir && job.awaited.length > 0) await nodeClient.remember(view.current(heir) ?? heir, job.awaited);
      const touched = await nodeClient.markTouched(view.current(job.node) ?? job.node);
      if (!touched || !hold.isHeld()) return 'evicting';
      job.node = touched;
      this.commands++;
      await runCommand({
        clock: view.clock,
        command,
        node,
        environment,
        signal,
        onLine,
        guard,
        mayStart: () => hold.isHeld(),
      }).finally(() => this.commands--);
      reporter.tell({ event: 'executed', node });
    }
    this.succeeded++;
    const written = await nodeClient.markFinished(
      view.current(job.node) ?? job.node,
      command,
      uncordon && command === undefined,
    );
    job.node = written ?? job.node;
    if (!uncordon && !reboots) return 'done';
    if (!written || written.isCordoned) return 'returning';
    reporter.tell({ event: 'uncordoned', node });
    return 'done';
  }

  private checkReady(job: Job): void {
    const { view, nodeClient, reporter } = this.run;
    const node = view.current(job.node);
    if (!node) return this.end(job, 'deleted');
    // An older version may not show that the command took the node down.
    if (!isAtLeast(node.resourceVersion, job.node.resourceVersion)) return;
    if (view.options.exec !== undefined) job.comeback ??= new Comeback(this.run.client, view);
    job.absence = job.comeback?.awaited(node);
    if (hasOthersCordon(node) && !job.absence) return this.end(job, 'leftCordoned');
    if (node.isDown) {
      job.downSince ??= view.clock.now();
      const patienceMs = (view.options.skipWaitForDeleteTimeout || Infinity) * 1000;
      // One that the command took down must stop the run instead.
      const wasDead = this.group.nodes.some(({ uid, isDown }) => uid === node.uid && isDown);
      if (wasDead && view.clock.now() - job.downSince > patienceMs) this.end(job, 'leftDown');
      return;
    }
    if (job.absence) return;
    if (!view.options.uncordon) return void (job.stage = 'done');
    void this.begin(job, async () => {
      await nodeClient.uncordon(node);
      reporter.tell({ event: 'uncordoned', node: node.name });
      return 'done';
    });
  }

  /**
   * When a budget lets no node empty until replacements are Ready, and these need a node of this very zone, all would
   * wait for ever. So the fullest node is opened again until another has finished. Gives whether it opened one.
   */
  private manageLoans(isStuck: boolean): boolean {
    const { view, nodeClient, reporter } = this.run;
    const evicting = this.at('evicting');
    const finished = this.at('done', 'failed').length;
    if (finished > this.finishedAtLastLoan)
      for (const job of this.at('lent')) void this.begin(job, () => this.cordon(job));
    if (!isStuck || !view.options.uncordon || evicting.length < 2 || this.tasks.size > 0) return false;
    const [job] = evicting
      .filter(({ node }) => !hasOthersCordon(node) && !isTouched(node))
      .sort((left, right) => right.pods.length - left.pods.length);
    if (!job) return false;
    this.finishedAtLastLoan = finished;
    void this.begin(job, async () => {
      await nodeClient.uncordon(job.node);
      reporter.tell({ event: 'lent', node: job.node.name });
      return 'lent';
    });
    return true;
  }

  private begin(job: Job, work: () => Promise<Stage>): Promise<void> {
    job.stage = 'busy';
    const task: Promise<void> = work()
      .then(
        (stage) => void (job.stage = stage),
        (error: unknown) => this.fail(job, messageOf(error)),
      )
      .finally(() => this.tasks.delete(task));
    this.tasks.add(task);
    return task;
  }

  private end(job: Job, event: 'deleted' | 'leftCordoned' | 'leftDown'): void {
    job.stage = 'done';
    this.run.reporter.tell({ event, node: job.node.name });
  }

  private fail(job: Job, message: string): void {
    job.stage = 'failed';
    this.failures.push(`node ${job.node.name}: ${message}`);
    this.run.reporter.tell({ event: 'failed', node: job.node.name, message });
  }

  private show(pods: readonly Pod[], stranded: readonly Wait[]): void {
    const { view, reporter } = this.run;
    const down = (stage: Stage, message: string): Wait[] =>
      this.at(stage)
        .filter(({ node }) => view.current(node)?.isDown)
        .map(({ node }) => ({ reason: 'NodeNotReady', subject: node.name, message }));
    const waits = [
      ...stranded,
      ...this.gateWaits,
      ...down(
        'evicting',
        'not Ready, so its pods cannot stop until it returns or is deleted (see --skip-wait-for-delete-timeout)',
      ),
      ...down('returning', 'not Ready, so it stays cordoned for now'),
      ...this.at('returning').flatMap(({ node, absence, comeback }) =>
        absence && comeback?.hasLooked ? { reason: 'NodeNotReady' as const, subject: node.name, message: absence } : [],
      ),
      ...pods.flatMap((pod) => (isTerminating(pod) ? [] : (this.evictor.refusalOf(pod) ?? []))),
    ];
    const counts = {
      nodes: this.jobs.length,
      done: this.at('done').length,
      pods: pods.length,
      commands: this.commands,
    };
    reporter.show({ zone: this.group.zone, counts, waits });
  }
}
