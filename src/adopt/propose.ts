// The budgets for one subject, or why it gets none.
import type { BudgetSpec } from '../budget/index.js';
import { resolveShare } from '../kube/int-or-percent.js';
import { DEPLOYMENTS } from '../kube/resources.js';
import { matches, type LabelSelector } from '../kube/selector.js';
import { plural } from '../runtime/text.js';
import { staysWithNode, type Pod } from '../topology/pod.js';
import { UNLABELLED, ZONE_LABEL } from '../topology/zone.js';
import type { Members, Spread } from './members.js';
import type { Subject } from './subjects.js';
import { overlap, roomOf, wavesByZone, wavesUnder } from './waves.js';

export type Spec = Pick<BudgetSpec, 'maxUnavailable'> &
  Partial<Omit<BudgetSpec, 'selector'>> & { selector: LabelSelector };

export interface Proposal {
  budgets: { name: string; spec: Spec }[];
  waves: number;
  /** The built-in budgets that these take the place of, and those that must stay. */
  remove: string[];
  keep: string[];
  notes: string[];
}

type Floor = number | string;
type Refusal = { refusal: string };

/** A group within a subject that needs a floor of its own. */
interface Part {
  name: string;
  selector: LabelSelector;
  pods: Pod[];
  hasCheck?: boolean;
}

const SMALL_DEPLOYMENT = 3;

function majorityOf({ pods }: Spread): number {
  return Math.floor(pods / 2) + 1;
}

function podsKeptBy(floor: Floor, spread: Spread): number {
  return floor === 'Majority' ? majorityOf(spread) : resolveShare(floor, spread.pods, 'up');
}

function isStateless(members: Members, pods: readonly Pod[]): boolean {
  return members.fleetsOf(pods).every(({ owner }) => owner?.kind === DEPLOYMENTS.kind || owner?.kind === 'Rollout');
}

/** A majority where one outlives any zone. Half will do for pods that keep no quorum, or whose own zone budget took half. */
function floorFor(members: Members, pods: readonly Pod[], acceptsHalf: boolean, of = ''): Floor | Refusal {
  const spread = members.spreadOf(pods);
  const { left, zones } = spread;
  if (left >= majorityOf(spread)) return 'Majority';
  if (isStateless(members, pods) ? left > 0 : acceptsHalf && left * 2 >= spread.pods) return '50%';
  const [zone] = Object.entries(zones).sort(([, one], [, other]) => other - one)[0] ?? [];
  if (zone === undefined) return { refusal: `none of its pods${of} has a node` };
  const lack = left > 0 ? `, and a majority is ${majorityOf(spread)}` : '';
  return {
    refusal: `losing zone ${zone} would leave ${left} of ${plural(spread.pods, 'pod')}${of}${lack}. Spread them first`,
  };
}

function obstacleTo(members: Members, { pods, selector, obstacle, foreign, recipe }: Subject): string | undefined {
  if (obstacle) return obstacle;
  if (pods.length === 0) return 'it selects no pod that a drain would move';
  const fleets = members.fleetsOf(pods);
  if (fleets.some(({ owner }) => !owner)) return 'it has bare pods, which nothing would replace';
  const resident = members.bystanders.find((pod) => staysWithNode(pod) && matches(selector, pod.labels));
  if (resident) return `its selector also picks ${resident.name}, which no drain moves`;
  const unknown = fleets.find(({ kind }) => kind === 'unknown')?.owner;
  if (unknown) return `the size of ${unknown.kind} ${unknown.name} cannot be read`;
  if (UNLABELLED in members.spreadOf(pods).zones) return `some of its nodes lack the label ${ZONE_LABEL}`;
  const replicatesBySet = foreign?.kind.zonesAreStatefulSets || (recipe?.zonesAreStatefulSets && fleets.length > 1);
  const astride = replicatesBySet ? fleets.find((fleet) => !members.isInOneZone(fleet))?.owner : undefined;
  return (
    astride &&
    `${astride.name} is one zone to the application but spans several, so a real zone may hold every copy. Pin each StatefulSet to a zone`
  );
}

function partsOf(members: Members, { name, selector, pods, recipe, foreign }: Subject): Part[] {
  const parts: Part[] = recipe
    ? (recipe.roles ?? []).map((role) => {
        const narrowed = { ...selector, matchLabels: { ...selector?.matchLabels, ...role.matchLabels } };
        return { ...role, name: `${name}-${role.name}`, selector: narrowed, pods: members.selectedBy(narrowed) };
      })
    : (foreign ? [] : members.workloadsOf(pods)).map((workload) => ({
        ...workload,
        selector: members.selectorOf(workload),
      }));
  return parts.filter((part) => part.pods.length > 0 && part.pods.length < pods.length);
}

/** The built-in budgets whose floor is more than a way of saying "one at a time". */
function statedFloors(members: Members, { builtIn }: Subject): Subject['builtIn'] {
  return builtIn.filter(
    ({ budget, pods }) => budget.spec.minAvailable !== undefined && roomOf(members, budget, pods) > 1,
  );
}

function areSame(some: readonly Pod[], others: readonly Pod[]): boolean {
  return some.length === others.length && new Set([...some, ...others]).size === some.length;
}

/** A Job's pods often carry the labels of the application that they serve. */
function withoutJobs({ bystanders }: Members, selector: LabelSelector): LabelSelector {
  if (!bystanders.some(({ labels }) => matches(selector, labels))) return selector;
  const notOfAJob = { key: 'batch.kubernetes.io/job-name', operator: 'DoesNotExist' };
  return { ...selector, matchExpressions: [...(selector.matchExpressions ?? []), notOfAJob] };
}

export function propose(members: Members, subject: Subject): Proposal | Refusal {
  const { name, pods, builtIn, foreign, recipe, selector = {} } = subject;
  const obstacle = obstacleTo(members, subject);
  if (obstacle) return { refusal: obstacle };
  const spread = members.spreadOf(pods);
  const fleets = members.fleetsOf(pods);
  const conversion = foreign?.kind.convert(foreign.spec, members.sizesOf(pods));
  if (conversion && 'refusal' in conversion) return conversion;

  const deployment = fleets.length === 1 ? fleets[0]?.owner : undefined;
  const canOverlap = !foreign && members.survey.overlapping.has(deployment?.uid ?? '');
  const mine = new Set(pods);
  const isReplaceable = (each: Subject['builtIn'][number]): boolean =>
    members.areWhole(each.pods) && each.pods.every((pod) => mine.has(pod));
  const forbidding = builtIn.filter((each) => isReplaceable(each) && roomOf(members, each.budget, each.pods) === 0);
  const replaceFirst = canOverlap && (spread.pods <= SMALL_DEPLOYMENT || forbidding.length > 0);
  const least = replaceFirst && spread.pods === 1 ? 1 : floorFor(members, pods, foreign !== undefined);
  if (typeof least === 'object') return least;
  if (forbidding[0] && !replaceFirst)
    return {
      refusal: `PodDisruptionBudget ${forbidding[0].budget.name} forbids every eviction, and a zone budget would not. Decide what may go, and say so there`,
    };
  const stated = statedFloors(members, subject).filter(isReplaceable);
  const raised = (lowest: Floor, over: readonly Pod[]): Floor => {
    const theirs = stated
      .filter((each) => areSame(each.pods, over))
      .flatMap(({ budget }) => budget.spec.minAvailable ?? []);
    const within = members.spreadOf(over);
    return theirs.reduce((most, each) => (podsKeptBy(each, within) > podsKeptBy(most, within) ? each : most), lowest);
  };
  const floor = raised(least, pods);

  const budgets: Proposal['budgets'] = [];
  const parts = partsOf(members, subject);
  for (const { budget, pods: over } of stated) {
    if (![{ pods }, ...parts].some((part) => areSame(part.pods, over)))
      parts.push({ name: budget.name, selector: budget.spec.selector ?? {}, pods: over });
  }
  const isCounted = fleets.every(({ kind }) => kind !== 'uncounted');
  for (const part of parts) {
    const lowest = floorFor(members, part.pods, false, ` of ${part.name}`);
    if (typeof lowest === 'object') return lowest;
    const minAvailable = raised(lowest, part.pods);
    if (members.selectedBy(part.selector).length !== part.pods.length)
      return { refusal: `no selector picks out the pods of ${part.name} alone` };
    const spec = { selector: withoutJobs(members, part.selector), maxUnavailable: '100%', minAvailable };
    budgets.push({ name: part.name, spec: { ...spec, ...(recipe && part.hasCheck && { checks: [recipe.check] }) } });
  }

  // A budget that only warns takes the place of nothing.
  const keepsAll = conversion?.spec.enforcement === 'Warn' || (recipe !== undefined && !recipe.removal);
  const kept = builtIn.filter((each) => keepsAll || !isReplaceable(each));
  const spec: Spec = {
    selector: withoutJobs(members, selector),
    maxUnavailable: '100%',
    minAvailable: floor,
    ...conversion?.spec,
    // Beside another built-in budget there can be none.
    ...(kept.length === 0 && { backstop: true }),
    ...(replaceFirst && { replaceFirst }),
    ...(!isCounted && { expectedPods: spread.pods }),
    ...(recipe && !parts.some(({ hasCheck }) => hasCheck) && { checks: [recipe.check] }),
  };
  const surge = members.survey.topology.deployments.get(members.namespace, deployment?.name ?? '')?.surge?.pods ?? 1;
  const enforced = [{ ...spec, enforcement: 'Enforce' as const }, ...budgets.map((budget) => budget.spec)];
  const waves = replaceFirst ? Math.ceil(spread.pods / surge) : wavesByZone(members, pods, enforced);
  const stays = [...kept, ...(overlap(builtIn) ? [] : forbidding)];
  return {
    budgets: [{ name, spec }, ...budgets],
    waves: Math.max(waves, wavesUnder(members, kept)),
    remove: builtIn.filter((each) => !stays.includes(each)).map(({ budget }) => budget.name),
    keep: stays.map(({ budget }) => budget.name),
    notes: [
      ...(conversion?.notes ?? []),
      ...(recipe ? [`As ${recipe.system}, it needs ${recipe.needs}.`] : []),
      ...(replaceFirst ? ['A drain waits for each replacement, so there must be room for one more pod.'] : []),
      ...(isCounted ? [] : ['Its owner does not say how many pods it wants, so change expectedPods when you scale.']),
      ...(forbidding.length > 0
        ? [
            'A pod passes its PodDisruptionBudget once the replacement is Ready. The backstop waits for that budget to go, and would let one pod leave unreplaced while Zonewarden is down.',
          ]
        : []),
    ],
  };
}
