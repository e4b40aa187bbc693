import { isDeepStrictEqual } from 'node:util';
import { toConditions, type ConditionInput } from '../kube/conditions.js';
import { plural } from '../runtime/text.js';
import { UNLABELLED } from '../topology/zone.js';
import { zonesOf } from './batch.js';
import {
  describeActivity,
  describeObjections,
  describeRefusal,
  describeStall,
  type RefusedEviction,
} from './messages.js';
import { targetsOf, type Activity, type Plan } from './plan.js';
import { DEADLINE_EXCEEDED, isStalled, type Rollout, type RolloutStatus } from './schema.js';
import { expectedPods, isOutdated, updatedPods, type RolloutSnapshot } from './snapshot.js';

/** The phases other than Rolling. */
const PHASES: Partial<Record<Activity['reason'], string>> = {
  NoStatefulSets: 'Blocked',
  LeftAlone: 'Blocked',
  Complete: 'Complete',
  Paused: 'Paused',
  Settling: 'Settling',
};

function deadlineOf(
  { spec, status }: Rollout,
  snapshot: RolloutSnapshot,
  { activity, hasAdvanced }: Plan,
  now: number,
): Pick<RolloutStatus, 'lastProgress'> & { isLate: boolean } {
  const { lastProgress } = status;
  if (PHASES[activity.reason] || activity.reason === 'TemplateChanging') return { isLate: false };
  if (hasAdvanced || !lastProgress || updatedPods(snapshot) > lastProgress.updatedPods) {
    return { lastProgress: { at: new Date(now).toISOString(), updatedPods: updatedPods(snapshot) }, isLate: false };
  }
  // minReadySeconds may be longer than the deadline. Still, a pod that is only ever Ready briefly ends no stall.
  if (activity.reason === 'WaitingForMinReady') return { lastProgress, isLate: isStalled(status) };
  return { lastProgress, isLate: now - Date.parse(lastProgress.at) >= spec.progressDeadlineSeconds * 1000 };
}

function acceptanceOf(snapshot: RolloutSnapshot, { spec }: Rollout): Omit<ConditionInput, 'type'> {
  const [objection] = snapshot.objections;
  if (objection) return { holds: false, reason: objection.reason, message: describeObjections(snapshot) };
  if (snapshot.sets.length > 0) {
    const isBlind = [...snapshot.members.values()].some(({ zone }) => zone === UNLABELLED);
    const how = isBlind ? `, a pod at a time on nodes that lack the label ${spec.topologyKey}` : '';
    return { holds: true, reason: 'Accepted', message: `rolls ${plural(snapshot.sets.length, 'StatefulSet')}${how}` };
  }
  const reason = 'NoStatefulSets';
  return { holds: false, reason, message: describeActivity({ reason }, spec, snapshot) };
}

export function statusOf(
  rollout: Rollout,
  snapshot: RolloutSnapshot,
  plan: Plan,
  refusal: RefusedEviction | undefined,
  now: number,
): RolloutStatus {
  const { spec, status: previous, generation } = rollout;
  const { activity, memory } = plan;
  const { lastProgress, isLate } = deadlineOf(rollout, snapshot, plan, now);
  let phase = PHASES[activity.reason] ?? 'Rolling';
  let why = { reason: activity.reason as string, message: describeActivity(activity, spec, snapshot) };
  if (activity.reason === 'Evicting' && refusal && plan.evict.some(({ name }) => name === refusal.pod)) {
    why = { reason: 'EvictionRefused', message: describeRefusal(refusal, activity.batch) };
  }
  if (isLate) {
    phase = 'Stalled';
    why = { reason: DEADLINE_EXCEEDED, message: describeStall(why.message, spec, snapshot) };
  }
  const conditions = [
    { type: 'Complete', holds: phase === 'Complete', ...why },
    { type: 'Progressing', holds: !['Blocked', 'Paused', 'Stalled'].includes(phase), ...why },
    { type: 'Accepted', ...acceptanceOf(snapshot, rollout) },
  ];
  const status: RolloutStatus = {
    observedGeneration: generation,
    phase,
    zone: memory.batch?.zone ?? zonesOf([...snapshot.members.values()].filter(isOutdated))[0],
    progress: `${updatedPods(snapshot)}/${expectedPods(snapshot)}`,
    expectedPods: expectedPods(snapshot),
    updatedPods: updatedPods(snapshot),
    statefulSets: targetsOf(snapshot),
    ...memory,
    lastProgress,
    podsVersion: snapshot.podsVersion,
    conditions: toConditions(conditions, previous.conditions, generation, new Date(now)),
  };
  // As the API server will store it, so that the two can be compared.
  return JSON.parse(JSON.stringify(status)) as RolloutStatus;
}

/** The status with Complete withdrawn. Any replica may write this, since it steers nothing. */
export function reopened({ status, generation }: Rollout, now: number): RolloutStatus {
  const why = { reason: 'TemplateChanging', message: 'a StatefulSet is being changed' };
  const withdrawn = [
    { type: 'Complete', holds: false, ...why },
    { type: 'Progressing', holds: true, ...why },
  ];
  const others = status.conditions?.filter(({ type }) => type === 'Accepted') ?? [];
  const conditions = [...toConditions(withdrawn, status.conditions, generation, new Date(now)), ...others];
  return { ...status, phase: 'Rolling', conditions };
}

/** Whether the new status is worth a write: at once, or in a moment if only its counts and wording differ. */
export function changeOf(stored: RolloutStatus, next: RolloutStatus): 'none' | 'report' | 'urgent' {
  if (isDeepStrictEqual({ ...stored, podsVersion: '' }, { ...next, podsVersion: '' })) return 'none';
  const essence = (status: RolloutStatus): unknown[] => [
    [status.observedGeneration, status.phase, status.statefulSets, status.announced],
    [status.batch, status.lastBatch, status.calledOff, status.rampStep],
  ];
  return isDeepStrictEqual(essence(stored), essence(next)) ? 'report' : 'urgent';
}
