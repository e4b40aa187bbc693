// Vacancies that their owner no longer wants filled: after a scale-down, or as a rollout moves on.
import { groupBy } from '../../runtime/maps.js';
import { countByZone, type OwnedPods, type PodsByUid } from './owned-pods.js';
import { keepUnseen } from './unseen-departures.js';
import type { OpenVacancy, OwnerMemory } from './vacancy.js';

/** Those with a replacement come first, then approved evictions, then the newest. */
function byPriority(open: readonly OpenVacancy[]): OpenVacancy[] {
  const rank = ({ reservation, replacement }: OpenVacancy): number => (replacement ? 2 : 0) + (reservation ? 1 : 0);
  return open.toReversed().sort((left, right) => rank(right) - rank(left));
}

/** Whether a vacancy beyond the shortfall must stay all the same. */
function outlasts(vacancy: OpenVacancy, owned: OwnedPods): boolean {
  const { fleet, everReady } = owned;
  const { reservation, order = 0 } = vacancy;
  if (!reservation) return (vacancy.isUnconfirmed = order > fleet.readAtOrder);
  const wantedThen = reservation.owner?.wanted ?? 0;
  if (wantedThen > fleet.wanted) return (vacancy.isUnconfirmed = everReady.length < wantedThen);
  // A spare is no replacement while the evicted pod is still shutting down.
  return owned.isHoldingOn(vacancy);
}

/** The controllers that are scaling down, and have yet to choose which of their unready pods to keep. */
function undecidedControllers(
  { open }: OwnerMemory,
  { fleet, everReady, starting }: OwnedPods,
): Set<string | undefined> {
  if (open.length === 0) return new Set();
  const undecided = [...groupBy([...everReady, ...starting], ({ owner }) => owner?.uid)].filter(([uid, pods]) => {
    const { wanted } = fleet.replicaSets.find((set) => set.uid === uid) ?? fleet;
    return pods.length > wanted && pods.filter(({ ready }) => ready).length < wanted;
  });
  return new Set(undecided.map(([uid]) => uid));
}

/** Keeps no more vacancies than the owner is short of. Gives the shortfall that none of them explains. */
export function dropSurplus(memory: OwnerMemory, pods: PodsByUid, owned: OwnedPods): number {
  const { fleet, shortfall, shortfallOf } = owned;
  const leftIn = new Map(shortfallOf);
  let left = shortfall;
  const kept = new Set(memory.open.filter(({ waitsFor }) => waitsFor));
  const keep = (vacancy: OpenVacancy): void => {
    kept.add(vacancy);
    if (vacancy.mayBeFilled) return;
    left--;
    leftIn.set(vacancy.controllerUid, (leftIn.get(vacancy.controllerUid) ?? 0) - 1);
  };
  const startingIn = groupBy(owned.starting, ({ owner }) => owner?.uid);
  // Its ReplicaSet has made a pod for it, or has yet to make one. Any other falls to the owner's shortfall as a whole.
  const isOwed = ({ replacement, controllerUid }: OpenVacancy): boolean =>
    replacement
      ? pods.get(replacement)?.owner?.uid === controllerUid
      : startingIn.get(controllerUid)?.length !== shortfallOf.get(controllerUid);
  const undecided = undecidedControllers(memory, owned);
  const candidates = byPriority(memory.open.filter(({ waitsFor }) => !waitsFor));
  for (const vacancy of candidates) {
    vacancy.isUnconfirmed = false;
    if ((leftIn.get(vacancy.controllerUid) ?? 0) > 0 && isOwed(vacancy)) keep(vacancy);
    else if (vacancy.replacement && undecided.has(vacancy.controllerUid)) keep(vacancy);
    vacancy.isRolled = !kept.has(vacancy) && !vacancy.reservation && fleet.replicaSets.length > 1;
  }
  // Nothing tells which of several evictions a scale-down has made pointless, so each zone keeps up to the shortfall.
  const isOtherLoss = ({ replacement, reservation }: OpenVacancy): boolean => replacement !== undefined && !reservation;
  let otherLosses = [...kept].filter(isOtherLoss).length;
  const keptIn = countByZone([...kept].flatMap((vacancy) => (isOtherLoss(vacancy) ? [] : vacancy.zone)));
  for (const vacancy of candidates.filter((candidate) => !kept.has(candidate))) {
    const inZone = keptIn.get(vacancy.zone) ?? 0;
    if (vacancy.reservation ? inZone < shortfall - otherLosses : left > 0) keep(vacancy);
    else if (outlasts(vacancy, owned)) kept.add(vacancy);
    else continue;
    if (isOtherLoss(vacancy)) otherLosses++;
    else keptIn.set(vacancy.zone, inZone + 1);
  }
  keepUnseen(memory.open, kept);
  memory.open = memory.open.filter((vacancy) => kept.has(vacancy));

  // The newest ReplicaSet may be short of surge pods, but an older one only of pods that it had.
  const newest = Math.max(...fleet.replicaSets.map(({ rolloutRevision }) => rolloutRevision));
  const older = fleet.replicaSets.filter(({ rolloutRevision }) => rolloutRevision < newest);
  const leftInOlder = older.reduce((sum, { uid }) => sum + Math.max(0, leftIn.get(uid) ?? 0), 0);
  return Math.max(left, leftInOlder);
}

/** A rollout moves pods between zones, so those that it has taken are charged to the zones that it left short. */
export function chargeRolled(memory: OwnerMemory, owned: OwnedPods): void {
  const rolled = new Set(memory.open.filter(({ isRolled }) => isRolled));
  const others = memory.open.filter((vacancy) => !rolled.has(vacancy) && !vacancy.waitsFor).map(({ zone }) => zone);
  const held = countByZone([...owned.everReady.map((pod) => owned.zoneOf(pod)), ...others]);
  const withPods = new Set(owned.everReady.map(({ owner }) => owner?.uid));
  const inUse = owned.fleet.replicaSets.filter(({ uid, wanted }) => wanted > 0 || withPods.has(uid));
  const isRolling = rolled.size > 0 || inUse.length > 1;
  if (!isRolling) memory.beforeRollout = held;

  const short = new Map([...memory.beforeRollout].map(([zone, count]) => [zone, count - (held.get(zone) ?? 0)]));
  const byZone = groupBy(rolled, ({ zone }) => zone);
  const likeliest = [
    ...owned.starting.map((pod) => owned.zoneOf(pod) ?? ''),
    ...[...rolled].map(({ zone }) => zone),
    ...[...short].flatMap(([zone, count]) => Array<string>(Math.max(0, count)).fill(zone)),
  ];
  const chosen = likeliest.filter((zone) => (short.get(zone) ?? 0) > 0 && short.set(zone, (short.get(zone) ?? 0) - 1));
  const unclaimed = chosen.slice(0, rolled.size).filter((zone) => {
    const vacancy = byZone.get(zone)?.pop();
    return !vacancy || !rolled.delete(vacancy);
  });
  for (const vacancy of rolled) vacancy.zone = unclaimed.pop() ?? vacancy.zone;
}
