// An opening lets a zone carry on after a window has closed or a check has turned bad. An eviction that the ordinary
// rule approved begins it, for that budget or workload alone, and it covers the pods that were in the zone then.
import { entryOf } from '../../runtime/maps.js';
import { isLeaving, type Pod } from '../../topology/pod.js';
import type { Zone } from '../../topology/zone.js';
import type { Opening } from '../ledger.js';
import type { Census } from './census.js';
import type { Snapshot } from './snapshot.js';
import { isByEviction } from './vacancy.js';

/** `behind` are the zone's pods that have gone or come since it began, and that count as available. */
type LiveOpening = Opening & { behind: number };

const ids = new WeakMap<Opening, Set<string>>();
const live = new WeakMap<Snapshot, Map<string, LiveOpening | undefined>>();

export function shortUid({ uid }: { uid: string }): string {
  return uid.slice(-8);
}

export function keyOf({ budget, partition, owner, zone }: Omit<Opening, 'pods'>): string {
  return JSON.stringify([budget, partition, owner, zone]);
}

export function covers(opening: Opening, pod: { uid: string }): boolean {
  return entryOf(ids, opening, () => new Set(opening.pods.split(' '))).has(shortUid(pod));
}

export function coverOf(pods: readonly Pod[]): string {
  return [...new Set(pods.filter((pod) => pod.hasBeenReady && !isLeaving(pod)).map(shortUid))].join(' ');
}

function stateOf({ censuses, entries }: Snapshot, opening: Opening): LiveOpening | undefined {
  const { zone, owner } = opening;
  if (owner) {
    const left = entries.filter(
      ({ phase, vacancy }) => phase !== 'settled' && isByEviction(vacancy) && covers(opening, vacancy),
    );
    // With no budget, nothing pairs a pod with its replacement. So the next that was created is taken for it.
    const isOut = left.some(({ phase, vacancy, fleet }) => {
      const since = fleet.pods.filter((pod) => pod.createdOrder > (vacancy.order ?? Infinity));
      const [first] = since.sort((one, other) => one.createdOrder - other.createdOrder);
      return phase !== 'doubtful' || !first?.hasBeenReady;
    });
    return isOut ? { ...opening, behind: 0 } : undefined;
  }
  const part = censuses.find(({ budget }) => budget.name === opening.budget)?.partNamed(opening.partition);
  if (!part?.isSubjectOf(opening)) return undefined;
  if (!part.checks.wait) return part.isBeingDrained(zone) ? { ...opening, behind: 0 } : undefined;
  const losses = part.lossesIn(zone);
  const stayed = part.podsIn(zone).filter((pod) => covers(opening, pod));
  const size = opening.pods.split(' ').length;
  const caughtUp = stayed.filter(({ name }) => !losses.has(name)).length;
  const behind = Math.max(0, Math.max(size, part.expectedIn(zone)) - caughtUp - losses.size);
  return part.isBeingDrained(zone) || stayed.length < size ? { ...opening, behind } : undefined;
}

/** An opening lasts until its evicted pods are back and the budget's checks pass. */
export function openingOf(snapshot: Snapshot, key: Omit<Opening, 'pods'>): LiveOpening | undefined {
  const { openings = [] } = snapshot.ledger.spec;
  const all = entryOf(live, snapshot, () => new Map(openings.map((each) => [keyOf(each), stateOf(snapshot, each)])));
  return all.size > 0 ? all.get(keyOf(key)) : undefined;
}

export function openingIn(snapshot: Snapshot, census: Census, zone: Zone): LiveOpening | undefined {
  return openingOf(snapshot, { ...census.key(), zone });
}
