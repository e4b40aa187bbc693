// One budget's rule: never approve a Ready pod's eviction when that would leave more than `maxDisruptedZones` zones
// disrupted, more than `maxUnavailable` pods unavailable in its zone, or fewer than `minAvailable` available.
import { entryOf } from '../../runtime/maps.js';
import { isMemberOf, type Fleet } from '../../topology/fleet.js';
import type { Zone } from '../../topology/zone.js';
import type { Census, Loss } from '../count/census.js';
import { covers, openingIn } from '../count/openings.js';
import type { Case } from './eviction.js';
import { floorOf, floorOver } from './floor.js';
import { asksToReplaceFirst, isBeingReplaced, replacementOf } from './replace-first.js';
import { isSurplus } from './scale-down.js';
import type { Cause } from './verdict.js';

function hasRoomAmong(held: ReadonlySet<Zone>, { budget }: Census, zone: Zone): boolean {
  return held.size + (held.has(zone) ? 0 : 1) <= budget.spec.maxDisruptedZones;
}

/** Why the other zones keep this one shut. */
export function heldByOthers(census: Census, zone: Zone): Cause | undefined {
  const disrupted = census.disruptedZones();
  if (!hasRoomAmong(disrupted, census, zone)) return { reason: 'OtherZoneDisrupted', census };
  const [settling, recoveredAt] = [...census.settling].find(([other]) => other !== zone && !disrupted.has(other)) ?? [];
  if (!settling || hasRoomAmong(new Set([...disrupted, ...census.settling.keys()]), census, zone)) return undefined;
  const { wait } = census.checks;
  return wait ? { reason: 'CheckFailing', wait, settling } : { reason: 'ZoneSettling', settling, recoveredAt };
}

/** As with a PodDisruptionBudget, a pod that is not Ready is held back only while the budget is not met. */
function unmet(census: Census): Cause | undefined {
  if (census.disruptedZones().size > census.budget.spec.maxDisruptedZones)
    return { reason: 'OtherZoneDisrupted', census };
  const fullZone = census.zones().find((zone) => census.lossesIn(zone).size > census.limitOf(zone));
  if (fullZone !== undefined) return { reason: 'ZoneLimitReached', census, fullZone };
  const [floor, { available }, [fleet]] = [floorOf(census), census.totals(), census.unknownFleets];
  if (available < floor) return { reason: 'BelowFloor', census, floor, available };
  return fleet && { reason: 'OwnerUnknown', fleet };
}

// A snapshot's censuses do not change, and every pod of a budget may be judged.
const unevicted = new WeakMap<Census, Map<Fleet, Loss[]>>();

/** An OrderedReady StatefulSet makes no pod again while an earlier one is down. Those that we evicted are on their way. */
function holdingUp({ pod, snapshot }: Case, { budget }: Census): Loss[] {
  const fleet = snapshot.fleets.of(pod.owner);
  const whole = snapshot.censuses.find((census) => census.budget === budget);
  if (!whole || fleet.kind !== 'named' || !fleet.isOrdered || !isMemberOf(fleet, pod.name)) return [];
  const isDown = (loss: Loss): boolean => !loss.isByEviction && isMemberOf(fleet, loss.pod);
  const byFleet = entryOf(unevicted, whole, () => new Map<Fleet, Loss[]>());
  const down = entryOf(byFleet, fleet, () => whole.losses().filter(isDown));
  // Its members' names differ only in their ordinals.
  return down.filter((loss) => (loss.pod.length - pod.name.length || (loss.pod < pod.name ? -1 : 1)) < 0);
}

/** A pod that has been replaced is no loss to its zone, but it may be the one that keeps the floor or the check. */
function lastStep({ view, pod }: Case, census: Census): number | Cause {
  const replacement = replacementOf(view.topology, pod, view.clock.wallTime());
  if (replacement === 'awaited') return Infinity;
  if (census.checks.wait) return { reason: 'CheckFailing', wait: census.checks.wait };
  const { floor, available } = floorOver(census, pod);
  return replacement === 'spare' || available > floor ? Infinity : { reason: 'BelowFloor', census, floor, available };
}

/** How many more Ready pods may leave the zone, or why this one may not. What is charged already is not charged again. */
export function byBudget(given: Case, census: Census, zone: Zone): number | Cause {
  const { as, pod, snapshot, ahead, isLost, isReplacing } = given;
  const { budget, checks } = census;
  if (!pod.ready) {
    const mayWait = as === 'evict' && budget.spec.unhealthyPodEvictionPolicy !== 'AlwaysAllow';
    return (mayWait && pod.phase !== 'Pending' && unmet(census)) || Infinity;
  }
  // A zone of the application's own says nothing of a node that its pods are not on.
  const isAside = !isLost && (census.expectedIn(zone) === 0 || budget.spec.zoneLabel !== undefined);
  if (isAside) return Infinity;
  if (isReplacing && isBeingReplaced(pod)) return lastStep(given, census);
  const closure = as === 'command' ? undefined : checks.window?.closure;
  const opening = (closure ?? checks.wait) && openingIn(snapshot, census, zone);
  const carriesOn = opening && (!isLost || covers(opening, pod));
  const closed: Cause | undefined = carriesOn ? undefined : closure && { reason: 'OutsideWindow', ...closure };
  const failing: Cause | undefined = checks.wait && { reason: 'CheckFailing', wait: checks.wait };
  const unopened = carriesOn ? undefined : failing;
  // No pod is lost, so only the time and the application's health can speak against it.
  if (isReplacing && asksToReplaceFirst(budget)) return closed ?? unopened ?? Infinity;
  const shut = closed ?? heldByOthers(census, zone) ?? unopened;
  // A zone that is disrupted already may be at its limit only until its own pods have moved.
  if (!isLost || (as === 'cordon' && census.disruptedZones().has(zone))) return shut ?? Infinity;

  const [limit, losses] = [census.limitOf(zone), census.lossesIn(zone)];
  const { floor: least, available } = floorOver(census, pod);
  // An operator scales down by deleting, and the floor is no reason to keep more pods than it wants.
  const floor = (as === 'delete' && isSurplus(given, census) ? 0 : least) || -Infinity;
  if (limit === 0) return { reason: 'ZoneLimitReached', census, fullZone: zone, lasting: true };
  if (floor >= census.totals().expected) return { reason: 'BelowFloor', census, floor, available, lasting: true };
  if (shut) return shut;
  const inZone = limit - losses.size + Number(losses.has(pod.name));
  if (inZone <= 0) return { reason: 'ZoneLimitReached', census, fullZone: zone };
  if (available <= floor) return { reason: 'BelowFloor', census, floor, available };
  const room = Math.min(inZone, available - floor) - (opening?.behind ?? 0);
  if (failing && room <= 0) return failing;
  if (ahead.isRecovered) return room;
  const waitingFor = as === 'command' ? [] : holdingUp(given, census);
  if (waitingFor.length > 0) return { reason: 'OrderedReady', waitingFor };

  const turns = as === 'evict' || as === 'delete' ? snapshot.ledger.spec.turns : [];
  const turn = turns.find((each) => census.isSubjectOf(each) && each.zone !== zone);
  if (turn) return { reason: 'OtherZonesTurn', turnOf: turn.zone };
  // The census knows nothing of the owner of a pod that the view has not seen yet.
  const fleet = census.unknownFleets[0] ?? given.unreadFleet ?? snapshot.fleets.of(pod.owner);
  return fleet.kind === 'unknown' ? { reason: 'OwnerUnknown', fleet } : room;
}
