import { Type, type Static } from 'typebox';
import {
  conditionList,
  countOrPercent,
  labelKey,
  labelSelector,
  rules,
  wholeNumber,
  type Definition,
} from '../kube/definition.js';
import { trimSpecified, type KubeObject, type Specified } from '../kube/identity.js';
import { withBoundedSelector } from '../kube/limits.js';
import { ZONE_ROLLOUTS } from '../kube/resources.js';
import { ZONE_LABEL } from '../topology/zone.js';

const time = (description: string): Type.TString => Type.String({ format: 'date-time', description });

const SpecSchema = Type.Object(
  {
    selector: labelSelector('The StatefulSets to roll, by their own labels: one across zones, or one a zone.'),
    maxUnavailable: countOrPercent(1, "The largest batch: a number, or a share of the zone's pods, rounded up."),
    topologyKey: labelKey({ default: ZONE_LABEL, description: 'The node label whose values are the zones.' }),
    growthFactor: Type.Number({
      minimum: 0,
      maximum: 1000,
      default: 2,
      description:
        'How fast batches grow from one pod: 2 gives 1, 2, 4 and so on. 0 takes full batches from the start.',
      ...rules(['self == 0.0 || self >= 1.0', 'must be 0, or at least 1']),
    }),
    settleSeconds: wholeNumber(0, 'How long to wait after one zone is Ready before starting on the next.', {
      default: 0,
    }),
    progressDeadlineSeconds: wholeNumber(
      1,
      'How long the rollout may make no progress before it is reported as stalled.',
      { default: 600 },
    ),
    paused: Type.Boolean({ default: false, description: 'While true, no pod is evicted.' }),
  },
  { description: 'Which StatefulSets to roll, and how fast.' },
);

const TargetSchema = Type.Object({
  name: Type.String({ description: "The StatefulSet's name." }),
  uid: Type.String({ description: "The StatefulSet's UID." }),
  generation: Type.Integer({ description: 'The generation of the StatefulSet that this status describes.' }),
  revision: Type.String({ description: 'The revision that its pods are brought to.' }),
});

const BatchSchema = Type.Object(
  {
    zone: Type.String({ description: 'The zone of all its pods.' }),
    isRepair: Type.Boolean({ description: 'Whether its pods were not Ready when they were chosen.' }),
    startedAt: time('When it was chosen.'),
    pods: Type.Array(
      Type.Object({
        name: Type.String({ description: "The pod's name." }),
        uid: Type.String({ description: 'The UID of the pod to replace.' }),
      }),
      { description: 'In the order of eviction.' },
    ),
  },
  { description: 'The pods being replaced. A pod is recorded here before it is evicted.' },
);

const AnnouncementSchema = Type.Object({
  name: Type.String({ description: "The StatefulSet's name." }),
  generation: Type.Integer({ description: 'The generation that it is about to have.' }),
  at: time('When the change was admitted.'),
});

const StatusSchema = Type.Partial(
  Type.Object({
    observedGeneration: Type.Integer({ description: 'The generation of the spec that this status describes.' }),
    phase: Type.String({ description: 'What the rollout is doing, in one word.' }),
    zone: Type.String({ description: 'The zone being rolled, or the next one.' }),
    progress: Type.String({ description: 'Updated pods out of expected pods.' }),
    expectedPods: Type.Integer({ description: 'Pods that the rolled StatefulSets want.' }),
    updatedPods: Type.Integer({ description: 'Those that exist at the wanted revision, Ready or not.' }),
    statefulSets: Type.Array(TargetSchema, { description: 'The StatefulSets that are rolled.' }),
    announced: Type.Array(AnnouncementSchema, { description: 'Template changes that are not stored yet.' }),
    revisedAt: time('When a new revision was last seen.'),
    rampStep: Type.Integer({ description: 'How many batches of Ready pods this revision has had.' }),
    batch: BatchSchema,
    lastBatch: Type.Object(
      {
        zone: Type.String({ description: 'Its zone.' }),
        recoveredAt: Type.Optional(time('When all pods were available again. settleSeconds counts from here.')),
      },
      { description: 'The latest batch that is over.' },
    ),
    calledOff: Type.Object(
      { zone: Type.String({ description: 'Their zone.' }), at: time('When they were called off.') },
      { description: 'Evictions that were called off, but may still be on their way.' },
    ),
    lastProgress: Type.Object(
      {
        at: time('When it was.'),
        updatedPods: Type.Integer({ description: 'Updated pods at the time. Only more than these are progress.' }),
      },
      { description: 'progressDeadlineSeconds counts from here. Absent while the deadline does not run.' },
    ),
    podsVersion: Type.String({ description: 'A replica whose view of pods is older than this does nothing.' }),
    conditions: conditionList('Complete, Progressing and Accepted.'),
  }),
  { description: 'How far the rollout is. It resumes from here after a restart.' },
);

export type RolloutSpec = Static<typeof SpecSchema>;
export type RolloutStatus = Static<typeof StatusSchema>;
export type Target = Static<typeof TargetSchema>;
export type Batch = Static<typeof BatchSchema>;

export type Rollout = Required<Specified<RolloutSpec, RolloutStatus>> & { isDeleted: boolean };

export type RawRollout = KubeObject & { spec: RolloutSpec; status?: RolloutStatus };

export function trimRollout(raw: RawRollout): Rollout {
  const isDeleted = raw.metadata?.deletionTimestamp !== undefined;
  return { ...trimSpecified(raw), isDeleted, spec: withBoundedSelector(raw.spec), status: raw.status ?? {} };
}

export function isComplete({ conditions }: RolloutStatus): boolean {
  return conditions?.some(({ type, status }) => type === 'Complete' && status === 'True') ?? false;
}

export const DEADLINE_EXCEEDED = 'ProgressDeadlineExceeded';

export function isStalled({ conditions }: RolloutStatus): boolean {
  return conditions?.some(({ type, reason }) => type === 'Progressing' && reason === DEADLINE_EXCEEDED) ?? false;
}

export const ROLLOUT_DEFINITION: Definition = {
  resource: ZONE_ROLLOUTS,
  description:
    'A ZoneRollout updates the pods of OnDelete StatefulSets in growing batches, one zone at a time, through the ' +
    'eviction API.',
  spec: SpecSchema,
  status: StatusSchema,
  columns: [
    { name: 'Phase', type: 'string', jsonPath: '.status.phase' },
    { name: 'Zone', type: 'string', jsonPath: '.status.zone' },
    { name: 'Progress', type: 'string', jsonPath: '.status.progress' },
    { name: 'Max unavailable', type: 'string', jsonPath: '.spec.maxUnavailable', priority: 1 },
    { name: 'Message', type: 'string', jsonPath: '.status.conditions[?(@.type=="Progressing")].message', priority: 1 },
  ],
};
