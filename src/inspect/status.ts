import type { Census, LossCause } from '../budget/census.js';
import type { Turn } from '../budget/ledger.js';
import { describeLoss } from '../budget/messages.js';
import { allowedIn, refuseReady } from '../budget/rule.js';
import type { BudgetState } from '../budget/state.js';
import type { Refusal } from '../budget/verdict.js';
import { isUnknown, type Zone } from '../budget/zone.js';
import type { Screen } from '../runtime/screen.js';
import { listSome, naturally, plural, printable } from '../runtime/text.js';

export interface ZoneReport {
  name: string;
  expected: number;
  healthy: number;
  /** How many Ready pods may go now. */
  allowed: number;
  /** Why none may, if so. */
  blockedBy?: Refusal['reason'];
  unavailable: { pod: string; cause: LossCause; since?: string }[];
}

export interface BudgetReport {
  namespace: string;
  name: string;
  spec: Census['budget']['spec'];
  zones: ZoneReport[];
  problems: string[];
}

const MOST_MARKS = 30;
const MOST_UNKNOWN_ZONES = 5;

function reportZone(census: Census, zone: Zone, turns: readonly Turn[]): ZoneReport {
  const allowed = allowedIn(census, zone, turns);
  const part = allowed > 0 ? undefined : census.parts().find((candidate) => candidate.healthyIn(zone) > 0);
  const losses = [...census.lossesIn(zone).values()].sort((left, right) => naturally(left.pod, right.pod));
  return {
    name: zone,
    expected: census.expectedIn(zone),
    healthy: census.healthyIn(zone),
    allowed,
    blockedBy: part && refuseReady(part, zone, '', turns)?.reason,
    unavailable: losses.map(({ pod, cause, since }) => ({
      pod,
      cause,
      since: since ? new Date(since).toISOString() : undefined,
    })),
  };
}

export function reportBudgets(state: BudgetState): BudgetReport[] {
  return [...state.budgets.namespaces()].sort(naturally).flatMap((namespace) => {
    const { censuses, ledger } = state.survey(namespace);
    return censuses.map((census) => {
      const { name, spec, status } = census.budget;
      const failing = status?.conditions?.filter((condition) => condition.status === 'False');
      const problems = failing?.map(({ message }) => message) ?? ['It has no status yet. Is Zonewarden running?'];
      const zones = census.zones().map((zone) => reportZone(census, zone, ledger.spec.turns));
      return { namespace, name, spec, zones, problems };
    });
  });
}

const WAITS: Partial<Record<Refusal['reason'], string>> = {
  OtherZoneDisrupted: 'waits for another zone',
  ZoneSettling: 'waits for a zone to settle',
  OtherZonesTurn: "waits for another zone's turn",
  ZoneLimitReached: 'at its limit',
  OwnerUnknown: "an owner's count is unknown",
};

function marksOf({ healthy, unavailable }: ZoneReport): { up: string; down: string } {
  const scale = Math.min(1, MOST_MARKS / (healthy + unavailable.length));
  const down = Math.ceil(unavailable.length * scale);
  return { up: '●'.repeat(Math.min(Math.ceil(healthy * scale), MOST_MARKS - down)), down: '○'.repeat(down) };
}

function drawZones(zones: readonly ZoneReport[], screen: Screen, now: number): string[] {
  const rows = zones.map((zone) => ({ zone, ...marksOf(zone), count: `${zone.healthy}/${zone.expected}` }));
  const widest = (of: (row: (typeof rows)[number]) => string): number => Math.max(...rows.map((row) => of(row).length));
  return rows.flatMap(({ zone, up, down, count }) => {
    const gap = ' '.repeat(widest((row) => row.up + row.down) - up.length - down.length);
    const next =
      zone.allowed > 0 ? `${zone.allowed} may go` : ((zone.blockedBy && WAITS[zone.blockedBy]) ?? 'no Ready pod');
    const columns = [
      zone.name.padEnd(widest((row) => row.zone.name)),
      screen.paint('green', up) + screen.paint('red', down) + gap,
      count.padStart(widest((row) => row.count)),
      screen.paint(zone.allowed > 0 ? 'green' : 'yellow', next),
    ];
    const losses = zone.unavailable.map(({ since, ...loss }) =>
      describeLoss({ ...loss, since: Date.parse(since ?? '') }, now),
    );
    return [`  ${columns.join('  ')}`, ...(losses.length > 0 ? [`      ${printable(listSome(losses, 3))}`] : [])];
  });
}

function headline({ namespace, name, spec }: BudgetReport, screen: Screen): string {
  const terms = [
    `${plural(spec.maxDisruptedZones, 'zone')} at a time`,
    `up to ${spec.maxUnavailable} of its pods`,
    ...(spec.partitionKey ? [`for each ${spec.partitionKey}`] : []),
    ...(spec.settleSeconds ? [`${spec.settleSeconds}s apart`] : []),
  ];
  return `${screen.paint('bold', `${namespace}/${name}`)}: ${terms.join(', ')}`;
}

export function drawBudgets(reports: readonly BudgetReport[], screen: Screen, now: number): string[] {
  return reports.flatMap((report, index) => {
    const unknown = report.zones.filter(({ name }) => isUnknown(name));
    const shown = [...report.zones.filter(({ name }) => !isUnknown(name)), ...unknown.slice(0, MOST_UNKNOWN_ZONES)];
    const hidden = report.zones.length - shown.length;
    return [
      ...(index > 0 ? [''] : []),
      headline(report, screen),
      ...drawZones(shown, screen, now),
      ...(hidden > 0 ? [`  and ${plural(hidden, 'more pod')} of unknown zone`] : []),
      ...report.problems.map((problem) => `  ${screen.paint('yellow', '!')} ${printable(problem)}`),
    ];
  });
}
