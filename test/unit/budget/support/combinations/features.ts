// What a history has switched on, drawn at random, and the objects that say so.
import { ZONE_LABEL } from '../../../../../src/topology/zone.js';
import { budget } from '../objects.js';

export const ZONES = ['a', 'b', 'c'];
export const PASS_TAINT = 'doomed';
export const OPERATOR = 'operator';

// Each is open for half of every hour, so that a quarter has both open, either or neither.
export const WINDOW_STARTS = { budget: 0, policy: 15 };
const [BUDGET_WINDOWS, POLICY_WINDOWS] = Object.values(WINDOW_STARTS).map((minute) => [
  { schedule: `${minute} * * * *`, duration: '30m' },
]);
const CHECK = {
  name: 'green',
  object: { apiVersion: 'example.com/v1', kind: 'Health', name: 'app' },
  expect: { field: 'colour', in: ['green'] },
  periodSeconds: 1,
};
const COPIES = {
  name: 'streams',
  httpGet: { port: 80 },
  field: '[*]',
  groupBy: ['name'],
  minAvailable: 'Majority',
  periodSeconds: 1,
};

export type Random = (bound: number) => number;
export type AppFeatures = ReturnType<typeof drawApp>;
export type PolicyFeatures = ReturnType<typeof drawPolicy>;

export function pick<T>(random: Random, choices: readonly T[]) {
  return choices[random(choices.length)];
}

/** One workload, alone in its namespace. */
export function drawApp(random: Random, namespace: string) {
  const oneIn = (times: number) => random(times) === 0;
  const kind = pick(random, ['StatefulSet', 'Deployment']);
  const warns = oneIn(7);
  const replaceFirst = kind === 'Deployment' && !warns && oneIn(3);
  const builtInRoom = oneIn(4) ? 1 + random(2) : undefined;
  const rules = {
    warns,
    replaceFirst,
    maxUnavailable: pick(random, [replaceFirst ? 0 : 1, 2, '50%', '100%']),
    minAvailable: pick(random, [undefined, undefined, 'Majority', '80%']),
    hasCheck: oneIn(2),
    hasCopies: kind === 'StatefulSet' && oneIn(2),
    hasWindows: oneIn(2),
    backstop: !builtInRoom && oneIn(3),
    guardsDeletes: oneIn(2),
  };
  return { namespace, kind, podsPerZone: 2 + random(2), builtInRoom, budget: oneIn(5) ? undefined : rules };
}

export function drawPolicy(random: Random, name: string, namespaces: string[]) {
  const oneIn = (times: number) => random(times) === 0;
  return {
    name,
    onlyNamespace: oneIn(3) ? pick(random, namespaces) : undefined,
    warns: oneIn(6),
    frozen: oneIn(8),
    onlyZones: oneIn(5) ? ZONES.toSpliced(random(3), 1) : undefined,
    hasWindows: oneIn(2),
    sameZone: oneIn(3),
  };
}

export function budgetSpec(rules: AppFeatures['budget']) {
  return budget({
    enforcement: rules.warns ? 'Warn' : 'Enforce',
    maxUnavailable: rules.maxUnavailable,
    minAvailable: rules.minAvailable,
    replaceFirst: rules.replaceFirst,
    backstop: rules.backstop,
    checks: rules.hasCheck ? [CHECK] : undefined,
    copies: rules.hasCopies ? [COPIES] : undefined,
    windows: rules.hasWindows ? BUDGET_WINDOWS : undefined,
    guardDeletes: rules.guardsDeletes ? [{ kind: 'User', name: OPERATOR }] : undefined,
  }).spec;
}

export function policySpec({ onlyNamespace, warns, frozen, onlyZones, hasWindows, sameZone }: PolicyFeatures) {
  return {
    namespaceSelector: onlyNamespace ? { matchLabels: { 'kubernetes.io/metadata.name': onlyNamespace } } : {},
    topologyKey: ZONE_LABEL,
    enforcement: warns ? 'Warn' : 'Enforce',
    windows: hasWindows ? POLICY_WINDOWS : undefined,
    frozen,
    onlyZones,
    sameZone,
  };
}
