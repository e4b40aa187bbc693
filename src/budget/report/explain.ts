import { listSome, printable } from '../../runtime/text.js';
import type { BuiltInBudget } from '../../topology/built-in-budget.js';
import { ALLOW_EVICTION_UNTIL, isLeaving, type Pod } from '../../topology/pod.js';
import { Ahead } from '../policy/ahead.js';
import { builtInBudgetsOf, soleProtectionOf } from '../policy/built-in-budget.js';
import { judge } from '../policy/judge.js';
import { awaitedBy, describeCaution, describeLasting, describeObstacle } from '../policy/messages.js';
import { idleOverrides } from '../policy/override.js';
import type { Judgement, Obstacle } from '../policy/verdict.js';
import type { BudgetState } from '../state/state.js';

export interface Gatekeepers {
  /** Whether the API server asks Zonewarden about evictions in the namespace. */
  isEnforced: boolean;
  failsClosed?: boolean;
  /** No replica answers. */
  isDown?: boolean;
  otherWebhooks: string[];
}

interface Explained {
  reason: Obstacle['reason'] | 'NotRunning';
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
  obstacles: Explained[];
  notes: string[];
}

const FAILS_CLOSED: Explained = {
  reason: 'NotRunning',
  waitingFor: [],
  message: 'Zonewarden is not running and this namespace fails closed, so every eviction gets a 500',
  advice: 'Bring Zonewarden back. To stop asking it:\nkubectl delete validatingwebhookconfiguration zonewarden',
};

const WAITS: Partial<Record<Obstacle['reason'], string>> = {
  CheckFailing: 'Wait for the application to catch up, or correct the check.',
  TooFewCopies: 'Wait for the application to assign its copies.',
  OutsideWindow: 'Wait for the window.',
};

function adviceOn(obstacle: Obstacle, pod: Pod, now: number, mayRelax: boolean): string {
  const { reason, policy, lasting } = obstacle;
  if (lasting) return describeLasting(obstacle).remedy;
  if (reason === 'ReplacingFirst') return 'Drain as usual: it retries until then.';
  if (reason === 'OverLimit') return 'Delete or narrow budgets until the namespace is within its limits.';
  if (reason === 'OwnerUnknown') return printable(`Check ${obstacle.fleet.owner.kind} ${obstacle.fleet.owner.name}.`);
  if (reason === 'BuiltInBudget')
    return `Wait until PodDisruptionBudget ${listSome(obstacle.names)} has room${mayRelax ? ', or relax it' : ''}.`;
  const until = new Date(now + 15 * 60_000).toISOString().replace(/:\d\d\.\d+Z$/, ':00Z');
  const annotate = (what: string): string => `\nkubectl annotate ${what} --overwrite ${ALLOW_EVICTION_UNTIL}=${until}`;
  if (policy)
    return `Wait, or ask an administrator about ZonePolicy ${policy.name}. To empty this pod's node regardless:${annotate(`node ${pod.node}`)}`;
  const awaited = awaitedBy(obstacle).map((loss) => loss.pod);
  const wait = awaited.length > 0 ? `Wait for ${listSome(awaited, 3)} to be Ready or replaced.` : WAITS[reason];
  return `${wait ?? 'Wait: this passes by itself.'} To move this pod regardless:${annotate(`-n ${pod.namespace} pod ${pod.name}`)}`;
}

function notesOn({ override, overridden, warnings, cautions = [] }: Judgement, now: number): string[] {
  const passed = overridden?.policies.length ? 'budgets and policies' : 'budgets';
  return [
    ...(override ? [`It passes regardless of its ${passed}, by ${override}.`] : []),
    ...warnings.map((warning) => `With enforcement: Enforce it would be refused by ${describeObstacle(warning, now)}`),
    ...cautions.map((caution) => `Warning from ${describeCaution(caution)}.`),
  ];
}

/** Judges pods of one namespace as if they were evicted together, in this order. */
export function explainPods(
  state: BudgetState,
  namespace: string,
  pods: readonly Pod[],
  { isEnforced, isDown, failsClosed, otherWebhooks }: Gatekeepers,
  now: number,
): PodExplanation[] {
  const ahead = new Ahead(state);
  const isUnguarded = !isEnforced || isDown;

  return pods.map((pod) => {
    const judgement = judge(state, pod, { as: 'evict', ahead, isUnguarded });
    const censuses = ahead.snapshot(namespace).censuses.filter((census) => census.selects(pod));
    const isSpared = ({ backstop }: BuiltInBudget): boolean =>
      backstop !== undefined && !isUnguarded && state.releases();
    const all = builtInBudgetsOf(state.topology, pod, true);
    const builtIn = all.filter((each) => !isSpared(each));
    const mayRelax = builtIn.every(
      (each) => !each.backstop && censuses.some((census) => !soleProtectionOf(each, census)),
    );
    const obstacles = judgement.obstacles.map((obstacle): Explained => {
      const { reason, source, budget, policy, zone, lasting } = obstacle;
      return {
        reason,
        budget: budget?.name,
        policy: policy?.name,
        zone,
        waitingFor: awaitedBy(obstacle).map((loss) => loss.pod),
        message: lasting && source !== 'budget' ? describeLasting(obstacle).cause : describeObstacle(obstacle, now),
        advice: adviceOn(obstacle, pod, now, mayRelax),
        never: lasting || undefined,
      };
    });
    if (isDown && failsClosed) obstacles.unshift(FAILS_CLOSED);
    if (obstacles.length === 0) ahead.add(pod, judgement, now);

    const notes = [...notesOn(judgement, now), ...idleOverrides(state, pod, obstacles[0]?.policy !== undefined)];
    if (isLeaving(pod)) notes.push('It is already terminating or finished.');
    const lapse = isDown ? 'Zonewarden is not running' : 'evictions in this namespace are not sent to Zonewarden';
    if (isUnguarded && !failsClosed && censuses.length > 0) notes.push(`Its budgets are not enforced: ${lapse}.`);
    const guards = censuses.flatMap(({ budget }) => budget.spec.guardDeletes ?? []).map((subject) => subject.name);
    if (guards.length > 0) notes.push(`A plain delete by ${listSome([...new Set(guards)], 3)} is judged too.`);
    for (const { name } of all.filter(isSpared))
      notes.push(`Without Zonewarden, its backstop ${name} would let one pod go at a time.`);
    return {
      namespace,
      name: pod.name,
      node: pod.node,
      evictable: obstacles.length === 0,
      budgets: censuses.map(({ budget }) => budget.name),
      builtInBudgets: builtIn.map(({ name }) => name),
      otherWebhooks,
      obstacles,
      notes,
    };
  });
}
