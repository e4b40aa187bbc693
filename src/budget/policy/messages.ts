// The wording of refusals: what happened, and what comes next.
import { duration, listSome, naturally, plural } from '../../runtime/text.js';
import type { UnknownFleet } from '../../topology/fleet.js';
import { UNLABELLED } from '../../topology/zone.js';
import type { CheckWait, Expectation } from '../check.js';
import { isCopySource } from '../copies.js';
import type { Loss, LossCause } from '../count/census.js';
import type { Budget } from '../schema.js';
import { describeClosure } from '../windows.js';
import type { Caution } from './floor.js';
import type { Obstacle } from './verdict.js';

const CAUSES: Record<LossCause, string> = {
  NotReady: 'not ready',
  Unscheduled: 'unscheduled',
  Terminating: 'terminating',
  NodeLost: 'on a lost node',
  Approved: 'being evicted',
  Missing: 'missing',
  CatchingUp: 'catching up',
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
  const subject = `${isCopySource(wait.check) ? 'copies' : 'check'} ${name}`;
  switch (wait.kind) {
    case 'value':
      return `${subject}: ${wait.subject} reports ${wait.value}, wanted ${describeBounds(expect)}`;
    case 'error':
      return `${subject}: ${wait.subject} ${wait.problem}`;
    case 'unsampled':
      return `${subject}: it has no recent sample`;
    case 'recovering':
      return `${subject}: it has not been sampled since a pod last left or came back`;
    case 'holding':
      return `${subject}: it passes, but has not yet for ${holdSeconds}s`;
  }
}

function describeSubject({ name, spec }: Budget, partition?: string): string {
  return `budget ${name}${partition === undefined ? '' : ` (${spec.partitionKey}=${partition})`}`;
}

export function describeCaution({ reason, census, left, expected }: Caution): string {
  const what = reason === 'LastPodEvicted' ? 'its last Ready pod' : `its majority, leaving ${left} of ${expected} pods`;
  return `${describeSubject(census.budget, census.partition)}: this eviction takes ${what}. Set minAvailable to prevent that`;
}

/** The unavailable pods that it waits for. */
export function awaitedBy(obstacle: Obstacle): Loss[] {
  if ('waitingFor' in obstacle) return obstacle.waitingFor;
  if (obstacle.reason === 'ZoneLimitReached') return obstacle.census.losses([obstacle.fullZone]);
  if (obstacle.reason === 'BelowFloor') return obstacle.census.losses();
  return obstacle.reason === 'OtherZoneDisrupted' ? obstacle.census.losses(otherZones(obstacle)) : [];
}

function otherZones({ census, zone }: Obstacle & { reason: 'OtherZoneDisrupted' }): string[] {
  return [...census.disruptedZones()].filter((other) => other !== zone).sort(naturally);
}

function explain(obstacle: Obstacle, now?: number): string {
  const { zone, budget, policy } = obstacle;
  const losses = awaitedBy(obstacle);
  const awaited = losses.length > 0 ? ` (${describeLosses(losses, now)})` : '';
  const so = (cause: string): string => `${cause}, so zone ${zone} must wait`;
  switch (obstacle.reason) {
    case 'OtherZoneDisrupted': {
      const zones = otherZones(obstacle).map(
        (other) => `zone ${other} is disrupted (${describeLosses(obstacle.census.losses([other]), now)})`,
      );
      return `${listSome(zones, 3)}, so ${zone} must wait`;
    }
    case 'ZoneLimitReached': {
      const { fullZone, census } = obstacle;
      const limit = census.limitOf(fullZone);
      if (limit === 0) return `maxUnavailable is 0, so no pod may leave zone ${zone}${awaited} until it is raised`;
      if (fullZone === UNLABELLED) {
        return `${budget?.spec.zoneLabel ? 'pods' : 'nodes'} that lack the label ${budget?.spec.zoneLabel ?? budget?.spec.topologyKey} may be in any zone, so zone ${fullZone} allows 1 pod unavailable${awaited}, and this pod must wait`;
      }
      return `zone ${fullZone} has ${plural(losses.length, 'pod')} unavailable and allows ${limit}${awaited}, so this pod must wait`;
    }
    case 'ZoneSettling': {
      const left = now && (obstacle.recoveredAt ?? now) + (budget?.spec.settleSeconds ?? 0) * 1000 - now;
      if (left !== undefined && left <= 0)
        return `zone ${obstacle.settling} has recovered, but Zonewarden has not recorded that yet, so ${zone} must wait`;
      const more = left === undefined ? '' : ` for ${duration(left)} more`;
      return `zone ${obstacle.settling} has recovered and is settling${more}, so ${zone} must wait`;
    }
    case 'BelowFloor': {
      const { floor, available } = obstacle;
      const stated = budget?.spec.minAvailable === floor ? '' : ` (${budget?.spec.minAvailable ?? 'the default'})`;
      return `minAvailable is ${floor}${stated}, with ${plural(available, 'pod')} available${awaited}, so this pod in zone ${zone} must wait`;
    }
    case 'CheckFailing': {
      const held = obstacle.settling === undefined ? '' : `zone ${obstacle.settling} has not caught up and `;
      return `${describeCheckWait(obstacle.wait)}, so ${held}zone ${zone} must wait`;
    }
    case 'TooFewCopies': {
      const { copies, set, pod, left, size } = obstacle;
      const causes = losses.map((loss) => `${loss.pod} is ${CAUSES[loss.cause]}`);
      const why =
        listSome([...causes, ...(set.unassigned > 0 ? [`${set.unassigned} unassigned`] : [])]) ||
        'it has just lost one';
      return `${`${copies.source.name} ${set.example}`.trim()} would keep ${left} of ${size} copies (${why}), so ${pod} must wait`;
    }
    case 'CopiesUnknown': {
      const { source: check, wait = { check, kind: 'unsampled' } } = obstacle.copies;
      return `${describeCheckWait(wait)}, so one pod goes at a time${awaited}, and this pod must wait`;
    }
    case 'OrderedReady':
      return `its StatefulSet is OrderedReady, and would not make this pod again until earlier ones are Ready${awaited}, so it must wait`;
    case 'OtherZonesTurn':
      return `zone ${obstacle.turnOf} has waited long and goes next, so ${zone} must wait`;
    case 'BuiltInBudget':
      return obstacle.names.length > 1
        ? `PodDisruptionBudgets ${listSome(obstacle.names)} all select this pod in zone ${zone}, and Kubernetes evicts no pod that has more than one`
        : `PodDisruptionBudget ${listSome(obstacle.names)} allows no more disruptions, so this pod in zone ${zone} must wait`;
    case 'ReplacingFirst':
      if (obstacle.stuck) return `the ordinary rule applies, since ${obstacle.stuck}`;
      return 'an eviction starts its replacement, and passes once that is available';
    case 'OverLimit':
      return `${obstacle.cause}, so nothing is counted and zone ${zone} must wait`;
    case 'OutsideWindow':
      return so(describeClosure(obstacle));
    case 'OwnerUnknown':
      return so(describeUnknown(obstacle.fleet));
    case 'Frozen':
      return so('evictions are frozen');
    case 'ZoneNotListed':
      return so(`only zone ${listSome(policy?.spec.onlyZones ?? [])} may be drained`);
    case 'NotSameZone':
      return so(`zone ${obstacle.other} ${obstacle.by ? `is disrupted for budget ${obstacle.by}` : 'has just opened'}`);
    case 'StaleView':
      return so(`Zonewarden's view of the cluster is stale (${obstacle.cause})`);
    case 'LedgerFull':
      return so(`the namespace's ledger is at its limit of 1 MiB (${obstacle.cause})`);
    case 'Timeout':
      return so(`Zonewarden could not decide in time (${obstacle.cause})`);
    case 'InternalError':
      return so(`Zonewarden could not decide (${obstacle.cause})`);
  }
}

/** Without `now` it gives no durations, and so stays the same while its cause does. */
export function describeObstacle(obstacle: Obstacle, now?: number): string {
  const { policy, budget, partition } = obstacle;
  const subject = policy ? `policy ${policy.name}: ` : budget ? `${describeSubject(budget, partition)}: ` : '';
  return subject + explain(obstacle, now);
}

/** Of an obstacle that no wait will end. */
export function describeLasting(obstacle: Obstacle): { cause: string; remedy: string } {
  const budget = `budget ${obstacle.budget?.name}`;
  if (obstacle.reason === 'BelowFloor') {
    const cause = `${budget} keeps ${obstacle.floor} of ${obstacle.census.totals().expected} pods available, so none can go`;
    return { cause, remedy: `Add pods, or lower minAvailable in ${budget}.` };
  }
  if (obstacle.reason !== 'BuiltInBudget')
    return { cause: `maxUnavailable is 0 in ${budget}`, remedy: `Raise maxUnavailable in ${budget}.` };
  const names = listSome(obstacle.names);
  if (obstacle.failure)
    return {
      cause: `PodDisruptionBudget ${names} cannot count its pods, and so allows none (${obstacle.failure})`,
      remedy: 'Narrow its selector, or give it a whole number for minAvailable.',
    };
  return obstacle.wants
    ? {
        cause: `PodDisruptionBudget ${names} wants ${obstacle.wants} pods, and so can never allow an eviction`,
        remedy: `Add pods, or let PodDisruptionBudget ${names} allow one to be unavailable.`,
      }
    : {
        cause: `the API server evicts no pod that has several PodDisruptionBudgets: ${names}`,
        remedy: 'Narrow or delete all but one of those PodDisruptionBudgets.',
      };
}
