import {
  blockingBuiltInBudgets,
  refuseReady,
  roomIn,
  type Census,
  isEnforced,
  PolicyJudge,
  isBeingReplaced,
  isReplaced,
} from '../budget/index.js';
import type { KubeClient } from '../kube/client.js';
import { evict } from '../kube/eviction.js';
import { entryOf } from '../runtime/maps.js';
import type { Pod } from '../topology/pod.js';
import type { Zone } from '../topology/zone.js';
import { nameOf } from './pods.js';
import type { Reporter, Wait } from './report.js';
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

/** Asks for evictions until they are granted. The server decides; our own view only says when asking is worthwhile. */
export class Evictor {
  /** An error that asking again cannot mend. */
  failure?: Error;
  private readonly attempts = new Map<string, Attempts>();
  private queue: Pod[] = [];
  private inFlight = 0;

  constructor(
    private readonly client: KubeClient,
    private readonly view: DrainView,
    private readonly reporter: Reporter,
    private readonly isHeld: () => boolean,
  ) {}

  /** Replaces the list of pods to evict. Earlier ones get a budget's room first. */
  want(pods: readonly Pod[]): void {
    const due = this.rationed(pods);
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
    const asking = new Map<Census, number>();
    return pods.filter((pod) => {
      const isDue = this.isDue(pod);
      if (!isDue && this.attemptsAt(pod).state === 'idle') return false;
      const places = this.enforcing(pod).filter(
        ({ census, zone }) => pod.ready && !census.lossesIn(zone).has(pod.name),
      );
      // With no room at all it is asked for all the same, since the server's answer says why.
      const isSpokenFor = places.some(({ census, zone }) => {
        const room = roomIn(census, zone, []).pods;
        return room > 0 && (asking.get(census) ?? 0) >= room;
      });
      for (const { census } of isSpokenFor ? [] : places) asking.set(census, (asking.get(census) ?? 0) + 1);
      return isDue && !isSpokenFor;
    });
  }

  private enforcing(pod: Pod): { census: Census; zone: Zone }[] {
    return this.view.enforcing(pod).map((census) => ({ census, zone: census.zoneOf(pod) }));
  }

  private isDue(pod: Pod): boolean {
    const attempts = this.attemptsAt(pod);
    if (attempts.state !== 'idle') return false;
    const waited = this.view.clock.now() - attempts.answeredAt;
    if (waited >= LONGEST_RETRY_MS) return true;
    if (this.hasRoom(pod)) return waited >= Math.max(FIRST_RETRY_MS, attempts.retryMs);
    attempts.retryMs = 0;
    return false;
  }

  private hasRoom(pod: Pod): boolean {
    if (new PolicyJudge(this.view.state).refusalsOf(pod).some(isEnforced)) return false;
    if (isBeingReplaced(pod)) return isReplaced(this.view.topology, pod, this.view.clock.wallTime());
    if (blockingBuiltInBudgets(this.view.topology, pod, []).length > 0) return false;
    return this.enforcing(pod).every(({ census, zone }) => !refuseReady(census, zone, pod.name, []));
  }

  private pump(): void {
    while (this.inFlight < MOST_IN_FLIGHT && !this.failure && this.isHeld()) {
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
    const attempts = this.attemptsAt(pod);
    attempts.state = 'inFlight';
    const deleteOptions = { preconditions: { uid: pod.uid }, gracePeriodSeconds: this.view.options.gracePeriod };
    const answer = await evict(this.client, pod, deleteOptions);
    attempts.refusal = 'message' in answer ? answer.message : undefined;
    if (answer.result === 'evicted') {
      attempts.state = 'accepted';
      return this.reporter.tell({ event: 'evicted', node: pod.node ?? '', pod: nameOf(pod) });
    }
    if (answer.result === 'rejected') this.failure ??= new Error(`cannot evict ${nameOf(pod)}: ${answer.message}`);
    // Only the watch is believed about a pod's going: if it is still there, it is asked for again.
    attempts.state = 'idle';
    attempts.answeredAt = this.view.clock.now();
    attempts.retryMs = Math.max(FIRST_RETRY_MS, attempts.retryMs * 2);
  }
}
