import { toConditions, unless } from '../../kube/conditions.js';
import { labelValue } from '../../kube/selector.js';
import { listSome, naturally } from '../../runtime/text.js';
import { Ahead } from '../policy/ahead.js';
import { governs } from '../policy/policies.js';
import type { BudgetState } from '../state/state.js';
import { windowState } from '../windows.js';
import type { ZonePolicy, ZonePolicyStatus } from '../zone-policy.js';
import { unreadableWindow, WINDOWS_VALID } from './conditions.js';
import { serverSettingsOf } from './status.js';

export function policyStatus(state: BudgetState, policy: ZonePolicy): ZonePolicyStatus {
  const { spec, status, generation } = policy;
  const { topology, clock } = state;
  const window = windowState(spec.windows, clock.wallTime());
  const namespaces = [...topology.namespaces.all()].filter(({ name }) => governs(state, policy, name)).length;
  const zones = new Set([...topology.nodes.all()].flatMap(({ labels }) => labelValue(labels, spec.topologyKey) ?? []));
  const absent = spec.onlyZones?.filter((zone) => !zones.has(zone)) ?? [];
  const conditions = [
    unless(
      'NamespacesSelected',
      namespaces === 0 && ['NoNamespaces', 'The selector selects no namespace.'],
      'The selector selects namespaces.',
    ),
    unless(WINDOWS_VALID, unreadableWindow(window), 'Every window can be read.'),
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
    namespaces,
    serverSettings: serverSettingsOf(state),
    disruptedZones: listSome([...new Ahead(state).lostZones(policy).keys()].sort(naturally)) || 'none',
    problems: conditions.flatMap(({ holds, reason }) => (holds ? [] : reason)).join(',') || 'none',
    conditions: toConditions(conditions, status?.conditions, generation, new Date(clock.wallTime())),
    ...(status?.claim && { claim: status.claim }),
  };
}
