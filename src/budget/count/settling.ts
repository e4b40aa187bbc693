// `settleSeconds` and `checks`: the ledger holds a zone from its disruption until it has caught up.
import { isUnknown, type Zone } from '../../topology/zone.js';
import type { Ledger, Recovery } from '../ledger.js';
import type { Budget } from '../schema.js';
import type { Census } from './census.js';

// Keeps the ledger small when thousands of partitions fail together. Approvals always record theirs.
const MOST_RECOVERIES = 2000;

export function holdsAfterRecovery({ spec }: Budget): boolean {
  return Boolean(spec.settleSeconds || spec.checks?.length);
}

function partFor(census: Census | undefined, recovery: Recovery): Census | undefined {
  if (census?.budget.name !== recovery.budget || !holdsAfterRecovery(census.budget)) return undefined;
  const part = census.partNamed(recovery.partition);
  return part.isSubjectOf(recovery) ? part : undefined;
}

/** A hold outlives the adding or removing of a `partitionKey`. */
function adapted(census: Census | undefined, recovery: Recovery): Recovery[] {
  const { partition, ...rest } = recovery;
  if (census?.budget.name !== recovery.budget || Boolean(census.budget.spec.partitionKey) === (partition !== undefined))
    return [recovery];
  return census
    .parts()
    .slice(0, MOST_RECOVERIES)
    .map((part) => ({ ...rest, ...part.key() }));
}

export function noteSettling(census: Census, { spec }: Ledger): void {
  for (const recovery of (spec.recoveries ?? []).flatMap((stored) => adapted(census, stored))) {
    const { zone, recoveredAt } = recovery;
    if (partFor(census, recovery))
      census.holdForSettling(recovery.partition, zone, recoveredAt ? Date.parse(recoveredAt) : undefined);
  }
}

/** The recoveries with this zone marked as disrupted, so that its wait starts again. */
export function withDisruption(recoveries: Recovery[] | undefined, part: Census, zone: Zone, id: string): Recovery[] {
  const others = (recoveries ?? []).filter((recovery) => !part.isSubjectOf(recovery) || recovery.zone !== zone);
  return isUnknown(zone) ? others : [...others, { id, ...part.key(), zone }];
}

/** The recoveries that the ledger should hold now. `undefined` if none. */
export function dueRecoveries(
  { ledger, censuses }: { ledger: Ledger; censuses: readonly Census[] },
  hasCaughtUp: (recovery: Recovery, budget: Budget) => boolean,
  newId: () => string,
  now: Date,
): Recovery[] | undefined {
  const censusOf = (recovery: Recovery): Census | undefined =>
    censuses.find(({ budget }) => budget.name === recovery.budget);
  const stored = (ledger.spec.recoveries ?? []).flatMap((recovery) => adapted(censusOf(recovery), recovery));
  const kept = stored.flatMap((recovery): Recovery | [] => {
    const { zone, recoveredAt } = recovery;
    const part = partFor(censusOf(recovery), recovery);
    if (!part) return [];
    if (part.disruptedZones().has(zone)) return recoveredAt ? { id: newId(), ...part.key(), zone } : recovery;
    if (!recoveredAt) return { ...recovery, id: newId(), recoveredAt: now.toISOString() };
    return hasCaughtUp(recovery, part.budget) ? [] : recovery;
  });
  for (const part of censuses.filter(({ budget }) => holdsAfterRecovery(budget)).flatMap((census) => census.parts())) {
    for (const zone of part.disruptedZones()) {
      if (part.settling.has(zone) || isUnknown(zone) || kept.length >= MOST_RECOVERIES) continue;
      kept.push({ id: newId(), ...part.key(), zone });
    }
  }
  return kept.length > 0 ? kept : undefined;
}
