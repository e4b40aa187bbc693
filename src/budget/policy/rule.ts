// The rule: never approve a Ready pod's eviction when that would leave more than `maxDisruptedZones` zones disrupted,
// more than `maxUnavailable` pods unavailable in its zone, or fewer than `minAvailable` available.
import { naturally } from '../../runtime/text.js';
import type { Pod } from '../../topology/pod.js';
import type { Zone } from '../../topology/zone.js';
import type { Census } from '../count/census.js';
import type { Turn } from '../ledger.js';
import { availableWith, floorOf } from './floor.js';
import type { Refusal } from './verdict.js';

function otherZoneDisrupted(census: Census, zone: Zone): Refusal {
  return {
    reason: 'OtherZoneDisrupted',
    budget: census.budget,
    zone,
    // Worked out on demand, since most who ask want only the reason.
    get disrupted() {
      const others = [...census.disruptedZones()].filter((other) => other !== zone).sort(naturally);
      return others.map((other) => ({ zone: other, waitingFor: [...census.lossesIn(other).values()] }));
    },
  };
}

function limitReached(census: Census, zone: Zone, fullZone: Zone): Refusal {
  const waitingFor = [...census.lossesIn(fullZone).values()];
  const limit = census.limitOf(fullZone);
  return { reason: 'ZoneLimitReached', budget: census.budget, zone, fullZone, limit, waitingFor };
}

function belowFloor(census: Census, zone: Zone, floor: number, available: number): Refusal {
  return {
    reason: 'BelowFloor',
    budget: census.budget,
    zone,
    floor,
    available,
    get waitingFor() {
      return census.zones().flatMap((other) => [...census.lossesIn(other).values()]);
    },
  };
}

function ownerUnknown({ budget, unknownFleets: [fleet] }: Census, zone: Zone): Refusal | undefined {
  return fleet && { reason: 'OwnerUnknown', budget, zone, fleet };
}

function hasRoomAmong(held: ReadonlySet<Zone>, { budget }: Census, zone: Zone): boolean {
  return held.size + (held.has(zone) ? 0 : 1) <= budget.spec.maxDisruptedZones;
}

function outsideWindow(census: Census, zone: Zone): Refusal | undefined {
  const closure = census.checks.window?.closure;
  return closure && !census.isBeingDrained(zone)
    ? { reason: 'OutsideWindow', budget: census.budget, zone, ...closure }
    : undefined;
}

/** Whether the zone may be disrupted, given the others, the checks and the windows. */
export function isOpen(census: Census, zone: Zone, { ignoresWindows = false } = {}): boolean {
  if (!ignoresWindows && outsideWindow(census, zone)) return false;
  const disrupted = census.disruptedZones();
  const held = census.settling.size > 0 ? new Set([...disrupted, ...census.settling.keys()]) : disrupted;
  // A zone that is held may carry on, since its own first eviction is what makes a check fail.
  return held.size === 0 ? !census.checks.wait : hasRoomAmong(held, census, zone);
}

function zoneClosed(census: Census, zone: Zone): Refusal {
  const disrupted = census.disruptedZones();
  const [settling, recoveredAt] = [...census.settling].find(([other]) => other !== zone && !disrupted.has(other)) ?? [];
  const { wait } = census.checks;
  if (wait && hasRoomAmong(disrupted, census, zone))
    return { reason: 'CheckFailing', budget: census.budget, zone, wait, settling };
  if (settling === undefined || !hasRoomAmong(disrupted, census, zone)) return otherZoneDisrupted(census, zone);
  return { reason: 'ZoneSettling', budget: census.budget, zone, settling, recoveredAt };
}

/** How many more Ready pods may leave a zone, and why if none may. */
export interface Room {
  pods: number;
  refusal?: Refusal;
}

/** The one answer to "how many may go from this zone". `podName` is not charged again if it is charged there already. */
export function roomIn(
  census: Census,
  zone: Zone,
  turns: readonly Turn[],
  podName = '',
  { ignoresWindows = false } = {},
): Room {
  const none = (refusal: Refusal): Room => ({ pods: 0, refusal });
  const limit = census.limitOf(zone);
  if (limit === 0) return none(limitReached(census, zone, zone));
  const closure = ignoresWindows ? undefined : outsideWindow(census, zone);
  if (closure || !isOpen(census, zone, { ignoresWindows })) return none(closure ?? zoneClosed(census, zone));
  const losses = census.lossesIn(zone);
  const pods = limit - losses.size + (losses.has(podName) ? 1 : 0);
  if (pods <= 0) return none(limitReached(census, zone, zone));
  const floor = floorOf(census);
  const available = floor ? availableWith(census, zone, podName) : Infinity;
  if (floor && available <= floor) return none(belowFloor(census, zone, floor, available));
  const turn = turns.find((candidate) => census.isSubjectOf(candidate) && candidate.zone !== zone);
  if (turn) return none({ reason: 'OtherZonesTurn', budget: census.budget, zone, turnOf: turn.zone });
  const unknown = ownerUnknown(census, zone);
  return unknown ? none(unknown) : { pods: Math.min(pods, available - (floor ?? 0)) };
}

/** Why one more Ready pod may not leave the zone. */
export function refuseReady(census: Census, zone: Zone, podName: string, turns: readonly Turn[]): Refusal | undefined {
  return roomIn(census, zone, turns, podName).refusal;
}

/** As with a PodDisruptionBudget, only a running pod can be held back, and only while the budget is not met. */
export function refuseUnready(census: Census, zone: Zone, pod: Pod): Refusal | undefined {
  const { unhealthyPodEvictionPolicy, maxDisruptedZones } = census.budget.spec;
  if (unhealthyPodEvictionPolicy === 'AlwaysAllow' || pod.phase === 'Pending') return undefined;
  const disrupted = [...census.disruptedZones()];
  if (disrupted.length > maxDisruptedZones) return otherZoneDisrupted(census, zone);
  const fullZone = census.zones().find((candidate) => census.lossesIn(candidate).size > census.limitOf(candidate));
  if (fullZone !== undefined) return limitReached(census, zone, fullZone);
  const [floor = 0, { available }] = [floorOf(census), census.totals()];
  return available < floor ? belowFloor(census, zone, floor, available) : ownerUnknown(census, zone);
}

/** How many of the zone's available pods may leave now, over all partitions. */
export function allowedIn(census: Census, zone: Zone, turns: readonly Turn[]): number {
  const parts = new Set(census.podsIn(zone).map((pod) => census.partOf(pod)));
  return [...parts].reduce((total, part) => total + Math.min(roomIn(part, zone, turns).pods, part.healthyIn(zone)), 0);
}
