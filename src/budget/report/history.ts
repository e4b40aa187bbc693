import { listSome, duration, plural } from '../../runtime/text.js';
import { isLeaving } from '../../topology/pod.js';
import type { Topology } from '../../topology/topology.js';
import type { Zone } from '../../topology/zone.js';
import type { Census } from '../count/census.js';
import { shortUid } from '../count/openings.js';
import { MOST_OPENINGS, type Opening } from '../history.js';
import type { Reservation } from '../ledger.js';
import type { BudgetStatus } from '../schema.js';

// A drain that takes one node after another would otherwise fill the history with a single zone.
const SAME_OPENING_MS = 60_000;
const MOST_USERS = 5;

export type History = Pick<BudgetStatus, 'history' | 'recorded'>;

export function historyOf({ history, recorded }: BudgetStatus = {}): History {
  return { ...(history && { history }), ...(recorded && { recorded }) };
}

function withEviction(history: Opening[], zone: Zone, { approvedAt, requestedBy }: Reservation): void {
  const last = history.at(-1);
  const isResumed =
    last?.zone === zone && Date.parse(approvedAt) - Date.parse(last.recoveredAt ?? '') < SAME_OPENING_MS;
  let opening = isResumed ? last : history.find((each) => each.zone === zone && !each.recoveredAt);
  if (!opening)
    history.push((opening = { zone, openedAt: approvedAt, lastEvictedAt: approvedAt, pods: 0, requestedBy: [] }));
  delete opening.recoveredAt;
  opening.pods += 1;
  if (approvedAt > opening.lastEvictedAt) opening.lastEvictedAt = approvedAt;
  if (requestedBy) opening.requestedBy = [...new Set([...opening.requestedBy, requestedBy])].slice(0, MOST_USERS);
}

function hasRecovered(census: Census, zone: Zone): boolean {
  const awaitsCheck = census.checks.wait && census.parts().some(({ settling }) => settling.has(zone));
  return !census.isBeingDrained(zone) && !awaitsCheck;
}

/** The stored history, with the approvals that have since taken their pods, and the zones that have since recovered. */
export function nextHistory(census: Census, topology: Topology, approvals: readonly Reservation[], now: Date): History {
  const { namespace, status } = census.budget;
  const stored = historyOf(status);
  // Another webhook may refuse what we approved.
  const evictions = approvals.filter((approval) => {
    const pod = topology.pods.get(namespace, approval.name);
    return !approval.wasUnavailable && census.selects(approval) && (pod?.uid !== approval.uid || isLeaving(pod));
  });
  const recorded = new Set(stored.recorded?.split(' '));
  const fresh = evictions.filter((eviction) => !recorded.has(shortUid(eviction)));
  const history = structuredClone(stored.history ?? []);
  for (const eviction of fresh) {
    const zone = census.knownZoneOf(eviction);
    if (zone !== undefined) withEviction(history, zone, eviction);
  }
  for (const opening of history.filter(({ zone, recoveredAt }) => !recoveredAt && hasRecovered(census, zone)))
    opening.recoveredAt = new Date(Math.max(now.getTime(), Date.parse(opening.lastEvictedAt))).toISOString();
  return historyOf({
    history: history.length > 0 ? history.slice(-MOST_OPENINGS) : undefined,
    recorded: fresh.length > 0 ? evictions.map(shortUid).join(' ') : stored.recorded,
  });
}

/** Such as `6 pods evicted by alice, recovered after 42s`. */
export function describeOpening({ openedAt, recoveredAt, pods, requestedBy }: Opening): string {
  const who = requestedBy.length > 0 ? ` by ${listSome(requestedBy)}` : '';
  const end = recoveredAt
    ? `recovered after ${duration(Date.parse(recoveredAt) - Date.parse(openedAt))}`
    : 'not recovered yet';
  return `${plural(pods, 'pod')} evicted${who}, ${end}`;
}
