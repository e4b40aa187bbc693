// `minAvailable`, and what a budget without one leaves unprotected.
import { resolveFloor } from '../../kube/int-or-percent.js';
import type { Pod } from '../../topology/pod.js';
import { isUnknown, type Zone } from '../../topology/zone.js';
import type { Census } from '../count/census.js';

export function majorityOf(census: Census): number {
  return resolveFloor('Majority', census.totals().expected);
}

export function floorOf(census: Census): number | undefined {
  const { minAvailable } = census.budget.spec;
  return minAvailable === undefined ? undefined : resolveFloor(minAvailable, census.totals().expected);
}

/** How many pods are available, taking this one to be among them even if it is charged already. */
export function availableWith(census: Census, pod: Pod): number {
  return census.totals().available + Number(census.lossesIn(census.zoneOf(pod)).has(pod.name));
}

/** What an eviction takes from a budget that has no floor to refuse it. */
export interface Caution {
  reason: 'LastPodEvicted' | 'MajorityLost';
  census: Census;
  left: number;
  expected: number;
}

export function cautionOn(census: Census, pod: Pod): Caution | undefined {
  if (floorOf(census) !== undefined) return undefined;
  const left = availableWith(census, pod) - 1;
  const reason = left === 0 ? 'LastPodEvicted' : left === majorityOf(census) - 1 && 'MajorityLost';
  return reason ? { reason, census, left, expected: census.totals().expected } : undefined;
}

/** Largest first. */
export function zonesBySize(census: Census): Zone[] {
  const known = census.zones().filter((zone) => !isUnknown(zone));
  return known.sort((left, right) => census.expectedIn(right) - census.expectedIn(left));
}

/** The fewest pods that this budget's own approvals could leave. */
export function fewestLeft(census: Census): number {
  const zones = zonesBySize(census).slice(0, census.budget.spec.maxDisruptedZones);
  const taken = zones.reduce((sum, zone) => sum + Math.min(census.limitOf(zone), census.expectedIn(zone)), 0);
  return Math.max(census.totals().expected - taken, floorOf(census) ?? 0);
}
