import { Type, type Static } from 'typebox';
import {
  conditionList,
  countOrPercent,
  flag,
  floorSchema,
  labelKey,
  labelSelector,
  wholeNumber,
  type Definition,
} from '../kube/definition.js';
import type { Notice } from '../kube/events.js';
import { trimSpecified, type KubeObject, type Specified } from '../kube/identity.js';
import { withBoundedSelector } from '../kube/limits.js';
import { ZONE_BUDGETS } from '../kube/resources.js';
import { ZONE_LABEL } from '../topology/zone.js';
import { ChecksSchema } from './check.js';
import { CopiesSchema, StoredCopiesSchema } from './copies.js';
import { HistorySchema } from './history.js';
import { basisOf, RosterSchema, type Roster } from './roster.js';
import { SubjectsSchema } from './subjects.js';
import { WindowsSchema } from './windows.js';
import { EnforcementSchema, ServerSettingsSchema } from './zone-policy.js';

const SpecSchema = Type.Object(
  {
    selector: labelSelector('The pods to protect. An empty selector selects every pod of the namespace.'),
    maxUnavailable: countOrPercent(
      0,
      "How many pods of one zone may be unavailable: a number, or a share of that zone's expected pods, rounded up. " +
        '0 forbids evicting any Ready pod.',
    ),
    minAvailable: Type.Optional(
      floorSchema(
        'How many pods must stay available in all zones together: a number, a share of the expected pods, rounded ' +
          'up, or Majority. With a partitionKey it holds for each partition.',
      ),
    ),
    copies: Type.Optional(CopiesSchema),
    checks: Type.Optional(ChecksSchema),
    windows: Type.Optional(WindowsSchema),
    backstop: flag(
      false,
      'Keeps a PodDisruptionBudget of one pod over the pods that Zonewarden has not released, so that they are ' +
        'protected while it is down.',
    ),
    replaceFirst: flag(
      false,
      "The eviction of a Deployment's Ready pod starts its replacement, and passes once that is available.",
    ),
    guardDeletes: Type.Optional(SubjectsSchema),
    toleratedUnavailable: Type.Optional(
      countOrPercent(
        0,
        "How many losses that no eviction caused leave a zone undisrupted: a number, or a share of that zone's " +
          'expected pods, rounded down. They still count towards maxUnavailable. The default is 0.',
      ),
    ),
    topologyKey: labelKey({
      default: ZONE_LABEL,
      description: 'The node label whose values are the zones. Any label works: a rack, a power domain.',
    }),
    zoneLabel: Type.Optional(
      labelKey({ description: "A pod label whose values are the zones, in place of its node's topologyKey." }),
    ),
    maxDisruptedZones: wholeNumber(1, 'How many zones may have unavailable pods at the same time.', { default: 1 }),
    unhealthyPodEvictionPolicy: Type.Enum(['AlwaysAllow', 'IfHealthyBudget'], {
      type: 'string',
      default: 'AlwaysAllow',
      description: 'When a running pod that is not Ready may be evicted: always, or only while the budget is met.',
    }),
    enforcement: EnforcementSchema,
    settleSeconds: Type.Optional(
      wholeNumber(0, 'Another zone opens only this long after the last one has recovered. The default is 0.'),
    ),
    partitionKey: Type.Optional(
      labelKey({
        description:
          'A pod label, such as apps.kubernetes.io/pod-index. The budget applies to each of its values separately. ' +
          'The pods that lack it are one more partition.',
      }),
    ),
    autoscalerHints: flag(true, 'Whether to keep autoscalers off the nodes whose pods this budget would refuse.'),
    expectedPods: Type.Optional(
      wholeNumber(
        1,
        'How many pods the selector should find in all. Set it for bare pods and for owners that do not say how ' +
          'many they want, so that a missing pod is noticed.',
      ),
    ),
  },
  { description: 'Which pods to protect, and how much may be down at once.' },
);

const ZoneStatusSchema = Type.Object({
  name: Type.String({ description: 'The value of the topology label. A name in brackets is not a real zone.' }),
  expected: Type.Integer({ description: 'Pods that belong in the zone, missing ones included.' }),
  healthy: Type.Integer({ description: 'Pods that are Ready and whose eviction has not been approved.' }),
  allowed: Type.Integer({ description: 'Ready pods that could be evicted from the zone now.' }),
  groupsAtRisk: Type.Optional(
    Type.Integer({ description: "With copies: how many groups the zone's loss would break." }),
  ),
  unavailable: Type.Optional(Type.Array(Type.String(), { description: 'The first few of the pods awaited.' })),
});

const StatusSchema = Type.Partial(
  Type.Object({
    observedGeneration: Type.Integer({ description: 'The generation of the spec that this status describes.' }),
    expectedPods: Type.Integer({ description: 'Expected pods in all zones.' }),
    healthyPods: Type.Integer({ description: 'Healthy pods in all zones.' }),
    disruptedZones: Type.String({ description: 'The zones that have an unavailable pod.' }),
    problems: Type.String({ description: 'The reasons of the conditions that are False.' }),
    zones: Type.Array(ZoneStatusSchema, { description: 'The counts of each zone.' }),
    conditions: conditionList('Each is True when all is well, and False where the budget is not doing its job.'),
    ordinaryDeployments: Type.Array(Type.String(), {
      description: 'With replaceFirst: the Deployments whose pods cannot overlap.',
    }),
    zonesLostTogether: Type.Array(Type.String(), {
      description: 'The zones that are down, if they are more than the budget allows. A first start is no loss.',
    }),
    history: HistorySchema,
    recorded: Type.String({
      description: 'The ends of the UIDs of the latest pods in the history, so that none counts twice.',
    }),
    roster: RosterSchema,
    copies: StoredCopiesSchema,
    serverSettings: ServerSettingsSchema,
  }),
  { description: 'A report, and the roster that a new process starts from.' },
);

export type BudgetSpec = Static<typeof SpecSchema>;
export type BudgetStatus = Static<typeof StatusSchema>;
export type ZoneStatus = Static<typeof ZoneStatusSchema>;
export type Budget = Specified<BudgetSpec, BudgetStatus>;

export function trimBudget(raw: KubeObject & Pick<Budget, 'spec' | 'status'>, previous?: Budget): Budget {
  const budget = trimSpecified(raw, previous);
  return budget.spec === previous?.spec ? budget : { ...budget, spec: withBoundedSelector(budget.spec) };
}

export function referenceTo({ namespace, name, uid }: Budget): Notice['about'] {
  return { apiVersion: ZONE_BUDGETS.apiVersion, kind: ZONE_BUDGETS.kind, namespace, name, uid };
}

/** The stored roster, unless it was made for another selector or other keys. */
export function rosterOf({ spec, status }: Budget): Roster | undefined {
  return status?.roster?.basis === basisOf(spec) ? status.roster : undefined;
}

export const BUDGET_DEFINITION: Definition = {
  resource: ZONE_BUDGETS,
  shortNames: ['zdb'],
  description:
    'A ZoneDisruptionBudget lets evictions take many pods from one zone at once, and none from the other zones ' +
    'until that zone has recovered.',
  spec: SpecSchema,
  status: StatusSchema,
  columns: [
    { name: 'Max unavailable', type: 'string', jsonPath: '.spec.maxUnavailable' },
    { name: 'Expected', type: 'integer', jsonPath: '.status.expectedPods' },
    { name: 'Healthy', type: 'integer', jsonPath: '.status.healthyPods' },
    { name: 'Disrupted zones', type: 'string', jsonPath: '.status.disruptedZones' },
    { name: 'Problems', type: 'string', jsonPath: '.status.problems' },
    { name: 'Min available', type: 'string', jsonPath: '.spec.minAvailable', priority: 1 },
    { name: 'Topology key', type: 'string', jsonPath: '.spec.topologyKey', priority: 1 },
    { name: 'Enforcement', type: 'string', jsonPath: '.spec.enforcement', priority: 1 },
  ],
};
