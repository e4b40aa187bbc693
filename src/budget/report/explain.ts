import { listSome, printable } from '../../runtime/text.js';
import type { BuiltInBudget } from '../../topology/built-in-budget.js';
import { ALLOW_EVICTION_UNTIL, isLeaving, type Pod } from '../../topology/pod.js';
import type { Reservation } from '../ledger.js';
import { ApprovalRound } from '../policy/approval-round.js';
import { blockingBuiltInBudgets, builtInBudgetsOf, soleProtectionOf } from '../policy/built-in-budget.js';
import { describeCaution, describeRefusal } from '../policy/messages.js';
import { isBeingReplaced, isReplaced, replacesFirst } from '../policy/replace-first.js';
import { neverEvictable } from './never.js';
import { overrideOf, unreadableOverrides } from '../policy/override.js';
import { pass, type Refusal, type Verdict } from '../policy/verdict.js';
import { describePolicyRefusal, isEnforced, PolicyJudge, type PolicyRefusal } from '../state/policies.js';
import type { BudgetState } from '../state/state.js';

export interface Gatekeepers {
  /** Whether the API server asks Zonewarden about evictions in the namespace. */
  isEnforced: boolean;
  failsClosed?: boolean;
  /** No replica answers. */
  isDown?: boolean;
  otherWebhooks: string[];
}

export interface Obstacle {
  reason: Refusal['reason'] | PolicyRefusal['reason'] | 'ReplacingFirst' | 'NotRunning';
  policy?: string;
  /** Absent where only a built-in budget is in the way. */
  budget?: string;
  zone?: string;
  waitingFor: string[];
  message: string;
  advice: string;
  /** No wait will end it. */
  never?: boolean;
}

export interface PodExplanation {
  namespace: string;
  name: string;
  node: string | undefined;
  evictable: boolean;
  /** The ZoneDisruptionBudgets that select it. */
  budgets: string[];
  builtInBudgets: string[];
  otherWebhooks: string[];
  obstacles: Obstacle[];
  notes: string[];
}

const FAILS_CLOSED: Obstacle = {
  reason: 'NotRunning',
  waitingFor: [],
  message: 'Zonewarden is not running and this namespace fails closed, so every eviction gets a 500',
  advice: 'Bring Zonewarden back. To stop asking it:\nkubectl delete validatingwebhookconfiguration zonewarden',
};

function awaitedBy(refusal: Refusal): string[] {
  if ('waitingFor' in refusal) return refusal.waitingFor.map(({ pod }) => pod);
  return refusal.reason === 'OtherZoneDisrupted'
    ? refusal.disrupted.flatMap(({ waitingFor }) => waitingFor.map(({ pod }) => pod))
    : [];
}

function builtInAdvice(names: readonly string[], mayRelax: boolean): string {
  if (names.length > 1) return 'Narrow or delete all but one of those PodDisruptionBudgets.';
  return `Wait until PodDisruptionBudget ${listSome(names)} has room${mayRelax ? ', or relax it' : ''}.`;
}

function adviceOn(refusal: Refusal, pod: Pod, now: number, mayRelax: boolean): string {
  if (refusal.reason === 'BuiltInBudget') return builtInAdvice(refusal.names, mayRelax);
  if (refusal.reason === 'OverLimit') return 'Delete or narrow budgets until the namespace is within its limits.';
  if (refusal.reason === 'OwnerUnknown')
    return printable(`Check ${refusal.fleet.owner.kind} ${refusal.fleet.owner.name}.`);
  if (refusal.reason === 'ZoneLimitReached' && refusal.limit === 0)
    return `Raise maxUnavailable in budget ${refusal.budget.name}.`;
  const awaited = awaitedBy(refusal);
  if (refusal.reason === 'BelowFloor' && awaited.length === 0)
    return `Add pods, or lower minAvailable in budget ${refusal.budget.name}.`;
  const wait =
    awaited.length > 0
      ? `Wait for ${listSome(awaited, 3)} to be Ready or replaced.`
      : refusal.reason === 'CheckFailing'
        ? 'Wait for the application to catch up, or correct the check.'
        : refusal.reason === 'OutsideWindow'
          ? 'Wait for the window.'
          : 'Wait: this passes by itself.';
  return `${wait} ${regardless(pod, now)}`;
}

function regardless(pod: Pod, now: number): string {
  const until = new Date(now + 15 * 60_000).toISOString().replace(/:\d\d\.\d+Z$/, ':00Z');
  return `To move this pod regardless:\nkubectl annotate -n ${pod.namespace} pod ${pod.name} --overwrite ${ALLOW_EVICTION_UNTIL}=${until}`;
}

function notesOn(verdict: Verdict, now: number): string[] {
  if (!verdict.allowed) return [];
  if (verdict.override) return [`It passes regardless of its budgets, by ${verdict.override.cause}.`];
  return [
    ...verdict.warnings.map(
      (warning) => `With enforcement: Enforce it would be refused by ${describeRefusal(warning, now)}`,
    ),
    ...(verdict.cautions ?? []).map((caution) => `Warning from ${describeCaution(caution)}.`),
  ];
}

/** Judges pods of one namespace with the server's own functions, as if they were evicted together, in this order. */
export function explainPods(
  state: BudgetState,
  namespace: string,
  pods: readonly Pod[],
  gatekeepers: Gatekeepers,
  now: number,
): PodExplanation[] {
  const snapshot = state.snapshot(namespace);
  const round = new ApprovalRound(state, snapshot, [], () => state.newId());
  const ahead: Pick<Reservation, 'name' | 'labels'>[] = [];

  const policies = new PolicyJudge(state);
  const isAsked = gatekeepers.isEnforced && !gatekeepers.isDown;
  const withBackstops = !isAsked || !state.releases();

  return pods.map((pod) => {
    const { name, node } = pod;
    const censuses = snapshot.censuses.filter((census) => census.selects(pod));
    const budgets = censuses.map(({ budget }) => budget.name);
    const isCovered = (builtIn: BuiltInBudget): boolean =>
      censuses.some((census) => !soleProtectionOf(builtIn, census));
    const mayRelax = builtInBudgetsOf(state.topology, pod, withBackstops).every(
      (builtIn) => !builtIn.backstop && isCovered(builtIn),
    );
    const candidate = {
      eviction: { namespace, name, isDryRun: false },
      pod,
      serverTime: now,
      override: overrideOf(state, pod, now),
    };
    const isJudged = !isLeaving(pod) && isAsked;
    const byPolicies = isJudged && !candidate.override ? policies.refusalsOf(pod) : [];
    const verdict = isJudged ? round.decide(candidate) : pass('NotEnforced');
    const obstacles = (verdict.allowed ? [] : verdict.refusals).map((refusal): Obstacle => ({
      reason: refusal.reason,
      budget: refusal.budget.name,
      zone: refusal.zone,
      waitingFor: awaitedBy(refusal),
      message: describeRefusal(refusal, now),
      advice: adviceOn(refusal, pod, now, mayRelax),
    }));
    for (const refusal of byPolicies.filter(isEnforced)) {
      const { reason, policy, zone } = refusal;
      const advice = `Wait, or ask an administrator about ZonePolicy ${policy.name}. ${regardless(pod, now)}`;
      obstacles.push({
        reason,
        policy: policy.name,
        zone,
        waitingFor: [],
        message: describePolicyRefusal(refusal),
        advice,
      });
    }
    const blocking = isLeaving(pod) ? [] : blockingBuiltInBudgets(state.topology, pod, ahead, withBackstops);
    if (blocking.length > 0 && !obstacles.some(({ reason }) => reason === 'BuiltInBudget')) {
      const message = `PodDisruptionBudget ${listSome(blocking)} allows no eviction of this pod now`;
      obstacles.push({ reason: 'BuiltInBudget', waitingFor: [], message, advice: builtInAdvice(blocking, mayRelax) });
    }
    const replacing =
      isJudged && pod.ready && !candidate.override
        ? censuses.filter(({ budget }) => replacesFirst(state.topology, budget, pod))
        : [];
    if (replacing[0]) {
      const isWaived = ({ reason, budget, policy }: Obstacle): boolean =>
        reason === 'BuiltInBudget' ||
        (!policy &&
          !['OutsideWindow', 'CheckFailing'].includes(reason) &&
          replacing.some((census) => census.budget.name === budget));
      obstacles.splice(0, Infinity, ...obstacles.filter((each) => !isWaived(each)));
      const message = isBeingReplaced(pod)
        ? 'its replacement is not available yet'
        : 'an eviction starts its replacement, and passes once that is available';
      if (!isReplaced(state.topology, pod, now))
        obstacles.push({
          reason: 'ReplacingFirst',
          budget: replacing[0].budget.name,
          waitingFor: [],
          message,
          advice: 'Drain as usual: it retries until then.',
        });
    }
    for (const { reason, budget, cause, remedy } of neverEvictable(state, pod, now)) {
      if (budget && !isAsked) continue;
      const same = obstacles.find((each) => each.reason === reason && (!budget || each.budget === budget));
      const lasting = { never: true, advice: remedy, ...(!budget && { message: cause }) };
      if (same) Object.assign(same, lasting);
      else obstacles.push({ reason, budget, waitingFor: [], message: cause, ...lasting });
    }
    if (gatekeepers.isDown && gatekeepers.failsClosed) obstacles.unshift(FAILS_CLOSED);
    if (obstacles.length === 0) ahead.push(pod);

    const notes = [...notesOn(verdict, now), ...unreadableOverrides(state, pod)];
    for (const refusal of byPolicies.filter((each) => !isEnforced(each)))
      notes.push(`With enforcement: Enforce it would be refused by ${describePolicyRefusal(refusal)}`);
    if (isLeaving(pod)) notes.push('It is already terminating or finished.');
    const lapse = gatekeepers.isDown
      ? 'Zonewarden is not running'
      : 'evictions in this namespace are not sent to Zonewarden';
    if (!isAsked && !gatekeepers.failsClosed && budgets.length > 0)
      notes.push(`Its budgets are not enforced: ${lapse}.`);
    const builtInBudgets = builtInBudgetsOf(state.topology, pod, withBackstops).map((budget) => budget.name);
    const guards = censuses.flatMap(({ budget }) => budget.spec.guardDeletes ?? []).map((subject) => subject.name);
    if (guards.length > 0) notes.push(`A plain delete by ${listSome([...new Set(guards)], 3)} is judged too.`);
    if (!withBackstops) {
      for (const backstop of builtInBudgetsOf(state.topology, pod, true).filter((builtIn) => builtIn.backstop))
        notes.push(`Without Zonewarden, its backstop ${backstop.name} would let one pod go at a time.`);
    }
    const { otherWebhooks } = gatekeepers;
    return {
      namespace,
      name,
      node,
      evictable: obstacles.length === 0,
      budgets,
      builtInBudgets,
      otherWebhooks,
      obstacles,
      notes,
    };
  });
}
