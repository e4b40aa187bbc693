import { entryOf } from '../runtime/maps.js';

export type Labels = Readonly<Record<string, string>>;

export interface Requirement {
  key: string;
  operator: string;
  values?: readonly string[];
}

export interface LabelSelector {
  matchLabels?: Labels;
  matchExpressions?: readonly Requirement[];
}

/** A label may be called `constructor`, which every object inherits. */
export function labelValue(labels: Labels, key: string): string | undefined {
  return Object.hasOwn(labels, key) ? labels[key] : undefined;
}

const LONG_LIST = 8;
const sets = new WeakMap<readonly string[], Set<string>>();

function holds(values: readonly string[], value: string): boolean {
  return values.length > LONG_LIST ? entryOf(sets, values, () => new Set(values)).has(value) : values.includes(value);
}

export function meets({ key, operator, values = [] }: Requirement, labels: Labels): boolean {
  const value = labelValue(labels, key);
  switch (operator) {
    case 'In':
      return value !== undefined && holds(values, value);
    case 'NotIn':
      return value === undefined || !holds(values, value);
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    default:
      return false;
  }
}

/** As in Kubernetes, an empty selector matches everything and an absent one nothing. */
export function matches(selector: LabelSelector | undefined, labels: Labels): boolean {
  if (!selector) return false;
  for (const key in selector.matchLabels) if (labels[key] !== selector.matchLabels[key]) return false;
  return selector.matchExpressions?.every((requirement) => meets(requirement, labels)) ?? true;
}

/** In the form that `kubectl -l` takes. */
export function describeSelector({ matchLabels = {}, matchExpressions = [] }: LabelSelector, all = '(all)'): string {
  const expressions = matchExpressions.map(({ key, operator, values = [] }) => {
    if (values.length > 0) return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
    return operator === 'Exists' ? key : `!${key}`;
  });
  return [...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`), ...expressions].join(',') || all;
}
