import { toConditions, unless, type ConditionInput } from '../../kube/conditions.js';
import { labelValue } from '../../kube/selector.js';
import { listSome, naturally } from '../../runtime/text.js';
import { Ahead } from '../policy/ahead.js';
import { governs, isGoverned } from '../policy/policies.js';
import type { BudgetState } from '../state/state.js';
import { windowState } from '../windows.js';
import type { ZonePolicy, ZonePolicyStatus } from '../zone-policy.js';
import { unusedKeys, windowsCondition } from './conditions.js';
import { serverSettingsOf } from './status.js';

function podsSelected({ topology }: BudgetState, policy: ZonePolicy, namespaces: { name: string }[]): ConditionInput {
  const pods = namespaces.flatMap(({ name }) => [...topology.pods.in(name).values()]);
  const unused = unusedKeys(policy.spec.podSelector ?? {}, 'pod there', pods);
  const isIdle = !pods.some((pod) => isGoverned(policy, pod));
  return unless(
    'PodsSelected',
    isIdle && ['NoPods', `The podSelector selects no pods.${unused}`],
    `The podSelector selects pods.${unused}`,
  );
}

export function policyStatus(state: BudgetState, policy: ZonePolicy): ZonePolicyStatus {
  const { spec, status, generation } = policy;
  const { topology, clock } = state;
  const window = windowState(spec.windows, clock.wallTime());
  const all = [...topology.namespaces.all()];
  const namespaces = all.filter(({ name }) => governs(state, policy, name));
  const unused = unusedKeys(spec.namespaceSelector, 'namespace', all);
  const zones = new Set([...topology.nodes.all()].flatMap(({ labels }) => labelValue(labels, spec.topologyKey) ?? []));
  const absent = spec.onlyZones?.filter((zone) => !zones.has(zone)) ?? [];
  const conditions = [
    unless(
      'NamespacesSelected',
      namespaces.length === 0 && ['NoNamespaces', `The selector selects no namespace.${unused}`],
      `The selector selects namespaces.${unused}`,
    ),
    ...(spec.podSelector ? [podsSelected(state, policy, namespaces)] : []),
    windowsCondition(window),
    unless(
      'ZonesKnown',
      zones.size === 0
        ? ['NodesLackLabel', `No node has the label ${spec.topologyKey}.`]
        : absent.length > 0 && ['UnknownZone', `No node is in zone ${listSome(absent)}.`],
      'Nodes have the label, and each of onlyZones has some.',
    ),
    unless(
      'Enforced',
      spec.enforcement === 'Warn' && ['WarnOnly', 'Evictions are reported and never refused.'],
      'Evictions that break the policy are refused.',
    ),
  ];
  const opensAt = window.closure?.opensAt;
  return {
    observedGeneration: generation,
    state: spec.frozen ? 'Frozen' : window.closure ? 'Closed' : 'Open',
    ...(opensAt && { nextWindow: new Date(opensAt).toISOString().replace('.000', '') }),
    namespaces: namespaces.length,
    serverSettings: serverSettingsOf(state),
    disruptedZones: listSome([...new Ahead(state).lostZones(policy).keys()].sort(naturally)) || 'none',
    problems: conditions.flatMap(({ holds, reason }) => (holds ? [] : reason)).join(',') || 'none',
    conditions: toConditions(conditions, status?.conditions, generation, new Date(clock.wallTime())),
    ...(status?.claim && { claim: status.claim }),
  };
}
