import { toConditions, type ConditionInput } from '../../kube/conditions.js';
import { listSome, naturally } from '../../runtime/text.js';
import { isUnknown, type Zone } from '../../topology/zone.js';
import type { Census } from '../count/census.js';
import type { Ahead, JudgeView } from '../policy/ahead.js';
import { allowedIn } from '../policy/what-if.js';
import type { BudgetStatus, ZoneStatus } from '../schema.js';
import { storedCopies } from '../state/stored-copies.js';
import type { ServerSettings } from '../zone-policy.js';

const MOST_ZONES = 200;
const MOST_PODS_NAMED = 20;
const ALL_UNKNOWN = '(unknown)';

export type ZoneRow = Omit<ZoneStatus, 'allowed'>;

function rowOf(name: string, zones: readonly Zone[], census: Census): ZoneRow {
  const sum = (of: (zone: Zone) => number): number => zones.reduce((total, zone) => total + of(zone), 0);
  const unavailable = zones.flatMap((zone) => [...census.lossesIn(zone).keys()]).sort(naturally);
  const risks = census.checks.copies?.flatMap(({ placement }) => placement?.risks ?? []) ?? [];
  return {
    name,
    expected: sum((zone) => census.expectedIn(zone)),
    healthy: sum((zone) => census.healthyIn(zone)),
    ...(risks.length > 0 && {
      groupsAtRisk: risks.reduce((all, { byZone }) => all + (byZone.get(name)?.groups ?? 0), 0),
    }),
    ...(unavailable.length > 0 && { unavailable: unavailable.slice(0, MOST_PODS_NAMED) }),
  };
}

/** One row a zone, and one for all the pods whose zone cannot be told. */
export function zoneRows(census: Census): ZoneRow[] {
  const zones = census.zones();
  const unknown = zones.filter(isUnknown);
  const rows = zones.filter((zone) => !isUnknown(zone)).map((zone) => rowOf(zone, [zone], census));
  return unknown.length > 0 ? [...rows, rowOf(ALL_UNKNOWN, unknown, census)] : rows;
}

/** Of a row. It may have unavailable pods and yet be within `toleratedUnavailable`. */
export function isDisrupted(census: Census, rowName: string): boolean {
  return rowName === ALL_UNKNOWN
    ? census.parts().some((part) => [...part.disruptedZones()].some(isUnknown))
    : census.parts().some((part) => part.disruptedZones().has(rowName));
}

export function serverSettingsOf(view: JudgeView): ServerSettings {
  return { passTaints: [...view.passTaints()], backstops: view.releases() };
}

/** Holds nothing that changes with time alone, so an idle budget is never rewritten. */
export function statusOf(
  view: JudgeView,
  ahead: Ahead,
  census: Census,
  conditions: readonly ConditionInput[],
  now: Date,
): BudgetStatus {
  const { generation, status } = census.budget;
  const rows = zoneRows(census);
  const disrupted = rows.filter(({ name }) => isDisrupted(census, name));
  const problems = conditions.filter(({ holds }) => !holds).map(({ reason }) => reason);
  const shown = rows.length > MOST_ZONES ? [...new Set([...disrupted, ...rows])].slice(0, MOST_ZONES) : rows;
  return {
    observedGeneration: generation,
    expectedPods: rows.reduce((total, { expected }) => total + expected, 0),
    healthyPods: rows.reduce((total, { healthy }) => total + healthy, 0),
    disruptedZones: listSome(disrupted.map(({ name }) => name)) || 'none',
    problems: problems.join(',') || 'none',
    zones: shown.map((row) => ({ ...row, allowed: allowedIn(view, ahead, census, row.name).pods })),
    ...(census.checks.copies && { copies: storedCopies(census.checks.copies) }),
    serverSettings: serverSettingsOf(view),
    conditions: toConditions(conditions, status?.conditions, generation, now),
  };
}
