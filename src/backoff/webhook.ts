import { Type } from 'typebox';
import type { Outcome, Webhook } from '../feature/admission.js';
import { annotationPatch } from '../feature/annotation-patch.js';
import type { Collection } from '../kube/collection.js';
import { excessAmong } from '../kube/limits.js';
import { BACKOFF_POLICIES } from '../kube/resources.js';
import { matches, type Labels } from '../kube/selector.js';
import { truncate } from '../runtime/text.js';
import { validator } from '../runtime/validation.js';
import {
  ANNOTATION_OF,
  expectation,
  FIELDS,
  isLeftAlone,
  POLICY_ANNOTATION,
  validValues,
  type Annotations,
  type Field,
  hasBackoffAnnotation,
} from './annotations.js';
import { DEFAULT_CURVE } from './curve.js';
import { describeObstacle } from './obstacle.js';
import type { Policy } from './schema.js';

// The API server refuses an object whose annotations are larger.
const MOST_ANNOTATION_BYTES = 256 * 1024;
const MOST_CHARACTERS_QUOTED = 40;

const StringMap = Type.Optional(
  Type.Unsafe<Record<string, string> | null>({ type: ['object', 'null'], additionalProperties: { type: 'string' } }),
);

const Amounts = Type.Optional(Type.Record(Type.String(), Type.Unknown()));
const Resources = Type.Optional(Type.Object({ requests: Amounts, limits: Amounts }));
const Containers = Type.Optional(
  Type.Array(
    Type.Object({
      resources: Resources,
      restartPolicy: Type.Optional(Type.String()),
      restartPolicyRules: Type.Optional(Type.Array(Type.Unknown())),
    }),
  ),
);

const parsePod = validator(
  Type.Object({
    metadata: Type.Object({ labels: StringMap, annotations: StringMap }),
    spec: Type.Optional(
      Type.Object({
        restartPolicy: Type.Optional(Type.String()),
        containers: Containers,
        initContainers: Containers,
        resources: Resources,
      }),
    ),
  }),
  'the Pod',
);

/** The oldest policy that selects the pod. Creation times are whole seconds, so the name breaks a tie. */
function policyFor(policies: Iterable<Policy>, labels: Labels): Policy | undefined {
  return [...policies]
    .filter(({ spec }) => matches(spec.selector, labels))
    .sort((left, right) => left.createdAt - right.createdAt || (left.name < right.name ? -1 : 1))[0];
}

function badValueWarning(field: Field, text: string, policy: Policy | undefined): string {
  const instead = policy ? `${policy.spec[field]} from BackoffPolicy ${policy.name}` : `${DEFAULT_CURVE[field]}`;
  const quoted = truncate(text, MOST_CHARACTERS_QUOTED);
  return `${ANNOTATION_OF[field]}: "${quoted}" is not ${expectation(field)}. Using ${instead}`;
}

function sizeOf(annotations: Annotations): number {
  return Object.entries(annotations).reduce((sum, [key, value]) => sum + Buffer.byteLength(key + value), 0);
}

/** Gives a new pod its policy's values, wherever it has no valid one of its own. It never refuses. */
export function annotate(object: unknown, policies: Iterable<Policy>): Outcome {
  const { metadata, spec } = parsePod(object);
  const annotations = metadata.annotations ?? {};
  if (isLeftAlone(annotations, spec)) return { verdict: 'allowed', reason: 'LeftAlone' };

  const policy = policyFor(policies, metadata.labels ?? {});
  const own = validValues(annotations);
  const lacking = FIELDS.filter((field) => own[field] === undefined);
  const warnings = lacking.flatMap((field) => {
    const text = annotations[ANNOTATION_OF[field]];
    return text === undefined ? [] : [badValueWarning(field, text, policy)];
  });
  const all = [spec, ...(spec?.containers ?? []), ...(spec?.initContainers ?? [])];
  const isBestEffort = all.every((each) =>
    [each?.resources?.requests, each?.resources?.limits].every((amounts) => !amounts?.cpu && !amounts?.memory),
  );
  if (spec?.containers?.length && isBestEffort && (policy ?? hasBackoffAnnotation(annotations)))
    warnings.push(`its containers cannot be restarted early: ${describeObstacle({ reason: 'BestEffort' })}`);
  const allow = (reason: string): Outcome =>
    warnings.length > 0 ? { verdict: 'warned', reason, warnings } : { verdict: 'allowed', reason };
  if (!policy) return allow('NoPolicy');

  const wanted = Object.fromEntries(lacking.map((field) => [ANNOTATION_OF[field], `${policy.spec[field]}`]));
  if (lacking.length > 0 || !annotations[POLICY_ANNOTATION]) wanted[POLICY_ANNOTATION] = policy.name;
  if (sizeOf({ ...annotations, ...wanted }) > MOST_ANNOTATION_BYTES) {
    const warning = `BackoffPolicy ${policy.name} was not applied: the pod's annotations would be over 256 KiB`;
    return { verdict: 'warned', reason: 'NoRoom', warnings: [warning] };
  }
  const patch = annotationPatch(metadata.annotations, wanted);
  return { ...allow('Annotated'), patch, details: { policy: policy.name } };
}

function notApplied(reason: string, cause: string): Outcome {
  return { verdict: 'warned', reason, warnings: [`no BackoffPolicy was applied: ${cause}`] };
}

export function backoffWebhook(policies: Collection<Policy>): Webhook {
  return {
    review({ operation = 'CREATE', kind, subResource, namespace = '', object }) {
      const isNewPod = operation === 'CREATE' && !subResource && (kind?.kind ?? 'Pod') === 'Pod';
      if (!isNewPod) return { verdict: 'allowed', reason: 'LeftAlone' };
      const excess = excessAmong(BACKOFF_POLICIES, policies.in(namespace));
      return excess ? notApplied('OverLimit', excess) : annotate(object, policies.in(namespace).values());
    },
    fallback: (_request, reason, cause) => notApplied(reason, cause),
  };
}
