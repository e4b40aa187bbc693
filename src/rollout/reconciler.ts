import { isDeepStrictEqual } from 'node:util';
import type { EventRecorder } from '../kube/events.js';
import { isAtLeast } from '../kube/identity.js';
import { STALE_AFTER_MS } from '../kube/informer-set.js';
import type { Clock } from '../runtime/clock.js';
import type { StatefulSet } from '../topology/stateful-set.js';
import type { RolloutClient } from './client.js';
import { noticesOf } from './events.js';
import type { RefusedEviction } from './messages.js';
import { planOf, type Plan } from './plan.js';
import { isComplete, type Rollout, type RolloutStatus } from './schema.js';
import type { Member } from './snapshot.js';
import type { RolloutState } from './state.js';
import { changeOf, reopened, statusOf } from './status.js';

const REPORT_EVERY_MS = 500;
// A refused eviction is tried again soon after a change, and now and then without one.
const RETRY_AFTER_CHANGE_MS = 200;
const RETRY_MS = 3000;
// A small batch leaves strictly in order. A large one leaves in this many waves, each sharing a write of the ledger.
const MOST_WAVES = 8;

export interface Tools {
  clock: Clock;
  state: RolloutState;
  api: RolloutClient;
  events: EventRecorder;
  mayAct: () => boolean;
  countEviction: (result: 'evicted' | 'refused') => void;
}

/** Carries out one rollout's plans. What it remembers only saves calls: safety rests on the stored status. */
export class Reconciler {
  /** Whether a step could do something though nothing has changed. */
  isPending = true;
  private lastWrite = { over: '', at: -Infinity };
  private lastFailure?: { refusal: RefusedEviction | undefined; revision: string; at: number };
  private readonly evicted = new Set<string>();
  private firstSeen = { podsVersion: '', at: 0 };

  constructor(private readonly tools: Tools) {}

  async step(rollout: Rollout): Promise<void> {
    const { state, api, events } = this.tools;
    this.isPending = true;
    // The watch has yet to bring what we wrote.
    if (this.lastWrite.over === rollout.resourceVersion && this.sinceWrite() < REPORT_EVERY_MS) return;
    const selected = state.selectedBy(rollout);
    if (!this.mayAct(rollout, selected)) return this.reopenIfOvertaken(rollout, selected);
    const snapshot = state.snapshotOf(rollout);

    const now = this.tools.clock.wallTime();
    const plan = planOf(rollout, snapshot, now);
    if (!isDeepStrictEqual(plan.memory.batch, rollout.status.batch)) this.forgetBatch();
    const status = statusOf(rollout, snapshot, plan, this.lastFailure?.refusal, now);
    const change = changeOf(rollout.status, status);
    if (change === 'urgent' || (change === 'report' && this.sinceWrite() >= REPORT_EVERY_MS)) {
      if (isComplete(status) && !(await this.isConfirmed(rollout, selected))) return;
      // A pod whose eviction the view has not shown yet must stay on record.
      if ((await Promise.all(plan.spared.map((member) => api.isStillThere(member)))).includes(false)) return;
      if (!(await this.write(rollout, status))) return;
      for (const notice of noticesOf(rollout, status)) events.record(notice);
    }
    await this.evict(rollout, selected, plan);
    this.isPending = change !== 'none' || !['Complete', 'Blocked', 'Paused'].includes(status.phase ?? '');
  }

  /** Only the leader acts, and only from a view at least as new as the one that the status was written from. */
  private mayAct({ status, isDeleted }: Rollout, selected: readonly StatefulSet[]): boolean {
    const { podsVersion = '', statefulSets = [] } = status;
    if (podsVersion !== this.firstSeen.podsVersion) this.firstSeen = { podsVersion, at: this.tools.clock.now() };
    if (isDeleted || !this.tools.mayAct()) return false;
    const generations = new Map(selected.map(({ uid, generation }) => [uid, generation]));
    const isCurrent =
      isAtLeast(this.tools.state.topology.pods.version, podsVersion) &&
      statefulSets.every(({ uid, generation }) => (generations.get(uid) ?? generation) >= generation);
    // A view that is still behind after this long would be stale, so the status came from another cluster's backup.
    return isCurrent || this.tools.clock.now() - this.firstSeen.at > STALE_AFTER_MS;
  }

  /** `kubectl wait` must not see the previous rollout's Complete just because no replica leads. */
  private async reopenIfOvertaken(rollout: Rollout, selected: readonly StatefulSet[]): Promise<void> {
    if (!isComplete(rollout.status)) return;
    const known = new Map(rollout.status.statefulSets?.map(({ uid, generation }) => [uid, generation]));
    const isOvertaken = selected.some(({ uid, generation }) => generation > (known.get(uid) ?? 0));
    if (isOvertaken) await this.write(rollout, reopened(rollout, this.tools.clock.wallTime()));
  }

  /** Whether the StatefulSets are live as the view shows them. After a rollback, an outdated pod is an updated one. */
  private async isConfirmed(rollout: Rollout, selected: readonly StatefulSet[]): Promise<boolean> {
    const facts = (sets: readonly StatefulSet[]): unknown =>
      sets.map(({ uid, generation, revision, labels, owner }) => [uid, generation, revision, labels, owner]);
    return isDeepStrictEqual(facts(await this.tools.api.readSelected(rollout)), facts(selected));
  }

  private write(rollout: Rollout, status: RolloutStatus): Promise<boolean> {
    this.lastWrite = { over: rollout.resourceVersion, at: this.tools.clock.now() };
    return this.tools.api.writeStatus(rollout, status);
  }

  private sinceWrite(): number {
    return this.tools.clock.now() - this.lastWrite.at;
  }

  private async evict(rollout: Rollout, selected: readonly StatefulSet[], plan: Plan): Promise<void> {
    const { state, api, countEviction } = this.tools;
    const due = plan.evict.filter(({ uid }) => !this.evicted.has(uid));
    const revision = state.revision(rollout.namespace);
    if (due.length === 0 || !this.isRetryDue(revision)) return;

    const waveSize = Math.ceil(due.length / MOST_WAVES);
    const failures: ('changed' | RefusedEviction)[] = [];
    // Ready pods leave in order, but one broken pod that is refused must not hold back the others.
    while (due.length > 0 && (failures.length === 0 || plan.memory.batch?.isRepair)) {
      if (!(await this.isConfirmed(rollout, selected))) return;
      const wave = this.stillDue(rollout, due.splice(0, waveSize));
      if (wave.length === 0) break;
      const evictOne = async (member: Member): Promise<'changed' | RefusedEviction | []> => {
        const outcome = await api.evict(member);
        if (outcome !== 'changed') countEviction(outcome === 'evicted' ? outcome : 'refused');
        if (outcome !== 'evicted') return outcome;
        this.evicted.add(member.uid);
        return [];
      };
      failures.push(...(await Promise.all(wave.map(evictOne))).flat());
    }
    const refusal = failures.find((failure) => failure !== 'changed');
    this.lastFailure = failures.length > 0 ? { refusal, revision, at: this.tools.clock.now() } : undefined;
  }

  private isRetryDue(revision: string): boolean {
    const { lastFailure } = this;
    if (!lastFailure) return true;
    return (
      this.tools.clock.now() - lastFailure.at >= (revision === lastFailure.revision ? RETRY_MS : RETRY_AFTER_CHANGE_MS)
    );
  }

  /** Plans afresh, because a pause or a loss in another zone may have come during the last call. */
  private stillDue({ namespace, name }: Rollout, wave: readonly Member[]): Member[] {
    const { state } = this.tools;
    const rollout = state.rollouts.get(namespace, name);
    const snapshot = rollout && this.mayAct(rollout, state.selectedBy(rollout)) && state.snapshotOf(rollout);
    const uids = new Set(wave.map(({ uid }) => uid));
    return snapshot
      ? planOf(rollout, snapshot, this.tools.clock.wallTime()).evict.filter(({ uid }) => uids.has(uid))
      : [];
  }

  private forgetBatch(): void {
    this.evicted.clear();
    this.lastFailure = undefined;
  }
}
