// Building blocks for CustomResourceDefinitions. One schema gives the TypeScript type and the CRD.
import { Type, type TSchema, type TUnsafe } from 'typebox';
import { ConditionSchema, type Condition } from './conditions.js';
import { API_GROUP, type Resource } from './resources.js';
import type { LabelSelector } from './selector.js';

const MOST_INT32 = 2_147_483_647;
const LABEL_NAME = '[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?';
const LABEL_KEY = `^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?${LABEL_NAME}$`;
const LABEL_VALUE = { type: 'string', maxLength: 63, pattern: `^(${LABEL_NAME})?$` };

export function labelKey(options: { description: string; default?: string }): TUnsafe<string> {
  return Type.Unsafe<string>({ type: 'string', maxLength: 317, pattern: LABEL_KEY, ...options });
}

export function stringMap(description: string): TUnsafe<Record<string, string>> {
  return Type.Unsafe({ type: 'object', additionalProperties: { type: 'string' }, description });
}

export function rules(...pairs: [rule: string, message: string][]): Record<string, unknown> {
  return { 'x-kubernetes-validations': pairs.map(([rule, message]) => ({ rule, message })) };
}

export function intOrString(description: string, ...rule: [rule: string, message: string]): TUnsafe<number | string> {
  return Type.Unsafe({ 'x-kubernetes-int-or-string': true, description, ...rules(rule) });
}

export function wholeNumber(minimum: number, description: string, more?: Type.TNumberOptions): Type.TInteger {
  return Type.Integer({ minimum, maximum: MOST_INT32, ...more, description });
}

export function flag(byDefault: boolean, description: string): Type.TOptional<Type.TBoolean> {
  return Type.Optional(Type.Boolean({ description: `${description} The default is ${byDefault}.` }));
}

/** A whole number from `minimum` up, or a percentage. */
export function countOrPercent(minimum: 0 | 1, description: string): TUnsafe<number | string> {
  const percent = minimum === 0 ? '^(100|[1-9]?[0-9])%$' : '^(100|[1-9][0-9]?)%$';
  const rule = `type(self) == int ? self >= ${minimum} && self <= ${MOST_INT32} : self.matches('${percent}')`;
  const message = `must be a whole number from ${minimum} up with no quotes, or a percentage from ${minimum}% to 100%`;
  return intOrString(description, rule, message);
}

export function floorSchema(description: string): TUnsafe<number | string> {
  const text = "self == 'Majority' || self.matches('^(100|[1-9]?[0-9])%$')";
  const message = 'must be a whole number from 0 up with no quotes, a percentage from 0% to 100%, or Majority';
  return intOrString(description, `type(self) == int ? self >= 0 && self <= ${MOST_INT32} : ${text}`, message);
}

export function labelSelector(description: string): TUnsafe<LabelSelector> {
  const requirement = {
    type: 'object',
    required: ['key', 'operator'],
    properties: {
      key: labelKey({ description: 'The label.' }),
      operator: { type: 'string', enum: ['In', 'NotIn', 'Exists', 'DoesNotExist'], description: 'The test.' },
      values: { type: 'array', maxItems: 1024, items: LABEL_VALUE, description: 'The values, for In and NotIn.' },
    },
    ...rules([
      "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
      'In and NotIn need values; Exists and DoesNotExist take none',
    ]),
  };
  return Type.Unsafe({
    type: 'object',
    description,
    'x-kubernetes-map-type': 'atomic',
    properties: {
      matchLabels: {
        type: 'object',
        description: 'Labels that must all be present with these values.',
        maxProperties: 64,
        additionalProperties: LABEL_VALUE,
        ...rules([`self.all(key, key.matches('${LABEL_KEY}'))`, 'every key must be a valid label key']),
      },
      matchExpressions: { type: 'array', description: 'Tests that must all pass.', maxItems: 64, items: requirement },
    },
  });
}

/** Makes a list's items distinct in this field. */
export function keyedBy(key: string): Record<string, unknown> {
  return { 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': [key] };
}

export function conditionList(description: string): TUnsafe<Condition[]> {
  return Type.Unsafe({ type: 'array', items: ConditionSchema, description, ...keyedBy('type') });
}

export interface Definition {
  resource: Resource;
  description: string;
  shortNames?: string[];
  isClusterScoped?: boolean;
  spec: TSchema;
  status?: TSchema;
  columns: { name: string; type: string; jsonPath: string; priority?: number }[];
  /** Rules about the whole object. */
  rules?: { rule: string; message: string }[];
}

export function customResourceDefinition(definition: Definition): object {
  const { resource, description, shortNames, spec, status, columns } = definition;
  const version = {
    name: 'v1',
    served: true,
    storage: true,
    subresources: status && { status: {} },
    additionalPrinterColumns: [...columns, { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' }],
    schema: {
      openAPIV3Schema: {
        type: 'object',
        description,
        required: ['spec'],
        properties: { apiVersion: Type.String(), kind: Type.String(), metadata: { type: 'object' }, spec, status },
        'x-kubernetes-validations': definition.rules,
      },
    },
  };
  const { kind, plural } = resource;
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: {
      name: `${plural}.${API_GROUP}`,
      // Deleting a CRD deletes every user's objects, so neither Helm nor Argo CD may.
      annotations: { 'helm.sh/resource-policy': 'keep', 'argocd.argoproj.io/sync-options': 'Delete=false,Prune=false' },
    },
    spec: {
      group: API_GROUP,
      scope: definition.isClusterScoped ? 'Cluster' : 'Namespaced',
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), shortNames },
      versions: [version],
    },
  };
  return JSON.parse(JSON.stringify(crd, withDefaultedFieldsOptional)) as object;
}

// The API server fills in a default, so such a field is always there for us but optional for users.
function withDefaultedFieldsOptional(_key: string, value: unknown): unknown {
  const { required, properties } = (value ?? {}) as { required?: string[]; properties?: Record<string, object> };
  if (!required || !properties) return value;
  const stillRequired = required.filter((name) => !('default' in (properties[name] ?? {})));
  return { ...(value as object), required: stillRequired.length > 0 ? stillRequired : undefined };
}
