export const RULE_IDS = [
  'host-port-surge',
  'rwo-volume-surge',
  'anti-affinity-surge',
  'control-plane-last-copy',
  'spread-surge',
  'capacity-surge',
  'quota-surge',
] as const;
export type RuleId = (typeof RULE_IDS)[number];

export const MODES = ['enforce', 'repair', 'warn', 'off'] as const;
export type Mode = (typeof MODES)[number];

/** On a namespace. */
export const MODE_LABEL = 'zonewarden.io/surge';

/** On a workload whose strategy was mended. */
export const REPAIR_ANNOTATION = 'zonewarden.io/surge-repair';

/** On a workload. Its value is the reason. */
export function waiverAnnotation(rule: RuleId): string {
  return `zonewarden.io/allow-${rule}`;
}
