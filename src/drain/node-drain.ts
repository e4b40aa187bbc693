// Takes one node through cordon, emptying, the command and its return. Its zone says when each may begin.
import { isAtLeast, newest } from '../kube/identity.js';
import type { KeyedLimit } from '../runtime/concurrency.js';
import { messageOf } from '../runtime/errors.js';
import type { Node } from '../topology/node.js';
import type { Pod } from '../topology/pod.js';
import { Comeback } from './comeback.js';
import { runCommand } from './exec.js';
import type { Hold } from './hold.js';
import { describeObjectors, nameOf } from './pods.js';
import { awaitedOn, hasOthersCordon, isAway, remainingFor, type Awaited } from './progress.js';
import type { AwaitedWorkloads } from './recovery.js';
import type { NodeNews, Reporter, Wait } from './report.js';
import type { DrainView } from './view.js';
import type { Watchdog } from './watchdog.js';

export interface Run {
  view: DrainView;
  hold: Hold;
  watchdog?: Watchdog;
  recovery: AwaitedWorkloads;
  reporter: Reporter;
  signal: AbortSignal;
}

/** The stages in which a call or the command is under way. */
export const BUSY = ['cordoning', 'serving', 'writing'] as const;
/** A `lent` node is open again for a while, to take replacements. */
export type Stage = (typeof BUSY)[number] | 'queued' | 'evicting' | 'empty' | 'lent' | 'returning' | 'done' | 'failed';

export class NodeDrain {
  stage: Stage;
  awaited: Awaited[];
  /** Those still to go. */
  pods: Pod[] = [];
  hasSucceeded = false;
  failure?: string;
  task = Promise.resolve();
  /** The UIDs of the pods that were there when it was cordoned, and the version at which the view has seen them all. */
  private residents = new Set<string>();
  private podsVersion = '';
  private comeback?: Comeback;

  constructor(
    private readonly run: Run,
    /** As we last wrote it. */
    public node: Node,
  ) {
    this.stage = remainingFor(node, run.view.options) === 'uncordon' ? 'returning' : 'queued';
    this.awaited = awaitedOn([node], run.view.options);
  }

  /** Moves on, as far as the view shows that it may. */
  check(): void {
    if (!['evicting', 'empty', 'returning'].includes(this.stage)) return;
    const node = this.run.view.current(this.node);
    if (!node) this.stage = this.tell('deleted', 'done');
    // An older version may not show the cordon, or that the command took the node down.
    else if (!isAtLeast(node.resourceVersion, this.node.resourceVersion)) this.pods = [];
    else if (this.stage === 'returning') this.checkBack(node);
    else this.checkEmpty(node);
  }

  cordon(limit: KeyedLimit): void {
    const { view, hold, signal } = this.run;
    const write = async (): Promise<Stage> => {
      signal.throwIfAborted();
      this.node = (await hold.nodeClient.cordon(view.latest(this.node), this.awaited)) ?? this.node;
      const residents = await hold.nodeClient.podsOn(this.node);
      this.residents = new Set(residents.map(({ uid }) => uid));
      this.podsVersion = newest(residents.map(({ resourceVersion }) => resourceVersion));
      return this.tell('cordoned', 'evicting');
    };
    this.begin('cordoning', limit.run('', write));
  }

  /** Runs the command, if there is one. `heir` keeps the node's record, in case the command deletes the node. */
  serve(heir: Node | undefined): void {
    this.begin('serving', this.service(heir));
  }

  uncordon(event: NodeNews, next: Stage): void {
    const written = this.run.hold.nodeClient.uncordon(this.run.view.latest(this.node));
    this.begin(
      'writing',
      written.then(() => this.tell(event, next)),
    );
  }

  /** What the node itself is awaited for. */
  waits(): Wait[] {
    const isStuck = this.stage === 'evicting' && this.run.view.current(this.node)?.isDown;
    const stuck =
      'not Ready, so its pods cannot stop until it returns or is deleted (see --skip-wait-for-delete-timeout)';
    const message = this.stage === 'returning' ? this.comeback?.absence : isStuck && stuck;
    return message ? [{ reason: 'NodeNotReady', subject: this.node.name, message }] : [];
  }

  private checkEmpty(node: Node): void {
    const { view, reporter } = this.run;
    if (!node.isCordoned) return this.fail('someone uncordoned it during the drain');
    // A newcomer that ignores the cordon would come back as often as it was evicted.
    const stays = (pod: Pod): boolean => !this.residents.has(pod.uid) && view.ignoresCordon(pod);
    const present = view.podsToMove(node);
    this.pods = present.filter((pod) => !stays(pod) && !view.isOverdue(pod));
    const objectors = view.objectorsAmong(this.pods);
    if (objectors.length > 0) return this.fail(`it has gained${describeObjectors(objectors)}`);
    const wasEmpty = this.stage === 'empty';
    const isEmpty = this.pods.length === 0 && isAtLeast(view.topology.pods.version, this.podsVersion);
    this.stage = isEmpty ? 'empty' : 'evicting';
    if (wasEmpty || !isEmpty) return;
    const [newcomers, skipped] = [present.filter(stays).map(nameOf), present.filter((pod) => !stays(pod)).map(nameOf)];
    reporter.tell({ event: 'emptied', node: node.name, newcomers, ...(skipped.length > 0 && { skipped }) });
  }

  private async service(heir: Node | undefined): Promise<Stage> {
    const { view, hold, reporter, signal, watchdog } = this.run;
    const { exec: command, environment } = view.options;
    const { nodeClient } = hold;
    if (command !== undefined) {
      if (heir && this.awaited.length > 0) await nodeClient.remember(view.latest(heir), this.awaited);
      const touched = await nodeClient.markTouched(view.latest(this.node));
      if (!touched || !hold.isHeld()) return 'evicting';
      this.node = touched;
      const node = touched.name;
      const onLine = (line: string): void => reporter.tell({ event: 'output', node, line });
      const mayStart = (): boolean => hold.isHeld();
      await runCommand({ clock: view.clock, command, node, environment, signal, onLine, watchdog, mayStart });
      reporter.tell({ event: 'executed', node });
    }
    this.hasSucceeded = true;
    this.node = (await nodeClient.markFinished(view.latest(this.node), view.options, this.node.isDown)) ?? this.node;
    return this.node.isCordoned || isAway(this.node) ? 'returning' : this.tell('uncordoned', 'done');
  }

  private checkBack(node: Node): void {
    const { view, hold } = this.run;
    const opens = Boolean(view.options.uncordon) && !hasOthersCordon(node);
    const verdict = (this.comeback ??= new Comeback(view)).judge(node, opens);
    const end = (): Stage => (view.options.uncordon ? this.tell('leftCordoned', 'done') : 'done');
    if (verdict === 'awaited') return;
    if (verdict === 'givenUp') this.stage = this.tell('leftDown', 'done');
    else if (opens) this.uncordon('uncordoned', 'done');
    else if (isAway(node)) this.begin('writing', hold.nodeClient.record(node, { afterCommand: 'back' }).then(end));
    else this.stage = end();
  }

  private begin(stage: Stage, work: Promise<Stage>): void {
    this.stage = stage;
    this.task = work.then(
      (next) => void (this.stage = next),
      (error: unknown) => this.fail(messageOf(error)),
    );
  }

  private tell(event: NodeNews, next: Stage): Stage {
    this.run.reporter.tell({ event, node: this.node.name });
    return next;
  }

  private fail(message: string): void {
    this.stage = 'failed';
    this.failure = `node ${this.node.name}: ${message}`;
    this.run.reporter.tell({ event: 'failed', node: this.node.name, message });
  }
}
