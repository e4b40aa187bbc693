// Which pods go together, and how far a batch has come.
import { zoneLimit } from '../budget/index.js';
import { naturally } from '../runtime/text.js';
import { ordinalOf } from '../topology/workload.js';
import type { Zone } from '../topology/zone.js';
import type { Batch, RolloutSpec } from './schema.js';
import { isBroken, isOutdated, isMemberOf, type Member, type RolloutSnapshot } from './snapshot.js';

// A batch is recorded in the status, which must stay small.
export const MOST_PER_BATCH = 1000;

/** Zones go in alphabetical order, and then the stand-ins, whose names are in brackets. */
export function isAfter(zone: Zone, other: Zone): boolean {
  return zone.startsWith('(') === other.startsWith('(') ? zone > other : zone.startsWith('(');
}

export function zonesOf(members: readonly Member[]): Zone[] {
  return [...new Set(members.map(({ zone }) => zone))].sort((left, right) => (isAfter(left, right) ? 1 : -1));
}

export function largestBatch({ maxUnavailable }: RolloutSpec, { members }: RolloutSnapshot, zone: Zone): number {
  const size = [...members.values()].filter((member) => member.zone === zone).length;
  return Math.min(MOST_PER_BATCH, zoneLimit(maxUnavailable, size));
}

export function rampedBatch(spec: RolloutSpec, snapshot: RolloutSnapshot, zone: Zone, step: number): number {
  const largest = zoneLimit(largestBatch(spec, snapshot, zone), 0, zone);
  return spec.growthFactor === 0 ? largest : Math.min(largest, Math.floor(spec.growthFactor ** step));
}

export function batchOf(candidates: readonly Member[], zone: Zone, size: number, now: number): Batch {
  const chosen = candidates
    .filter((member) => member.zone === zone)
    .sort((left, right) => ordinalOf(right.name) - ordinalOf(left.name) || naturally(left.name, right.name))
    .slice(0, size);
  const pods = chosen.map(({ name, uid }) => ({ name, uid }));
  return { zone, isRepair: chosen.every(isBroken), startedAt: new Date(now).toISOString(), pods };
}

export interface BatchProgress {
  /** Still there, and to be evicted. */
  due: Member[];
  /** Still there, but no longer to be evicted in this batch. */
  spared: Member[];
  /** The names of those that have left, and whose replacement is not available yet. */
  awaited: string[];
}

export function progressOf(batch: Batch, snapshot: RolloutSnapshot, now: number): BatchProgress {
  const progress: BatchProgress = { due: [], spared: [], awaited: [] };
  for (const { name, uid } of batch.pods) {
    const member = snapshot.members.get(name);
    if (!member) {
      if (snapshot.sets.some((set) => isMemberOf(set, name))) progress.awaited.push(name);
    } else if (member.uid === uid && !member.isLeaving) {
      const isDue = batch.isRepair ? isBroken(member) : isOutdated(member) && member.zone === batch.zone;
      (isDue ? progress.due : progress.spared).push(member);
    } else if (!isBroken(member) && (!member.isAvailable || member.availableAt > now)) {
      progress.awaited.push(name);
    }
  }
  return progress;
}

/** Under OrderedReady, a missing pod is not created while one with a lower ordinal is unready. */
export function holdsBack(broken: Member, awaited: readonly string[], { members }: RolloutSnapshot): boolean {
  const { set, name } = broken;
  const isHeld = (other: string): boolean =>
    !members.has(other) && isMemberOf(set, other) && ordinalOf(other) > ordinalOf(name);
  return set.isOrdered && awaited.some(isHeld);
}
