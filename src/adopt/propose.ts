// The budgets for one subject, or why it gets none.
import type { BudgetSpec } from '../budget/index.js';
import { resolveShare } from '../kube/int-or-percent.js';
import { matches, type LabelSelector } from '../kube/selector.js';
import { plural } from '../runtime/text.js';
import { staysWithNode, type Pod } from '../topology/pod.js';
import { nodeKeyIn, UNLABELLED, ZONE_LABEL } from '../topology/zone.js';
import { isStateless, unlockFor, type Evidence } from './evidence.js';
import type { Members, Spread } from './members.js';
import { questionsOf } from './recipes.js';
import type { Subject } from './subjects.js';
import { roomOf, wavesByZone, wavesUnder } from './waves.js';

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
  isAsked?: boolean;
}

function majorityOf({ pods }: Spread): number {
  return Math.floor(pods / 2) + 1;
}

function podsKeptBy(floor: Floor, spread: Spread): number {
  return floor === 'Majority' ? majorityOf(spread) : resolveShare(floor, spread.pods, 'up');
}

/** A majority where one outlives any zone. Half will do for pods that keep no quorum, or whose own zone budget took half. */
function floorFor(members: Members, subject: Subject, evidence: Evidence, part?: Part): Floor | Refusal | undefined {
  const [{ pods }, of] = [part ?? subject, part ? ` of ${part.name}` : ''];
  const spread = members.spreadOf(pods, subject.zoneLabel);
  const { left, zones } = spread;
  if (left >= majorityOf(spread)) return 'Majority';
  if (isStateless(members, pods) ? left > 0 : subject.foreign && !part && left * 2 >= spread.pods) return '50%';
  // The default floor keeps a majority, and the gain does not depend on the spread.
  if (evidence === 'copies' || (evidence === 'own zones' && left > 0)) return undefined;
  const [zone, most = 0] = Object.entries(zones).sort(([, one], [, other]) => other - one)[0] ?? [];
  if (zone === undefined) return { refusal: `none of its pods${of} has a node` };
  const lack = left > 0 ? `, and a majority is ${majorityOf(spread)}` : '';
  const available = new Set([...members.survey.topology.nodes.all()].flatMap(({ labels }) => labels[ZONE_LABEL] ?? []));
  const remedy =
    most > Math.ceil(spread.pods / available.size)
      ? 'Spread them first'
      : `They are as even as ${plural(available.size, 'zone')} can hold them, so that takes more ${available.size < 3 ? 'zones' : 'pods'}`;
  return { refusal: `losing zone ${zone} would leave ${left} of ${plural(spread.pods, 'pod')}${of}${lack}. ${remedy}` };
}

function obstacleTo(members: Members, { pods, selector, obstacle, foreign, zoneLabel }: Subject): string | undefined {
  if (obstacle) return obstacle;
  if (pods.length === 0) return 'it selects no pod that a drain would move';
  const fleets = members.fleetsOf(pods);
  if (fleets.some(({ owner }) => !owner)) return 'it has bare pods, which nothing would replace';
  const resident = members.bystanders.find((pod) => staysWithNode(pod) && matches(selector, pod.labels));
  if (resident) return `its selector also picks ${resident.name}, which no drain moves`;
  const unknown = fleets.find(({ kind }) => kind === 'unknown')?.owner;
  if (unknown) return `the size of ${unknown.kind} ${unknown.name} cannot be read`;
  if (nodeKeyIn(selector)) return `its selector has ${nodeKeyIn(selector)}, which a pod lacks until it is scheduled`;
  if (UNLABELLED in members.spreadOf(pods, zoneLabel).zones) return `some of its nodes lack the label ${ZONE_LABEL}`;
  const replicatesBySet = foreign?.kind.zonesAreStatefulSets && !zoneLabel;
  const astride = replicatesBySet ? fleets.find((fleet) => !members.isInOneZone(fleet))?.owner : undefined;
  return (
    astride &&
    `${astride.name} is one zone to the application but spans several, so a real zone may hold every copy. Give each StatefulSet's pods a label of their own`
  );
}

function partsOf(members: Members, { name, selector, pods, fit, foreign, zoneLabel }: Subject): Part[] {
  const parts: Part[] = fit?.recipe.roles
    ? fit.recipe.roles.map((role) => {
        const narrowed = { ...selector, matchLabels: { ...selector?.matchLabels, ...role.matchLabels } };
        return { ...role, name: `${name}-${role.name}`, selector: narrowed, pods: members.selectedBy(narrowed) };
      })
    : (foreign || zoneLabel ? [] : members.workloadsOf(pods)).map((workload) => ({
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

export function propose(members: Members, subject: Subject, evidence: Evidence): Proposal | Refusal {
  const { name, pods, builtIn, foreign, fit, zoneLabel, selector = {} } = subject;
  const obstacle = obstacleTo(members, subject);
  if (obstacle) return { refusal: obstacle };
  const [spread, fleets] = [members.spreadOf(pods, zoneLabel), members.fleetsOf(pods)];
  const conversion = foreign?.kind.convert(foreign.spec, members.sizesOf(pods));
  if (conversion && 'refusal' in conversion) return conversion;

  const deployment = fleets.length === 1 ? fleets[0]?.owner : undefined;
  const mine = new Set(pods);
  const isReplaceable = (each: Subject['builtIn'][number]): boolean =>
    members.areWhole(each.pods) && each.pods.every((pod) => mine.has(pod));
  const forbidding = builtIn.find((each) => isReplaceable(each) && roomOf(members, each.budget, each.pods) === 0);
  // Anywhere else it only slows a drain.
  const replaceFirst =
    !foreign &&
    members.survey.overlapping.has(deployment?.uid ?? '') &&
    (spread.pods === 1 || forbidding !== undefined);
  const least = replaceFirst && spread.pods === 1 ? undefined : floorFor(members, subject, evidence);
  if (typeof least === 'object') return least;
  if (forbidding && !replaceFirst)
    return {
      refusal: `PodDisruptionBudget ${forbidding.budget.name} forbids every eviction, and a zone budget would not. Decide what may go, and say so there`,
    };
  const questions = fit ? questionsOf(fit) : {};
  const lack =
    evidence === 'none' && `nothing shows that its copies are in different zones. ${unlockFor(members, subject)}`;
  if (lack && builtIn.length > 0 && !foreign && !questions.checks) return { refusal: lack };

  const stated = statedFloors(members, subject).filter(isReplaceable);
  const raised = (lowest: Floor | undefined, over: readonly Pod[]): Pick<Spec, 'minAvailable'> => {
    const theirs = stated
      .filter((each) => areSame(each.pods, over))
      .flatMap(({ budget }) => budget.spec.minAvailable ?? []);
    const within = members.spreadOf(over);
    const isHigher = (floor: Floor, than: Floor = 'Majority'): boolean =>
      podsKeptBy(floor, within) > podsKeptBy(than, within);
    const minAvailable = theirs.reduce<Floor | undefined>((most, each) => (isHigher(each, most) ? each : most), lowest);
    return minAvailable === undefined ? {} : { minAvailable };
  };
  const budgets: Proposal['budgets'] = [];
  const parts = lack ? [] : partsOf(members, subject);
  for (const { budget, pods: over } of lack ? [] : stated) {
    if (![{ pods }, ...parts].some((part) => areSame(part.pods, over)))
      parts.push({ name: budget.name, selector: budget.spec.selector ?? {}, pods: over });
  }
  for (const part of parts) {
    const lowest = floorFor(members, subject, evidence, part);
    if (typeof lowest === 'object') return lowest;
    if (members.selectedBy(part.selector).length !== part.pods.length)
      return { refusal: `no selector picks out the pods of ${part.name} alone` };
    const spec = {
      selector: withoutJobs(members, part.selector),
      maxUnavailable: '100%',
      ...(zoneLabel && { zoneLabel }),
    };
    budgets.push({ name: part.name, spec: { ...spec, ...raised(lowest, part.pods), ...(part.isAsked && questions) } });
  }

  // A budget that only warns takes the place of nothing.
  const keepsAll = lack || conversion?.spec.enforcement === 'Warn' || (fit?.matchLabels && !fit.recipe.removal);
  const kept = builtIn.filter((each) => keepsAll || !isReplaceable(each));
  const isCounted = fleets.every(({ kind }) => kind !== 'uncounted');
  const spec: Spec = {
    selector: withoutJobs(members, selector),
    maxUnavailable: forbidding ? 0 : lack ? 1 : '100%',
    ...raised(least, pods),
    ...(zoneLabel && { zoneLabel }),
    ...conversion?.spec,
    ...(replaceFirst && { replaceFirst }),
    ...(!isCounted && { expectedPods: spread.pods }),
    ...(!parts.some(({ isAsked }) => isAsked) && questions),
  };
  const surge = members.survey.topology.deployments.get(members.namespace, deployment?.name ?? '')?.surge?.pods ?? 1;
  const enforced = [{ ...spec, enforcement: 'Enforce' as const }, ...budgets.map((budget) => budget.spec)];
  const waves = replaceFirst ? Math.ceil(spread.pods / surge) : wavesByZone(members, pods, enforced);
  return {
    budgets: [{ name, spec }, ...budgets],
    waves: Math.max(waves, wavesUnder(members, kept)),
    remove: builtIn.filter((each) => !kept.includes(each)).map(({ budget }) => budget.name),
    keep: kept.map(({ budget }) => budget.name),
    notes: [
      ...(lack ? [`No more pods go at once than ${foreign ? 'today' : 'one'}: ${lack}.`] : []),
      ...(conversion?.notes ?? []),
      ...(replaceFirst ? ['A drain waits for each replacement, so there must be room for one more pod.'] : []),
      ...(isCounted ? [] : ['Its owner does not say how many pods it wants, so change expectedPods when you scale.']),
    ],
  };
}
