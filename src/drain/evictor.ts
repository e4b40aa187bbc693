import { Ahead, judge, wavesOf } from '../budget/index.js';
import { evict } from '../kube/eviction.js';
import { entryOf, groupBy } from '../runtime/maps.js';
import type { Pod } from '../topology/pod.js';
import type { Run } from './node-drain.js';
import { nameOf } from './pods.js';
import type { Wait } from './report.js';
import type { DrainView } from './view.js';

// Fewer than the client's sockets, so that a slow webhook cannot hold up the writes to nodes.
const MOST_IN_FLIGHT = 12;
const FIRST_RETRY_MS = 100;
// As often as kubectl drain asks.
const LONGEST_RETRY_MS = 5000;

interface Attempts {
  state: 'idle' | 'inFlight' | 'accepted';
  answeredAt: number;
  retryMs: number;
  refusal?: string;
}

/** Puts pods in the order that their copies suggest. `waves` keeps it, by UID. */
export function inWaves(view: DrainView, pods: readonly Pod[], waves: Map<string, number>): Pod[] {
  for (const [census, group] of groupBy(pods, (pod) => view.enforcing(pod).find(({ checks }) => checks.copies))) {
    if (!census || group.every(({ uid }) => waves.has(uid))) continue;
    for (const [index, wave] of (wavesOf(view.state, group, 'evict') ?? [group]).entries())
      for (const { uid } of wave) waves.set(uid, index);
  }
  return pods.toSorted((left, right) => (waves.get(left.uid) ?? 0) - (waves.get(right.uid) ?? 0));
}

/** Asks for evictions until they are granted. The server decides; our own view only says when asking is worthwhile. */
export class Evictor {
  /** An error that asking again cannot mend. */
  failure?: Error;
  private readonly attempts = new Map<string, Attempts>();
  private readonly waves = new Map<string, number>();
  private queue: Pod[] = [];
  private inFlight = 0;

  constructor(private readonly run: Run) {}

  /** Replaces the list of pods to evict. Earlier ones get a budget's room first. */
  want(pods: readonly Pod[]): void {
    const due = this.rationed(inWaves(this.run.view, pods, this.waves));
    // A pod that has had no answer yet must not queue behind the retries of others.
    const isNew = (pod: Pod): boolean => this.attemptsAt(pod).refusal === undefined;
    this.queue = [...due.filter(isNew), ...due.filter((pod) => !isNew(pod))].reverse();
    this.pump();
  }

  refusalOf(pod: Pod): Wait | undefined {
    const message = this.attempts.get(pod.uid)?.refusal;
    return message === undefined ? undefined : { reason: 'Refused', subject: nameOf(pod), message };
  }

  private attemptsAt({ uid }: Pod): Attempts {
    return entryOf(this.attempts, uid, () => ({ state: 'idle', answeredAt: -Infinity, retryMs: 0 }));
  }

  /** The pods to ask for now. Asking for more than a budget has room for would scatter that room over the nodes. */
  private rationed(pods: readonly Pod[]): Pod[] {
    const { state } = this.run.view;
    const alone = new Ahead(state);
    const ahead = alone.afresh();
    return pods.filter((pod) => {
      const hasRoom = judge(state, pod, { as: 'evict', ahead: alone }).obstacles.length === 0;
      const isDue = this.isDue(pod, hasRoom);
      // With no room at all it is asked for all the same, since the server's answer says why.
      if (!hasRoom || (!isDue && this.attemptsAt(pod).state === 'idle')) return isDue;
      const judgement = judge(state, pod, { as: 'evict', ahead });
      if (judgement.obstacles.length === 0) ahead.add(pod, judgement);
      return isDue && judgement.obstacles.length === 0;
    });
  }

  private isDue(pod: Pod, hasRoom: boolean): boolean {
    const attempts = this.attemptsAt(pod);
    if (attempts.state !== 'idle') return false;
    const waited = this.run.view.clock.now() - attempts.answeredAt;
    if (waited >= LONGEST_RETRY_MS) return true;
    if (hasRoom) return waited >= Math.max(FIRST_RETRY_MS, attempts.retryMs);
    attempts.retryMs = 0;
    return false;
  }

  private pump(): void {
    while (this.inFlight < MOST_IN_FLIGHT && !this.failure && this.run.hold.isHeld()) {
      const pod = this.queue.pop();
      if (!pod) return;
      this.inFlight++;
      void this.evict(pod).finally(() => {
        this.inFlight--;
        this.pump();
      });
    }
  }

  private async evict(pod: Pod): Promise<void> {
    const { view, reporter } = this.run;
    const attempts = this.attemptsAt(pod);
    attempts.state = 'inFlight';
    const deleteOptions = { preconditions: { uid: pod.uid }, gracePeriodSeconds: view.options.gracePeriod };
    const warnings: string[] = [];
    const answer = await evict(view.client, pod, deleteOptions, undefined, (text) => warnings.push(text));
    for (const message of answer.result === 'evicted' || attempts.refusal === undefined ? warnings : [])
      reporter.tell({ event: 'warning', node: pod.node ?? '', pod: nameOf(pod), message });
    attempts.refusal = 'message' in answer ? answer.message : undefined;
    if (answer.result === 'evicted') {
      attempts.state = 'accepted';
      return reporter.tell({ event: 'evicted', node: pod.node ?? '', pod: nameOf(pod) });
    }
    if (answer.result === 'rejected') this.failure ??= new Error(`cannot evict ${nameOf(pod)}: ${answer.message}`);
    // Only the watch is believed about a pod's going: if it is still there, it is asked for again.
    attempts.state = 'idle';
    attempts.answeredAt = view.clock.now();
    attempts.retryMs = Math.max(FIRST_RETRY_MS, attempts.retryMs * 2);
  }
}
