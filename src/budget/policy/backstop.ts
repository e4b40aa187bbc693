// Which backstops a namespace should have: one pod over each budget's pods, and never two built-in budgets on a pod.
import { createHash } from 'node:crypto';
import { matches, type Labels, type LabelSelector } from '../../kube/selector.js';
import { DEPLOYMENTS, STATEFUL_SETS } from '../../kube/resources.js';
import { naturally } from '../../runtime/text.js';
import { BACKSTOP_PREFIX } from '../../topology/built-in-budget.js';
import { isKind } from '../../topology/owner-reader.js';
import { isFinished, RELEASED } from '../../topology/pod.js';
import type { Topology } from '../../topology/topology.js';
import type { Census } from '../count/census.js';
import { isAwaited } from '../count/count.js';
import type { Scope } from '../count/scope.js';
import type { Snapshot } from '../count/snapshot.js';
import type { Budget } from '../schema.js';
import { floorOf } from './floor.js';

export type BackstopSpec = {
  selector: LabelSelector;
  unhealthyPodEvictionPolicy: Budget['spec']['unhealthyPodEvictionPolicy'];
} & ({ maxUnavailable: 1 } | { minAvailable: number });

export type BackstopPlan = { budget: Budget; name: string } & (
  | { kind: 'own'; spec: BackstopSpec }
  /** Someone else's built-in budgets select some of its pods. */
  | { kind: 'builtIn'; others: string[] }
  /** Another zone budget's backstop selects all of its pods, or some. */
  | { kind: 'covered' | 'overlapped'; other: Budget }
  | { kind: 'nameTaken' }
);

const MOST_NAME_CHARACTERS = 253;

function nameFor({ name }: Budget): string {
  const plain = BACKSTOP_PREFIX + name;
  return plain.length <= MOST_NAME_CHARACTERS
    ? plain
    : BACKSTOP_PREFIX + createHash('sha256').update(name).digest('hex');
}

/** Of the selected pods, and of those that will be back. */
function labelsIn({ census, fleets }: Scope, { entries }: Snapshot): Labels[] {
  const pods = [...fleets].flatMap((fleet) => fleet.pods.filter((pod) => !isFinished(pod)));
  const awaited = entries.filter(isAwaited).map(({ vacancy }) => vacancy);
  return [...pods, ...awaited].filter((pod) => census.selects(pod)).map(({ labels }) => labels);
}

function sizeOf({ census, fleets }: Scope): { maxUnavailable: 1 } | { minAvailable: number } {
  const all = [...fleets];
  const isCounted = all.every((fleet) => 'wanted' in fleet && fleet.pods.every((pod) => census.selects(pod)));
  const { expectedPods = 0 } = census.budget.spec;
  // Pods that finish by themselves would leave it asking for more than there are.
  const tasks = census.zones().flatMap((zone) => census.podsIn(zone).filter((pod) => pod.runsToCompletion));
  // Surge pods come and go, so the owners' word is taken where they give it.
  const wanted = isCounted
    ? all.reduce((sum, fleet) => sum + ('wanted' in fleet ? fleet.wanted : 0), 0)
    : census.totals().expected - tasks.length;
  // This form follows scaling without us. With several owners it would forget one whose pods were all released.
  const owner = isCounted && all.length === 1 ? all[0]?.owner : undefined;
  if (owner && wanted >= expectedPods && (isKind(owner, STATEFUL_SETS) || isKind(owner, DEPLOYMENTS)))
    return { maxUnavailable: 1 };
  return { minAvailable: Math.min(Math.max(wanted, expectedPods, 1) - 1, 2 ** 31 - 1) };
}

function specOf(scope: Scope): BackstopSpec {
  const { selector, unhealthyPodEvictionPolicy } = scope.census.budget.spec;
  const { matchLabels = {}, matchExpressions = [] } = selector;
  // In the form that the API server gives back, which has nothing empty.
  const requirements = matchExpressions.map(({ values = [], ...rest }) =>
    values.length > 0 ? { ...rest, values } : rest,
  );
  return {
    selector: {
      ...(Object.keys(matchLabels).length > 0 && { matchLabels }),
      matchExpressions: [...requirements, { key: RELEASED, operator: 'DoesNotExist' }],
    },
    unhealthyPodEvictionPolicy,
    ...sizeOf(scope),
  };
}

/** Whether the budget promises something that a budget of one pod would not keep. */
export function promisesMore(census: Census): boolean {
  const { checks, copies, windows, settleSeconds, replaceFirst } = census.budget.spec;
  const allowsNone = (part: Census): boolean =>
    part.limitOf('') === 0 || floorOf(part) >= Math.max(1, part.totals().expected);
  return (
    Boolean(checks?.length || copies?.length || windows?.length || settleSeconds || replaceFirst) ||
    census.parts().some(allowsNone)
  );
}

export function planBackstops(
  topology: Topology,
  snapshot: Snapshot,
  wantsOne = ({ spec }: Budget) => spec.backstop,
): BackstopPlan[] {
  const foreign = [...topology.builtInBudgets.in(snapshot.ledger.namespace).values()].filter(
    ({ backstop }) => !backstop,
  );
  // Widest first, since its backstop guards the budgets inside it too. Ties stay in the order of their names.
  const scopes = snapshot.scopes
    .filter(({ census }) => wantsOne(census.budget))
    .sort((left, right) => right.census.totals().expected - left.census.totals().expected);
  const owners: Budget[] = [];
  return scopes.map((scope): BackstopPlan => {
    const { budget } = scope.census;
    const common = { budget, name: nameFor(budget) };
    const labels = labelsIn(scope, snapshot);
    const touches = (selector?: LabelSelector): boolean => labels.some((each) => matches(selector, each));
    const others = foreign.filter(({ selector }) => touches(selector)).map(({ name }) => name);
    if (others.length > 0) return { ...common, kind: 'builtIn', others: others.sort(naturally) };
    const other = owners.find(({ spec }) => touches(spec.selector));
    if (other) {
      const isCovered = labels.every((each) => matches(other.spec.selector, each));
      return { ...common, kind: isCovered ? 'covered' : 'overlapped', other };
    }
    if (foreign.some(({ name }) => name === common.name)) return { ...common, kind: 'nameTaken' };
    owners.push(budget);
    return { ...common, kind: 'own', spec: specOf(scope) };
  });
}
