import { toConditions, type ConditionInput } from '../../kube/conditions.js';
import { listSome, naturally } from '../../runtime/text.js';
import { governs, PolicyJudge } from '../state/policies.js';
import type { BudgetState } from '../state/state.js';
import { windowState } from '../windows.js';
import type { ZonePolicy, ZonePolicyStatus } from '../zone-policy.js';
import { unreadableWindow, WINDOWS_VALID } from './conditions.js';

function condition(
  type: string,
  problem: readonly [string, string] | false | undefined,
  allIsWell: string,
): ConditionInput {
  const [reason, message] = problem || ['AsExpected', allIsWell];
  return { type, holds: !problem, reason, message };
}

export function policyStatus(state: BudgetState, policy: ZonePolicy): ZonePolicyStatus {
  const { spec, status, generation } = policy;
  const { topology, clock } = state;
  const window = windowState(spec.windows, clock.wallTime());
  const namespaces = [...topology.namespaces.all()].filter(({ name }) => governs(state, policy, name)).length;
  const exists = (zone: string): boolean =>
    [...topology.nodes.all()].some(({ labels }) => labels[spec.topologyKey] === zone);
  const absent = spec.onlyZones?.filter((zone) => !exists(zone)) ?? [];
  const conditions = [
    condition(
      'NamespacesSelected',
      namespaces === 0 && ['NoNamespaces', 'The selector selects no namespace.'],
      'The selector selects namespaces.',
    ),
    condition(WINDOWS_VALID, unreadableWindow(window), 'Every window can be read.'),
    condition(
      'ZonesKnown',
      absent.length > 0 && ['UnknownZone', `No node is in zone ${listSome(absent)}.`],
      'Each of onlyZones has nodes.',
    ),
    condition(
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
    disruptedZones: listSome([...new PolicyJudge(state).lostZones(policy).keys()].sort(naturally)) || 'none',
    problems: conditions.flatMap(({ holds, reason }) => (holds ? [] : reason)).join(',') || 'none',
    conditions: toConditions(conditions, status?.conditions, generation, new Date(clock.wallTime())),
    ...(status?.claim && { claim: status.claim }),
  };
}
