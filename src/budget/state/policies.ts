// What the cluster's ZonePolicies say of a pod, from this process's view.
import { matches, type Labels } from '../../kube/selector.js';
import { entryOf } from '../../runtime/maps.js';
import { listSome, naturally } from '../../runtime/text.js';
import type { Pod } from '../../topology/pod.js';
import { isUnknown, UNLABELLED, zoneOf, type Zone } from '../../topology/zone.js';
import type { Snapshot } from '../count/snapshot.js';
import { describeClosure, windowState } from '../windows.js';
import type { ZonePolicy } from '../zone-policy.js';
import type { BudgetState } from './state.js';

export type PolicyRefusal = { policy: ZonePolicy; zone: Zone } & (
  | { reason: 'Frozen' | 'ZoneNotListed' }
  | { reason: 'OutsideWindow'; opensAt?: number }
  /** `by` is the budget that has lost that zone, if it is known yet. */
  | { reason: 'NotSameZone'; other: Zone; by?: string }
);

/** Each zone that the budgets over a policy's pods have lost, with one such budget. */
export type LostZones = Map<Zone, { by: string; isBeingDrained: boolean }>;

export function governs({ topology }: BudgetState, { spec }: ZonePolicy, namespace: string): boolean {
  return matches(
    spec.namespaceSelector,
    topology.namespaces.named(namespace)?.labels ?? { 'kubernetes.io/metadata.name': namespace },
  );
}

export function policiesOver(state: BudgetState, namespace: string, labels?: Labels): ZonePolicy[] {
  return [...state.policies.all()]
    .filter(
      (policy) => governs(state, policy, namespace) && (!labels || matches(policy.spec.podSelector ?? {}, labels)),
    )
    .sort((left, right) => naturally(left.name, right.name));
}

export function isBudgeted(
  { budgets }: BudgetState,
  { namespace, labels }: Pick<Pod, 'namespace' | 'labels'>,
): boolean {
  for (const { spec } of budgets.in(namespace).values()) if (matches(spec.selector, labels)) return true;
  return false;
}

export function zoneUnder({ topology }: BudgetState, { spec }: ZonePolicy, pod: Pod): Zone {
  return zoneOf(topology, spec.topologyKey, pod) ?? UNLABELLED;
}

export function lostIn({ topology }: BudgetState, { spec }: ZonePolicy, snapshots: Iterable<Snapshot>): LostZones {
  const lost: LostZones = new Map();
  const isGoverned = ({ labels }: { labels: Labels }): boolean => matches(spec.podSelector ?? {}, labels);
  for (const { censuses, entries, ledger } of snapshots) {
    for (const census of censuses) {
      const held = new Set(census.parts().flatMap((part) => [...part.disruptedZones(), ...part.settling.keys()]));
      if (held.size === 0 || census.budget.spec.enforcement === 'Warn') continue;
      const vacancies = entries
        .filter(({ phase, vacancy }) => phase !== 'settled' && census.selects(vacancy))
        .map(({ vacancy }) => vacancy);
      const pods = census.zones().flatMap((zone) => census.podsIn(zone));
      if (!pods.some(isGoverned) && !vacancies.some(isGoverned)) continue;
      for (const own of [...held].filter((zone) => !isUnknown(zone))) {
        // A budget over racks loses the zones of the pods that are down there.
        const down = [...census.podsIn(own), ...vacancies].filter(({ name }) => census.lossesIn(own).has(name));
        const zones =
          census.budget.spec.topologyKey === spec.topologyKey
            ? [own]
            : down.flatMap((each) => zoneOf(topology, spec.topologyKey, each) ?? []);
        for (const zone of zones) {
          const entry = entryOf(lost, zone, () => ({
            by: `${ledger.namespace}/${census.budget.name}`,
            isBeingDrained: false,
          }));
          entry.isBeingDrained ||= census.isBeingDrained(own);
        }
      }
    }
  }
  return lost;
}

/** Judges pods at one moment. It looks at other namespaces once for each policy, and only if it must. */
export class PolicyJudge {
  private readonly lost = new Map<ZonePolicy, LostZones>();

  constructor(
    private readonly state: BudgetState,
    private readonly options = { ignoresWindows: false },
  ) {}

  lostZones(policy: ZonePolicy): LostZones {
    const { state } = this;
    return entryOf(this.lost, policy, () => {
      const namespaces = [...state.budgets.namespaces()].filter((namespace) => governs(state, policy, namespace));
      return lostIn(
        state,
        policy,
        namespaces.map((namespace) => state.recent(namespace)),
      );
    });
  }

  /** Of every policy, also those that only warn. Overrides are the caller's concern. */
  refusalsOf(pod: Pod): PolicyRefusal[] {
    return pod.ready
      ? policiesOver(this.state, pod.namespace, pod.labels).flatMap((policy) => this.refusalBy(policy, pod) ?? [])
      : [];
  }

  private refusalBy(policy: ZonePolicy, pod: Pod): PolicyRefusal | undefined {
    const { frozen, onlyZones = [], windows, sameZone } = policy.spec;
    const zone = zoneUnder(this.state, policy, pod);
    if (frozen) return { policy, zone, reason: 'Frozen' };
    if (onlyZones.length > 0 && !onlyZones.includes(zone)) return { policy, zone, reason: 'ZoneNotListed' };
    const { closure } = windowState(windows, this.state.clock.wallTime());
    if (closure && !this.options.ignoresWindows && !this.lostZones(policy).get(zone)?.isBeingDrained)
      return { policy, zone, reason: 'OutsideWindow', ...closure };
    if (!sameZone || !isBudgeted(this.state, pod)) return undefined;
    for (const [other, { by }] of this.lostZones(policy))
      if (other !== zone) return { policy, zone, reason: 'NotSameZone', other, by };
    return undefined;
  }
}

export function isEnforced({ policy }: PolicyRefusal): boolean {
  return policy.spec.enforcement === 'Enforce';
}

function causeOf(refusal: PolicyRefusal): string {
  switch (refusal.reason) {
    case 'Frozen':
      return 'evictions are frozen';
    case 'ZoneNotListed':
      return `only zone ${listSome(refusal.policy.spec.onlyZones ?? [])} may be drained`;
    case 'OutsideWindow':
      return describeClosure(refusal);
    case 'NotSameZone':
      return `zone ${refusal.other} ${refusal.by ? `is disrupted for budget ${refusal.by}` : 'has just opened'}`;
  }
}

export function describePolicyRefusal(refusal: PolicyRefusal): string {
  return `policy ${refusal.policy.name}: ${causeOf(refusal)}, so zone ${refusal.zone} must wait`;
}
