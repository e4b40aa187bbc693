import { Type, type Static } from 'typebox';
import { conditionList, labelSelector, rules, type Definition } from '../kube/definition.js';
import { trimSpecified, type KubeObject, type Specified } from '../kube/identity.js';
import { withBoundedSelector } from '../kube/limits.js';
import { BACKOFF_POLICIES } from '../kube/resources.js';
import { DEFAULT_CURVE, FALLBACKS, RANGES } from './curve.js';

function bounded(field: keyof typeof RANGES, description: string): Type.TNumberOptions {
  return { ...RANGES[field], default: DEFAULT_CURVE[field], description };
}

const SpecSchema = Type.Object(
  {
    selector: labelSelector('The new pods to annotate. An empty selector selects every pod of the namespace.'),
    initialSeconds: Type.Number(bounded('initialSeconds', 'The first delay after a failure.')),
    factor: Type.Number(bounded('factor', 'Each further failure multiplies the delay by this.')),
    maxSeconds: Type.Number(
      bounded('maxSeconds', "The longest delay after a failure. Where the kubelet's own is shorter, that applies."),
    ),
    burst: Type.Integer(bounded('burst', 'How many failures are restarted at once before the delays begin.')),
    resetSeconds: Type.Number(bounded('resetSeconds', 'Running this long forgets past failures.')),
    cleanExitSeconds: Type.Number(bounded('cleanExitSeconds', 'The delay after exit code 0, which is no failure.')),
    fallback: Type.Enum(FALLBACKS, {
      type: 'string',
      default: DEFAULT_CURVE.fallback,
      description: 'Where a container cannot be restarted in place: do nothing, or evict a pod that has a controller.',
    }),
  },
  {
    description: 'Which pods, and how soon their containers restart.',
    ...rules([
      'self.initialSeconds <= self.maxSeconds',
      `initialSeconds must not be above maxSeconds, which is ${DEFAULT_CURVE.maxSeconds} by default`,
    ]),
  },
);

const StatusSchema = Type.Partial(
  Type.Object({
    observedGeneration: Type.Integer({ description: 'The generation of the spec that this status describes.' }),
    pods: Type.Integer({ description: 'Pods whose annotations name this policy.' }),
    blockedPods: Type.Integer({ description: 'Those with a container that could not be restarted early.' }),
    problems: Type.String({ description: 'The reasons why pods are blocked.' }),
    conditions: conditionList('Effective is False while a pod is blocked, and then gives the remedy.'),
  }),
  { description: 'A report. Restarts are never decided from it.' },
);

export type PolicySpec = Static<typeof SpecSchema>;
export type PolicyStatus = Static<typeof StatusSchema>;

export type Policy = Specified<PolicySpec, PolicyStatus> & { createdAt: number };

export function trimPolicy(raw: KubeObject & { spec: PolicySpec; status?: PolicyStatus }): Policy {
  const createdAt = Date.parse(raw.metadata?.creationTimestamp ?? '') || 0;
  return { ...trimSpecified(raw), createdAt, spec: withBoundedSelector(raw.spec) };
}

export const BACKOFF_DEFINITION: Definition = {
  resource: BACKOFF_POLICIES,
  description:
    "A BackoffPolicy restarts the containers of new pods sooner than the kubelet's crash-loop back-off would.",
  spec: SpecSchema,
  status: StatusSchema,
  columns: [
    { name: 'Initial', type: 'number', jsonPath: '.spec.initialSeconds' },
    { name: 'Max', type: 'number', jsonPath: '.spec.maxSeconds' },
    { name: 'Pods', type: 'integer', jsonPath: '.status.pods' },
    { name: 'Blocked', type: 'integer', jsonPath: '.status.blockedPods' },
    { name: 'Problems', type: 'string', jsonPath: '.status.problems' },
    { name: 'Fallback', type: 'string', jsonPath: '.spec.fallback', priority: 1 },
  ],
};
