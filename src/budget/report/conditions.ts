// The conditions of a budget. Each is False where the budget is not doing its job.
import { unless, type ConditionInput, type Problem } from '../../kube/conditions.js';
import { labelValue, type Labels, type LabelSelector } from '../../kube/selector.js';
import { evictionWebhooks, type WebhookEntry } from '../../kube/webhook-configuration.js';
import { entryOf } from '../../runtime/maps.js';
import { listSome, naturally, plural } from '../../runtime/text.js';
import type { BuiltInBudget } from '../../topology/built-in-budget.js';
import { FAIL_CLOSED, GUARDED } from '../../topology/namespace.js';
import type { Topology } from '../../topology/topology.js';
import { nodeKeyIn, UNLABELLED } from '../../topology/zone.js';
import { AWAITING_SAMPLE, CHECKS_PASSING, type CheckWait } from '../check.js';
import { COPIES_KNOWN, type Copies, type CopySource, type Tally } from '../copies.js';
import type { Census } from '../count/census.js';
import { promisesMore } from '../policy/backstop.js';
import { builtInBudgetsOf, soleProtectionOf } from '../policy/built-in-budget.js';
import { fewestLeft, floorOf, majorityOf, zonesBySize } from '../policy/floor.js';
import { describeCheckWait, describeUnknown } from '../policy/messages.js';
import { asksToReplaceFirst } from '../policy/replace-first.js';
import type { WindowState } from '../windows.js';

function distinct(names: readonly string[]): string {
  return listSome([...new Set(names)].sort(naturally));
}

/** A sentence about the selector's keys that none of these has, which may be misspelt. A NotIn then selects them all. */
export function unusedKeys(
  { matchLabels = {}, matchExpressions = [] }: LabelSelector,
  noun: string,
  objects: readonly { labels: Labels }[],
): string {
  const keys = [...Object.keys(matchLabels), ...matchExpressions.map(({ key }) => key)];
  const unused = keys.filter((key) => objects.every(({ labels }) => labelValue(labels, key) === undefined));
  return unused.length > 0 && objects.length > 0 ? ` No ${noun} has the label ${distinct(unused)}.` : '';
}

function selectsNothing(census: Census, unused: string): Problem {
  const key = nodeKeyIn(census.budget.spec.selector);
  if (key)
    return [
      'SelectsByNodeLabel',
      `A pod gets ${key} only once it is scheduled, so a lost zone would go unseen. Select by other labels.`,
    ];
  return !census.selectsPods && ['NoPods', `The selector selects no pods in this namespace.${unused}`];
}

function lacksLabels(census: Census): Problem {
  const { topologyKey, zoneLabel, partitionKey } = census.budget.spec;
  if (partitionKey && census.parts().length === 1 && census.pods().length > 0 && !census.parts()[0]?.partition)
    return ['PodsLackLabel', `No pod has the label ${partitionKey}, so all are one partition.`];
  const names = census.podsIn(UNLABELLED).flatMap(({ name, node }) => (zoneLabel ? name : (node ?? [])));
  const [reason, subject] = zoneLabel
    ? ['PodsLackLabel', `pods lack the label ${zoneLabel}`]
    : ['NodesLackLabel', `nodes lack the label ${topologyKey}`];
  return (
    names.length > 0 && [
      reason,
      `These ${subject} and may be in any zone, so ${zoneLabel ? 'they' : 'their pods'} go one at a time: ${distinct(names)}.`,
    ]
  );
}

function lacksCounts({ budget, podsFound, unknownFleets, uncountedFleets }: Census): Problem {
  if (unknownFleets.length > 0) {
    return ['OwnerUnknown', `No Ready pod can be evicted: ${distinct(unknownFleets.map(describeUnknown))}.`];
  }
  const { expectedPods } = budget.spec;
  if (podsFound !== undefined && podsFound !== expectedPods) {
    const effect = podsFound > (expectedPods ?? 0) ? 'a missing pod may go unnoticed' : 'the rest count as missing';
    return ['CountMismatch', `expectedPods is ${expectedPods}, but there are ${podsFound}, so ${effect}. Correct it.`];
  }
  if (uncountedFleets.length === 0) return undefined;
  const owners = distinct(uncountedFleets.map(({ owner }) => (owner ? `${owner.kind} ${owner.name}` : 'bare pods')));
  return [
    'CountUnknown',
    `The wanted count is unknown for ${owners}, so a missing pod goes unnoticed. Set expectedPods.`,
  ];
}

function notEnforced({ budget }: Census, webhooks: readonly WebhookEntry[]): Problem {
  if (webhooks.length === 0) return ['NamespaceExcluded', 'Evictions in this namespace are not sent to Zonewarden.'];
  if (budget.spec.enforcement === 'Enforce') return undefined;
  return ['WarnOnly', 'Evictions are reported and never refused. Set enforcement: Enforce.'];
}

function failsOpen({ budget }: Census, webhooks: readonly WebhookEntry[], labels: Labels): Problem {
  if (webhooks.some(({ failsClosed }) => failsClosed)) return undefined;
  const cause =
    labels[FAIL_CLOSED] === 'false'
      ? `The namespace is labelled ${FAIL_CLOSED}=false`
      : budget.spec.enforcement === 'Warn'
        ? 'The budget only warns'
        : `The namespace ${webhooks.length > 0 ? `has not got the label ${GUARDED} yet` : 'is not sent to Zonewarden'}`;
  return ['FailsOpen', `${cause}, so only PodDisruptionBudgets hold while Zonewarden is unreachable.`];
}

const KEEP = {
  somePods: 'guards only some of the pods, such as a primary, so keep it',
  everything: 'is all that holds while this budget only warns, so keep it',
  majority: 'is what keeps a majority, so keep it unless this budget has minAvailable: Majority',
  copies:
    'may be what keeps copies of the same data from going together, so keep it until this budget has copies, unless they are placed by zone or on every member',
};

function capped(census: Census, topology: Topology): Problem {
  if (topology.builtInBudgets.in(census.budget.namespace).size === 0) return undefined;
  const overlaps = new Set<string>();
  const caps = new Map<BuiltInBudget, number>();
  const mostTaken = census.parts().reduce((sum, part) => sum + part.totals().expected - fewestLeft(part), 0);
  for (const zone of census.zones()) {
    const shares = new Map<BuiltInBudget, { pods: number }>();
    for (const pod of census.podsIn(zone)) {
      const budgets = builtInBudgetsOf(topology, pod);
      if (budgets.length > 1) overlaps.add(`${distinct(budgets.map(({ name }) => name))} overlap and so allow none`);
      for (const budget of budgets) entryOf(shares, budget, () => ({ pods: 0 })).pods += 1;
    }
    for (const [budget, { pods }] of shares) {
      const room = Math.max(0, budget.expectedPods - budget.desiredHealthy);
      if (budget.isObserved && room < Math.min(pods, census.limitOf(zone), mostTaken)) caps.set(budget, room);
    }
  }
  if (overlaps.size + caps.size === 0) return undefined;
  const limits = [...caps].map(([budget, room]) => {
    const protection = soleProtectionOf(budget, census);
    return `${budget.name} allows ${plural(room, 'pod')}${protection ? ` and ${KEEP[protection]}` : `, so ${census.budget.spec.backstop ? 'delete' : 'relax or delete'} it`}`;
  });
  const causes = listSome([...overlaps, ...limits].sort(naturally), 3);
  return ['StricterBuiltInBudget', `A PodDisruptionBudget caps this budget: ${causes}.`];
}

function fragile(census: Census): Problem {
  for (const part of census.parts().sort((left, right) => naturally(left.partition ?? '', right.partition ?? ''))) {
    const [zone] = zonesBySize(part);
    const { expected } = part.totals();
    if (zone === undefined || expected < 2) continue;
    const floor = census.budget.spec.minAvailable === undefined ? undefined : floorOf(part);
    const left = expected - part.expectedIn(zone);
    if (left >= (floor ?? majorityOf(part))) continue;
    const within = part.partition === undefined ? '' : ` with ${census.budget.spec.partitionKey}=${part.partition}`;
    const loss = `Zone ${zone} has ${part.expectedIn(zone)} of the ${plural(expected, 'pod')}${within}. Losing it would leave ${left}`;
    return floor === undefined
      ? ['ZoneLossBreaksMajority', `${loss}, and a majority is ${majorityOf(part)}. Spread the pods.`]
      : [
          'ZoneLossBreaksFloor',
          `${loss}, and minAvailable is ${floor}. A drain will go slowly or stop, so spread the pods.`,
        ];
  }
  return undefined;
}

function sampled(type: string, reason: string, waits: (CheckWait | undefined)[], allIsWell: string): ConditionInput {
  const wait = waits.find((each) => each && each.kind !== 'recovering');
  const condition = unless(type, wait && [reason, describeCheckWait(wait)], allIsWell);
  // That wait is part of every recovery, and says nothing against the application.
  return !wait && waits.some(Boolean) ? { ...condition, reason: AWAITING_SAMPLE } : condition;
}

function describeTally({ name }: CopySource, { groups, example }: Tally): string {
  return `${plural(groups, 'group')} of ${name}${example && `, such as ${example}`}`;
}

function breaksGroups(copies: readonly Copies[]): Problem {
  for (const { source, placement } of copies) {
    const [worst] = [...(placement?.risks?.byZone ?? [])].sort(
      ([one, left], [other, right]) => right.groups - left.groups || naturally(one, other),
    );
    const advice = 'Drains keep enough copies, but an outage would not. Have the application place them by zone.';
    if (worst)
      return [
        'ZoneLossBreaksGroups',
        `Losing zone ${worst[0]} would break ${describeTally(source, worst[1])}. ${advice}`,
      ];
  }
  return undefined;
}

function tooFewCopies(copies: readonly Copies[]): Problem {
  const causes = copies.flatMap(({ source, placement }) =>
    placement?.risks?.fragile ? describeTally(source, placement.risks.fragile) : [],
  );
  return (
    causes.length > 0 && [
      'TooFewCopies',
      `Evicting even one pod leaves too few copies in ${causes.join(', and ')}. Add copies.`,
    ]
  );
}

export function windowsCondition({ flaw }: WindowState): ConditionInput {
  const problem: Problem = flaw !== undefined && ['UnreadableWindow', `It is never open, since ${flaw}.`];
  return unless('WindowsValid', problem, 'Every window can be read.');
}

/** A spare pod would pass it, but nobody asks. */
function neverAsked(census: Census, topology: Topology): Problem {
  const shut = census
    .pods()
    .flatMap((pod) => builtInBudgetsOf(topology, pod))
    .find((each) => each.isObserved && each.desiredHealthy >= each.expectedPods);
  const remedy = census.budget.spec.maxUnavailable === 0 ? 'Delete it' : 'Set maxUnavailable: 0 here, and delete it';
  return (
    shut && [
      'BuiltInBudgetAllowsNone',
      `PodDisruptionBudget ${shut.name} allows no eviction, so autoscalers never pick these pods' nodes. ${remedy}.`,
    ]
  );
}

function cannotOverlap(overlaps: ReadonlyMap<string, string> | undefined): Problem {
  if (!overlaps)
    return ['NotReplacing', "Its Deployments have not been looked at yet, or the chart's budgets.replaceFirst is off."];
  const causes = [...overlaps].map(([name, why]) => `${name} (${why})`);
  const message = `Two pods cannot overlap, so the ordinary rule applies to Deployment ${listSome(causes, 3)}.`;
  return causes.length > 0 && ['CannotOverlap', message];
}

export function conditionsOf(
  census: Census,
  topology: Topology,
  allWebhooks: readonly WebhookEntry[],
  backstop?: ConditionInput,
  overlaps?: ReadonlyMap<string, string>,
): ConditionInput[] {
  const { namespace, spec } = census.budget;
  const labels = topology.namespaces.named(namespace)?.labels ?? {};
  const webhooks = evictionWebhooks(allWebhooks, labels);
  const { wait, window, copies } = census.checks;
  const unused = unusedKeys(spec.selector, 'pod', [...topology.pods.in(namespace).values()]);
  const counted = copies?.every(({ placement }) => placement?.risks)
    ? ', and enough copies.'
    : '. Only pods were counted, and not copies.';
  const waits = copies?.map((each) => each.wait);
  const conditions = [
    unless('PodsSelected', selectsNothing(census, unused), `The selector selects pods.${unused}`),
    unless('NodesLabelled', lacksLabels(census), 'Every pod has a known zone.'),
    unless('OwnersCounted', lacksCounts(census), 'The number of wanted pods is known.'),
    unless('Enforced', notEnforced(census, webhooks), 'Evictions that would break the budget are refused.'),
    backstop?.holds && !promisesMore(census)
      ? unless('FailsClosed', undefined, 'The backstop holds while Zonewarden is unreachable.')
      : unless('FailsClosed', failsOpen(census, webhooks, labels), 'Evictions fail while Zonewarden is unreachable.'),
    unless('Uncapped', capped(census, topology), 'No built-in budget is stricter than this one.'),
    unless(
      'SurvivesZoneLoss',
      breaksGroups(copies ?? []) || fragile(census),
      `Enough pods would be left without the largest zone${counted}`,
    ),
    copies && unless('CopiesToSpare', tooFewCopies(copies), 'No group is known to need all of its copies.'),
    window && windowsCondition(window),
    asksToReplaceFirst(census.budget) &&
      unless(
        'ReplacesFirst',
        cannotOverlap(overlaps) || neverAsked(census, topology),
        "A Deployment's pod is replaced before it goes.",
      ),
    !!spec.checks?.length && sampled(CHECKS_PASSING, 'CheckFailing', [wait], 'No check is failing.'),
    waits && sampled(COPIES_KNOWN, 'CopiesUnknown', waits, 'The application says where its copies are.'),
    backstop,
  ];
  return conditions.flatMap((condition) => condition || []);
}
