import type { Condition } from '../kube/conditions.js';
import type { Notice } from '../kube/events.js';
import { ZONE_ROLLOUTS } from '../kube/resources.js';
import { describeBatch } from './messages.js';
import { isComplete, isStalled, type Rollout, type RolloutStatus } from './schema.js';

function conditionOf({ conditions }: RolloutStatus, type: string): Condition | undefined {
  return conditions?.find((condition) => condition.type === type);
}

/** The Events for a step from the rollout's stored status to the next. */
export function noticesOf({ namespace, name, uid, spec, status: before }: Rollout, after: RolloutStatus): Notice[] {
  const { apiVersion, kind } = ZONE_ROLLOUTS;
  const about = { apiVersion, kind, namespace, name, uid };
  const notices: Notice[] = [];
  const add = (type: Notice['type'], reason: string, message = ''): void =>
    void notices.push({ about, type, reason, message, topic: `${after.revisedAt} ${after.zone}` });

  const { batch } = after;
  if (batch && batch.startedAt !== before.batch?.startedAt) {
    if (batch.isRepair) add('Normal', 'ReplacingBrokenPods', describeBatch(batch, spec));
    else if (after.rampStep === 1 || batch.zone !== after.lastBatch?.zone) {
      add('Normal', 'ZoneStarted', describeBatch(batch, spec));
    }
  }
  const progressing = conditionOf(after, 'Progressing');
  if (progressing && isStalled(after) && !isStalled(before)) add('Warning', progressing.reason, progressing.message);
  const accepted = conditionOf(after, 'Accepted');
  if (accepted?.status === 'False' && accepted.message !== conditionOf(before, 'Accepted')?.message) {
    add('Warning', accepted.reason, accepted.message);
  }
  // Scaling also passes through Complete, and is no news.
  const hasRolled = Boolean(before.rampStep || before.batch);
  if (isComplete(after) && !isComplete(before) && hasRolled) add('Normal', 'RolloutComplete', progressing?.message);
  return notices;
}
