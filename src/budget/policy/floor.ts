// `minAvailable`. Without one, a budget keeps a majority of named pods, or one interchangeable pod.
import { resolveFloor } from '../../kube/int-or-percent.js';
import { isMemberOf } from '../../topology/fleet.js';
import type { Pod } from '../../topology/pod.js';
import { isUnknown, type Zone } from '../../topology/zone.js';
import type { Census } from '../count/census.js';

export function majorityOf(census: Census): number {
  return resolveFloor('Majority', census.totals().expected);
}

export function floorOf(census: Census): number {
  const [{ minAvailable, maxDisruptedZones }, { expected }] = [census.budget.spec, census.totals()];
  if (minAvailable !== undefined) return resolveFloor(minAvailable, expected);
  if (maxDisruptedZones > 1) return 0;
  const floor = census.fleets.some(({ kind }) => kind === 'interchangeable') ? 1 : majorityOf(census);
  // The first pod of a whole workload can always go.
  return Math.max(0, Math.min(floor, expected - 1));
}

/** The floor that holds for this pod, and the available pods that count towards it. */
export function floorOver(census: Census, pod: Pod): { floor: number; available: number } {
  const [floor, available] = [floorOf(census), availableWith(census, pod)];
  const named = floor === 1 && census.budget.spec.minAvailable === undefined ? census.fleets : [];
  const isNamed = (name: string): boolean => named.some((fleet) => fleet.kind === 'named' && isMemberOf(fleet, name));
  if (!isNamed(pod.name)) return { floor, available };
  // Interchangeable pods beside them are no part of their quorum.
  const own = census.totalsOf(isNamed);
  const majority = Math.min(resolveFloor('Majority', own.expected), own.expected - 1);
  return majority > 0
    ? { floor: majority, available: own.available + available - census.totals().available }
    : { floor, available };
}

/** How many pods are available, taking this one to be among them even if it is charged already. */
function availableWith(census: Census, pod: Pod): number {
  return census.totals().available + Number(census.lossesIn(census.zoneOf(pod)).has(pod.name));
}

/** What an eviction takes although the default floor lets it pass. */
export interface Caution {
  reason: 'LastPodEvicted' | 'MajorityLost';
  census: Census;
  left: number;
  expected: number;
}

export function cautionOn(census: Census, pod: Pod): Caution | undefined {
  if (census.budget.spec.minAvailable !== undefined) return undefined;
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
  return Math.max(census.totals().expected - taken, floorOf(census));
}
