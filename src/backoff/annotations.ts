import type { V1Container } from '@kubernetes/client-node';
import { DEFAULT_CURVE, FALLBACKS, RANGES, type Curve } from './curve.js';

export type Annotations = Readonly<Record<string, string>>;
export type Field = keyof Curve;

export const POLICY_ANNOTATION = 'zonewarden.io/backoff-policy';

export const ANNOTATION_OF: Readonly<Record<Field, string>> = {
  initialSeconds: 'zonewarden.io/backoff-initial-seconds',
  factor: 'zonewarden.io/backoff-factor',
  maxSeconds: 'zonewarden.io/backoff-max-seconds',
  burst: 'zonewarden.io/backoff-burst',
  resetSeconds: 'zonewarden.io/backoff-reset-seconds',
  cleanExitSeconds: 'zonewarden.io/backoff-clean-exit-seconds',
  fallback: 'zonewarden.io/backoff-fallback',
};

export const FIELDS = Object.keys(DEFAULT_CURVE) as Field[];

const KEYS = [POLICY_ANNOTATION, ...Object.values(ANNOTATION_OF)];
const MIRROR_ANNOTATION = 'kubernetes.io/config.mirror';
// Number() alone would also take '', ' ' and '0x10'.
const DECIMAL = /^(\d{1,30}(\.\d{0,30})?|\.\d{1,30})(e[+-]?\d{1,3})?$/i;

export function hasBackoffAnnotation(annotations: Annotations): boolean {
  return KEYS.some((key) => annotations[key] !== undefined);
}

type OwnRules = { restartPolicy?: string; restartPolicyRules?: unknown[] };
type Restartable = { restartPolicy?: string; containers?: OwnRules[]; initContainers?: OwnRules[] };

/** A change to a mirror pod never reaches its containers, and those of the other kind are never restarted. */
export function isLeftAlone(annotations: Annotations, spec: Restartable | undefined): boolean {
  const { containers = [], initContainers = [] } = spec ?? {};
  const hasOwnRule =
    containers.some(({ restartPolicy = 'Never' }) => restartPolicy !== 'Never') ||
    [...containers, ...initContainers].some(({ restartPolicyRules }) => restartPolicyRules?.length);
  return annotations[MIRROR_ANNOTATION] !== undefined || (spec?.restartPolicy === 'Never' && !hasOwnRule);
}

/** The kubelet's rule: a matching restart rule, or else the container's own policy, or else the pod's. */
export function restartsOn(
  exitCode: number,
  { restartPolicy, restartPolicyRules = [] }: Pick<V1Container, keyof OwnRules>,
  podPolicy: string | undefined,
): boolean {
  const isRuled = restartPolicyRules.some(
    ({ exitCodes }) => (exitCodes?.values ?? []).includes(exitCode) === (exitCodes?.operator === 'In'),
  );
  const policy = restartPolicy ?? podPolicy;
  return isRuled || (policy !== 'Never' && (policy !== 'OnFailure' || exitCode !== 0));
}

function parse(field: Field, text: string): Curve[Field] | undefined {
  if (field === 'fallback') return FALLBACKS.find((choice) => choice === text);
  const value = DECIMAL.test(text) ? Number(text) : NaN;
  const { minimum, maximum } = RANGES[field];
  return value >= minimum && value <= maximum && (field !== 'burst' || Number.isInteger(value)) ? value : undefined;
}

/** The values that are there and valid. */
export function validValues(annotations: Annotations): Partial<Curve> {
  const values: Partial<Record<Field, Curve[Field]>> = {};
  for (const field of FIELDS) {
    const value = parse(field, annotations[ANNOTATION_OF[field]] ?? '');
    if (value !== undefined) values[field] = value;
  }
  return values as Partial<Curve>;
}

export function expectation(field: Field): string {
  if (field === 'fallback') return FALLBACKS.join(' or ');
  const { minimum, maximum } = RANGES[field];
  return `a ${field === 'burst' ? 'whole ' : ''}number from ${minimum} to ${maximum}`;
}
