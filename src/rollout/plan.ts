// A rollout's next step, from its stored status and what it sees. It evicts only what the stored status names, so
// whoever wins the write of a batch decides for every replica.
import { isDeepStrictEqual } from 'node:util';
import type { Zone } from '../topology/zone.js';
import {
  batchOf,
  holdsBack,
  isAfter,
  largestBatch,
  progressOf,
  rampedBatch,
  zonesOf,
  type BatchProgress,
} from './batch.js';
import { isComplete, isStalled, type Batch, type Rollout, type RolloutStatus, type Target } from './schema.js';
import { expectedPods, isBroken, isOutdated, type Member, type RolloutSnapshot } from './snapshot.js';

// Broken pods may need each other to turn Ready, as a quorum does, so one repair waits only this long for another.
export const REPAIR_PATIENCE_MS = 15_000;
// A pod that turns unready in mid-rollout has this long to recover by itself.
export const RECOVERY_MS = 15_000;
// The deadline of a call to the API server.
export const CALLED_OFF_MS = 10_000;
// One `kubectl apply` or Helm upgrade changes its StatefulSets within this time.
export const GATHER_MS = 2000;
// An admitted change that is not stored by then was refused by something else.
export const ANNOUNCED_MS = 30_000;

export type Activity =
  | { reason: 'NoStatefulSets' | 'LeftAlone' | 'Complete' | 'Paused' | 'TemplateChanging' }
  | { reason: 'AwaitingController'; sets: string[] }
  | { reason: 'Evicting'; batch: Batch }
  | { reason: 'WaitingForPods' }
  | { reason: 'WaitingForMinReady' | 'ScalingDown'; pods: string[] }
  | { reason: 'Settling'; after: Zone; until: number };

/** The part of the status that steers the rollout. */
export type Memory = Pick<RolloutStatus, 'announced' | 'revisedAt' | 'rampStep' | 'batch' | 'lastBatch' | 'calledOff'>;

export interface Plan {
  activity: Activity;
  memory: Memory;
  /** Whether a revision came, or a batch of Ready pods began, or any batch ended. */
  hasAdvanced: boolean;
  /** Pods of the stored batch to evict now, in order. */
  evict: Member[];
  /** Pods taken out of the stored batch because they seem to be still there. */
  spared: Member[];
}

export function targetsOf({ sets }: RolloutSnapshot): Target[] {
  return sets.map(({ name, uid, generation, revision }) => ({ name, uid, generation, revision }));
}

class Planner {
  readonly memory: Memory;
  readonly spared: Member[] = [];
  evict: Member[] = [];
  hasAdvanced = false;
  private readonly outdated: Member[];

  constructor(
    private readonly rollout: Rollout,
    private readonly snapshot: RolloutSnapshot,
    private readonly now: number,
  ) {
    const { revisedAt, rampStep, batch, lastBatch, calledOff, announced = [] } = rollout.status;
    const isAwaited = ({ name, generation, at }: (typeof announced)[number]): boolean =>
      this.isWithin(at, ANNOUNCED_MS) && snapshot.sets.some((set) => set.name === name && set.generation < generation);
    this.memory = { revisedAt, rampStep, batch, lastBatch };
    if (calledOff && this.isWithin(calledOff.at, CALLED_OFF_MS)) this.memory.calledOff = calledOff;
    if (announced.some(isAwaited)) this.memory.announced = announced.filter(isAwaited);
    this.outdated = [...snapshot.members.values()].filter(isOutdated);
  }

  decide(): Activity {
    const { memory, snapshot, outdated } = this;
    this.followRevisions();
    const progress = this.followBatch();
    const wait = this.awaitedPods();
    if (!wait && !memory.batch && memory.lastBatch && !memory.lastBatch.recoveredAt) {
      memory.lastBatch = { ...memory.lastBatch, recoveredAt: this.timestamp() };
    }

    if (snapshot.sets.length === 0) return { reason: snapshot.objections.length > 0 ? 'LeftAlone' : 'NoStatefulSets' };
    const unobserved = snapshot.sets.filter((set) => !set.isObserved).map(({ name }) => name);
    if (unobserved.length > 0) return { reason: 'AwaitingController', sets: unobserved };
    if (memory.announced) return { reason: 'TemplateChanging' };
    if (outdated.length === 0 && !memory.batch) return this.conclude(wait);
    if (this.rollout.spec.paused) return { reason: 'Paused' };

    const repair = this.startRepair(progress);
    if (repair) return repair;
    if (memory.batch && progress) return this.continueBatch(memory.batch, progress) ?? wait ?? WAITING;
    return wait ?? this.startBatch();
  }

  private followRevisions(): void {
    const known = new Map(this.rollout.status.statefulSets?.map(({ uid, revision }) => [uid, revision]));
    if (this.snapshot.sets.every(({ uid, revision }) => known.get(uid) === revision)) return;
    this.endBatch();
    Object.assign(this.memory, { revisedAt: this.timestamp(), rampStep: 0 });
    this.hasAdvanced = true;
  }

  private followBatch(): BatchProgress | undefined {
    const { batch } = this.memory;
    if (!batch) return undefined;
    const progress = progressOf(batch, this.snapshot, this.now);
    if (progress.due.length > 0 || progress.awaited.length > 0) return progress;
    this.endBatch();
    this.hasAdvanced = true;
    return undefined;
  }

  private endBatch(): void {
    const { batch } = this.memory;
    if (!batch) return;
    const { due, spared } = progressOf(batch, this.snapshot, this.now);
    const left = [...due, ...spared];
    this.spared.push(...left);
    // A former leader may yet evict them. That cannot hurt in a repair, which names the unready pod's version.
    if (left.length > 0 && !batch.isRepair) this.memory.calledOff = { zone: batch.zone, at: this.timestamp() };
    if (left.length < batch.pods.length) this.memory.lastBatch = { zone: batch.zone };
    this.memory.batch = undefined;
  }

  private awaitedPods(): Activity | undefined {
    const { losses, members } = this.snapshot;
    if (losses.length > 0 || members.size < expectedPods(this.snapshot)) return WAITING;
    const pods = [...members.values()].filter(({ availableAt }) => availableAt > this.now).map(({ name }) => name);
    return pods.length > 0 ? { reason: 'WaitingForMinReady', pods } : undefined;
  }

  private conclude(wait: Activity | undefined): Activity {
    const { status } = this.rollout;
    const { objections, surplus } = this.snapshot;
    if (objections.length > 0) return { reason: 'LeftAlone' };
    // A later drain or crash does not undo a rollout.
    if (isComplete(status) && isDeepStrictEqual(status.statefulSets, targetsOf(this.snapshot))) return COMPLETE;
    return wait ?? (surplus.length > 0 ? { reason: 'ScalingDown', pods: surplus } : COMPLETE);
  }

  /** Replacing a pod that is out of service disrupts nothing, so it waits for no other zone. */
  private startRepair(progress: BatchProgress | undefined): Activity | undefined {
    const { batch } = this.memory;
    const due = new Set(batch?.isRepair ? progress?.due : []);
    let broken = this.beyondRecovery().filter((member) => !due.has(member));
    if (batch && progress) {
      // While Ready pods are being replaced, others may be unready only because they miss them.
      const mustWait = batch.isRepair
        ? this.isWithin(batch.startedAt, REPAIR_PATIENCE_MS)
        : progress.awaited.length > 0;
      if (mustWait) broken = broken.filter((member) => holdsBack(member, progress.awaited, this.snapshot));
    }
    const zones = zonesOf(broken);
    // A repair that keeps being refused must not keep the later zones from theirs.
    const zone = (batch && due.size > 0 && zones.find((later) => isAfter(later, batch.zone))) || zones[0];
    if (zone === undefined) return undefined;
    this.endBatch();
    this.memory.batch = batchOf(broken, zone, largestBatch(this.rollout.spec, this.snapshot, zone), this.now);
    return { reason: 'Evicting', batch: this.memory.batch };
  }

  /** The broken pods that this revision found, and those that have stayed unready since the updated pods came back. */
  private beyondRecovery(): Member[] {
    const revisedAt = Date.parse(this.memory.revisedAt ?? '');
    const returned = [...this.snapshot.members.values()].filter(({ isUpdated, ready }) => isUpdated && ready);
    const lastReturn = returned.reduce((last, { readyChangedAt }) => Math.max(last, readyChangedAt), 0);
    const hasHadTime = ({ readyChangedAt }: Member): boolean =>
      readyChangedAt <= revisedAt || this.now >= Math.max(readyChangedAt, lastReturn) + RECOVERY_MS;
    // A pod that is cut off from the API may be serving. Evicted, it would stop only when its node came back.
    return this.outdated.filter((member) => isBroken(member) && !member.isOnLostNode && hasHadTime(member));
  }

  private continueBatch(batch: Batch, { due, awaited }: BatchProgress): Activity | undefined {
    if (due.length === 0) return undefined;
    if (!batch.isRepair) {
      const own = new Set(batch.pods.map(({ name }) => name));
      if (this.snapshot.losses.some(({ pod, zone }) => zone !== batch.zone || !own.has(pod))) return undefined;
      if (awaited.length > 0 && isStalled(this.rollout.status)) return undefined;
    }
    this.evict = due;
    return { reason: 'Evicting', batch };
  }

  private startBatch(): Activity {
    const { memory, snapshot, outdated } = this;
    const { spec } = this.rollout;
    const { rampStep = 0, lastBatch, calledOff, revisedAt } = memory;
    const [zone = ''] = zonesOf(outdated);
    const isPartOfAChange = snapshot.sets.some(
      (set) => set.wanted > 0 && !outdated.some((member) => member.set === set),
    );
    if (rampStep === 0 && isPartOfAChange && this.isWithin(revisedAt, GATHER_MS)) return { reason: 'TemplateChanging' };
    if (lastBatch && lastBatch.zone !== zone && this.isWithin(lastBatch.recoveredAt, spec.settleSeconds * 1000)) {
      const until = Date.parse(lastBatch.recoveredAt ?? '') + spec.settleSeconds * 1000;
      return { reason: 'Settling', after: lastBatch.zone, until };
    }
    if (calledOff && calledOff.zone !== zone) {
      return { reason: 'Settling', after: calledOff.zone, until: Date.parse(calledOff.at) + CALLED_OFF_MS };
    }
    memory.batch = batchOf(outdated, zone, rampedBatch(spec, snapshot, zone, rampStep), this.now);
    memory.rampStep = rampStep + 1;
    this.hasAdvanced = true;
    return { reason: 'Evicting', batch: memory.batch };
  }

  private isWithin(since: string | undefined, milliseconds: number): boolean {
    return since !== undefined && milliseconds > 0 && this.now < Date.parse(since) + milliseconds;
  }

  private timestamp(): string {
    return new Date(this.now).toISOString();
  }
}

const WAITING: Activity = { reason: 'WaitingForPods' };
const COMPLETE: Activity = { reason: 'Complete' };

/** `now` is on the wall clock, because the times in the status must outlive this process. */
export function planOf(rollout: Rollout, snapshot: RolloutSnapshot, now: number): Plan {
  const planner = new Planner(rollout, snapshot, now);
  const activity = planner.decide();
  const { memory, hasAdvanced, evict, spared } = planner;
  if (activity.reason === 'Complete') memory.rampStep = 0;
  return { activity, memory, hasAdvanced, evict, spared };
}
