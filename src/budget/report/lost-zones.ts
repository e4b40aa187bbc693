import { isUnknown, type Zone } from '../../topology/zone.js';
import type { Census } from '../count/census.js';
import type { Snapshot } from '../count/snapshot.js';

/** The zones that are down together, if they are more than the budget allows. A first start is no loss. */
export function zonesLostTogether(census: Census, { entries }: Snapshot): Zone[] {
  for (const part of census.parts()) {
    const disrupted = [...part.disruptedZones()].filter((zone) => !isUnknown(zone));
    if (disrupted.length <= census.budget.spec.maxDisruptedZones) continue;
    const left = entries.filter(
      ({ phase, vacancy }) => phase !== 'settled' && vacancy.hadBeenReady && part.selects(vacancy),
    );
    const vacated = new Set(
      left.filter(({ vacancy }) => census.partOf(vacancy) === part).map(({ vacancy }) => part.zoneOf(vacancy)),
    );
    const hasFallen = (zone: Zone): boolean =>
      part.podsIn(zone).some((pod) => pod.hasBeenReady && part.lossesIn(zone).has(pod.name));
    const lost = disrupted.filter((zone) => vacated.has(zone) || hasFallen(zone));
    if (lost.length > census.budget.spec.maxDisruptedZones) return lost.sort();
  }
  return [];
}
