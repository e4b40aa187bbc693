// What the cluster's ZonePolicies say of a zone.
import { matches, type Labels } from '../../kube/selector.js';
import { entryOf } from '../../runtime/maps.js';
import { naturally } from '../../runtime/text.js';
import type { Pod } from '../../topology/pod.js';
import { isUnknown, UNLABELLED, zoneOf, type Zone } from '../../topology/zone.js';
import type { Census } from '../count/census.js';
import { covers, openingIn, openingOf } from '../count/openings.js';
import type { Snapshot, View } from '../count/snapshot.js';
import { windowState } from '../windows.js';
import type { ZonePolicy } from '../zone-policy.js';
import type { JudgeView } from './ahead.js';
import type { Case } from './eviction.js';
import { isBeingReplaced } from './replace-first.js';
import type { Cause } from './verdict.js';

/** Each zone that the budgets over a policy's pods have lost, with one such budget. */
export type LostZones = Map<Zone, { by: string; isBeingDrained: boolean }>;

export function governs({ topology }: View, { spec }: ZonePolicy, namespace: string): boolean {
  return matches(
    spec.namespaceSelector,
    topology.namespaces.named(namespace)?.labels ?? { 'kubernetes.io/metadata.name': namespace },
  );
}

export function isGoverned({ spec }: ZonePolicy, { labels }: { labels: Labels }): boolean {
  return matches(spec.podSelector ?? {}, labels);
}

export function policiesOver(view: JudgeView, namespace: string): ZonePolicy[] {
  return [...view.policies.all()]
    .filter((policy) => governs(view, policy, namespace))
    .sort((left, right) => naturally(left.name, right.name));
}

export function isBudgeted({ budgets }: View, { namespace, labels }: Pick<Pod, 'namespace' | 'labels'>): boolean {
  for (const { spec } of budgets.in(namespace).values()) if (matches(spec.selector, labels)) return true;
  return false;
}

export function zoneUnder({ topology }: View, { spec }: ZonePolicy, pod: Pod): Zone {
  return zoneOf(topology, spec.topologyKey, pod) ?? UNLABELLED;
}

export function lostIn({ topology }: View, policy: ZonePolicy, snapshots: Iterable<Snapshot>): LostZones {
  const lost: LostZones = new Map();
  const { spec } = policy;
  for (const { censuses, entries, ledger } of snapshots) {
    for (const census of censuses) {
      const held = new Set(census.parts().flatMap((part) => [...part.disruptedZones(), ...part.settling.keys()]));
      if (held.size === 0 || census.budget.spec.enforcement === 'Warn') continue;
      const vacancies = entries
        .filter(({ phase, vacancy }) => phase !== 'settled' && census.selects(vacancy))
        .map(({ vacancy }) => vacancy);
      const pods = census.pods();
      if (![...pods, ...vacancies].some((pod) => isGoverned(policy, pod))) continue;
      for (const own of [...held].filter((zone) => !isUnknown(zone))) {
        // A budget over racks loses the zones of the pods that are down there, or of the last to come back.
        const out = [...census.podsIn(own), ...vacancies].filter(({ name }) => census.lossesIn(own).has(name));
        const newest = census.podsIn(own).sort((left, right) => right.readyChangedAt - left.readyChangedAt);
        const down = out.length > 0 ? out : newest.slice(0, 1);
        const zones =
          census.budget.spec.topologyKey === spec.topologyKey && !census.budget.spec.zoneLabel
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

export function closureOf({ clock }: JudgeView, { spec }: ZonePolicy, zone: Zone): Cause | undefined {
  if (spec.frozen) return { reason: 'Frozen' };
  if (spec.onlyZones?.length && !spec.onlyZones.includes(zone)) return { reason: 'ZoneNotListed' };
  const { closure } = windowState(spec.windows, clock.wallTime());
  return closure && { reason: 'OutsideWindow', ...closure };
}

export function byPolicy(given: Case, policy: ZonePolicy, zone: Zone, parts: readonly Census[]): number | Cause {
  const { view, as, pod, snapshot, ahead, isLost, isReplacing } = given;
  const isUnderWay = isReplacing && isBeingReplaced(pod);
  const carriesOn = (): boolean =>
    (parts.length > 0
      ? parts.map((part) => openingIn(snapshot, part, part.zoneOf(pod)))
      : [openingOf(snapshot, { owner: snapshot.fleets.of(pod.owner).owner?.uid, zone })]
    ).some((opening) => opening && !opening.closedPolicies?.includes(policy.name) && (!isLost || covers(opening, pod)));
  const cause = closureOf(view, policy, zone);
  if (cause && !(cause.reason === 'OutsideWindow' && (as === 'command' || isUnderWay || carriesOn()))) return cause;
  for (const [other, loss] of policy.spec.sameZone && parts.length > 0 && !isUnderWay ? ahead.lostZones(policy) : [])
    if (other !== zone) return { reason: 'NotSameZone', other, ...loss };
  return Infinity;
}
