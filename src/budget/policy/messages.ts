// The wording of refusals: what happened, and what comes next.
import { duration, listSome, naturally, plural } from '../../runtime/text.js';
import type { UnknownFleet } from '../../topology/fleet.js';
import { UNLABELLED } from '../../topology/zone.js';
import type { CheckWait, Expectation } from '../check.js';
import type { Loss, LossCause } from '../count/census.js';
import type { Budget } from '../schema.js';
import { describeClosure } from '../windows.js';
import type { Caution } from './floor.js';
import type { Refusal } from './verdict.js';

const CAUSES: Record<LossCause, string> = {
  NotReady: 'not ready',
  Unscheduled: 'unscheduled',
  Terminating: 'terminating',
  NodeLost: 'on a lost node',
  Approved: 'being evicted',
  Missing: 'missing',
  Replacing: 'awaiting a Ready replacement',
};

export function describeLoss({ pod, cause, since }: Loss, now?: number): string {
  return `${pod} ${CAUSES[cause]}${since && now ? ` for ${duration(now - since)}` : ''}`;
}

function describeLosses(losses: readonly Loss[], now?: number): string {
  const sorted = losses.toSorted((left, right) => naturally(left.pod, right.pod));
  return listSome(sorted.map((loss) => describeLoss(loss, now)));
}

export function describeUnknown({ owner, cause }: UnknownFleet): string {
  const why = {
    absent: 'it was not found',
    pending: 'it is being looked up',
    unserved: 'the API no longer serves its kind; set expectedPods',
  };
  const because = typeof cause === 'string' ? why[cause] : cause.failure;
  return `cannot tell how many pods ${owner.kind} ${owner.name} wants (${because})`;
}

function describeBounds({ in: choices, min, max }: Expectation): string {
  if (choices) return listSome(choices.map(String)).replaceAll(', ', ' or ');
  return [min !== undefined && `at least ${min}`, max !== undefined && `at most ${max}`].filter(Boolean).join(' and ');
}

export function describeCheckWait(wait: CheckWait): string {
  if (wait.kind === 'reported') return wait.message;
  const { name, expect = {}, holdSeconds } = wait.check;
  switch (wait.kind) {
    case 'value':
      return `check ${name}: ${wait.subject} reports ${wait.value}, wanted ${describeBounds(expect)}`;
    case 'error':
      return `check ${name}: ${wait.subject} ${wait.problem}`;
    case 'unsampled':
      return `check ${name}: it has no recent sample`;
    case 'recovering':
      return `check ${name}: it has not been sampled since the last loss was made good`;
    case 'holding':
      return `check ${name}: it passes, but has not yet for ${holdSeconds}s`;
  }
}

function describeSubject({ name, spec }: Budget, partition: string | undefined): string {
  return `budget ${name}${partition === undefined ? '' : ` (${spec.partitionKey}=${partition})`}`;
}

export function describeCaution({ reason, census, left, expected }: Caution): string {
  const what = reason === 'LastPodEvicted' ? 'its last Ready pod' : `its majority, leaving ${left} of ${expected} pods`;
  return `${describeSubject(census.budget, census.partition)}: this eviction takes ${what}. Set minAvailable to prevent that`;
}

function explain(refusal: Refusal, now?: number): string {
  const { zone } = refusal;
  switch (refusal.reason) {
    case 'OtherZoneDisrupted': {
      const zones = refusal.disrupted.map(
        (other) => `zone ${other.zone} is disrupted (${describeLosses(other.waitingFor, now)})`,
      );
      return `${listSome(zones, 3)}, so ${zone} must wait`;
    }
    case 'ZoneLimitReached': {
      const { fullZone, limit, waitingFor } = refusal;
      const awaited = waitingFor.length > 0 ? ` (${describeLosses(waitingFor, now)})` : '';
      if (limit === 0) return `maxUnavailable is 0, so no pod may leave zone ${zone}${awaited} until it is raised`;
      if (fullZone === UNLABELLED) {
        return `nodes that lack the label ${refusal.budget.spec.topologyKey} may be in any zone, so zone ${fullZone} allows 1 pod unavailable${awaited}, and this pod must wait`;
      }
      const count = `${plural(waitingFor.length, 'pod')} unavailable and allows ${limit}`;
      return `zone ${fullZone} has ${count}${awaited}, so this pod must wait`;
    }
    case 'ZoneSettling': {
      const left = now && (refusal.recoveredAt ?? now) + (refusal.budget.spec.settleSeconds ?? 0) * 1000 - now;
      const more = left === undefined ? '' : ` for ${duration(left)} more`;
      return `zone ${refusal.settling} has recovered and is settling${more}, so ${zone} must wait`;
    }
    case 'BelowFloor': {
      const { floor, available, waitingFor, budget } = refusal;
      const awaited = waitingFor.length > 0 ? ` (${describeLosses(waitingFor, now)})` : '';
      const stated = budget.spec.minAvailable === floor ? '' : ` (${budget.spec.minAvailable})`;
      return `minAvailable is ${floor}${stated}, with ${plural(available, 'pod')} available${awaited}, so this pod in zone ${zone} must wait`;
    }
    case 'CheckFailing': {
      const held = refusal.settling === undefined ? '' : `zone ${refusal.settling} has not caught up and `;
      return `${describeCheckWait(refusal.wait)}, so ${held}zone ${zone} must wait`;
    }
    case 'OutsideWindow':
      return `${describeClosure(refusal)}, so zone ${zone} must wait`;
    case 'OtherZonesTurn':
      return `zone ${refusal.turnOf} has waited long and goes next, so ${zone} must wait`;
    case 'OwnerUnknown':
      return `${describeUnknown(refusal.fleet)}, so zone ${zone} must wait`;
    case 'BuiltInBudget':
      return refusal.names.length > 1
        ? `PodDisruptionBudgets ${listSome(refusal.names)} all select this pod in zone ${zone}, and Kubernetes evicts no pod that has more than one`
        : `PodDisruptionBudget ${listSome(refusal.names)} allows no more disruptions, so this pod in zone ${zone} must wait`;
    case 'StaleView':
      return `Zonewarden's view of the cluster is stale (${refusal.cause}), so zone ${zone} must wait`;
    case 'LedgerFull':
      return `the namespace's ledger is at its limit of 1 MiB (${refusal.cause}), so zone ${zone} must wait`;
    case 'OverLimit':
      return `${refusal.cause}, so nothing is counted and zone ${zone} must wait`;
    case 'Timeout':
      return `Zonewarden could not decide in time (${refusal.cause}), so zone ${zone} must wait`;
    case 'InternalError':
      return `Zonewarden could not decide (${refusal.cause}), so zone ${zone} must wait`;
  }
}

/** Without `now` it gives no durations, and so stays the same while its cause does. */
export function describeRefusal(refusal: Refusal, now?: number): string {
  return `${describeSubject(refusal.budget, refusal.partition)}: ${explain(refusal, now)}`;
}
