import { describeLoss, describeOpening, type BudgetReport, type ZoneReport } from '../budget/index.js';
import type { Screen } from '../runtime/screen.js';
import { listSome, plural, printable } from '../runtime/text.js';
import { isUnknown } from '../topology/zone.js';

const MOST_MARKS = 30;
const MOST_UNKNOWN_ZONES = 5;

const WAITS: Partial<Record<NonNullable<ZoneReport['blockedBy']>, string>> = {
  Frozen: 'frozen',
  ZoneNotListed: 'kept still',
  NotSameZone: 'waits for another zone',
  OutsideWindow: 'waits for a window',
  OtherZoneDisrupted: 'waits for another zone',
  ZoneSettling: 'waits for a zone to settle',
  BelowFloor: 'at the floor',
  CheckFailing: 'waits for a check',
  OtherZonesTurn: "waits for another zone's turn",
  ZoneLimitReached: 'at its limit',
  BuiltInBudget: 'waits for a PodDisruptionBudget',
  ReplacingFirst: 'replaced first',
  TooFewCopies: 'waits for copies',
  CopiesUnknown: 'one at a time, since its copies are not known',
  OwnerUnknown: "an owner's count is unknown",
};

export interface Drawing {
  now: number;
  /** If not, no budget decides what may go. */
  isRunning: boolean;
  /** How many entries of each history to show. */
  openings: number;
}

function marksOf({ healthy, unavailable }: ZoneReport): { up: string; down: string } {
  const scale = Math.min(1, MOST_MARKS / (healthy + unavailable.length));
  const down = Math.ceil(unavailable.length * scale);
  return { up: '●'.repeat(Math.min(Math.ceil(healthy * scale), MOST_MARKS - down)), down: '○'.repeat(down) };
}

function drawZones(zones: readonly ZoneReport[], screen: Screen, { now, isRunning }: Drawing): string[] {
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
      ...(isRunning
        ? [screen.paint(zone.allowed > 0 ? 'green' : 'yellow', zone.policy ? `${next} (policy ${zone.policy})` : next)]
        : []),
    ];
    const losses = zone.unavailable.map(({ since, ...loss }) =>
      describeLoss({ ...loss, since: Date.parse(since ?? '') }, now),
    );
    const risk =
      zone.groupsAtRisk === undefined ? '' : `  (its loss would break ${plural(zone.groupsAtRisk, 'group')})`;
    return [
      `  ${columns.join('  ')}${risk}`,
      ...(losses.length > 0 ? [`      ${printable(listSome(losses, 3))}`] : []),
    ];
  });
}

function headline({ namespace, name, spec }: BudgetReport, screen: Screen): string {
  const { minAvailable, checks = [], copies = [], guardDeletes = [] } = spec;
  const namesOf = (all: { name: string }[]): string[] => all.map((each) => printable(each.name));
  const terms = [
    `${plural(spec.maxDisruptedZones, 'zone')} at a time`,
    `up to ${spec.maxUnavailable} of its pods`,
    minAvailable && `keeping ${minAvailable === 'Majority' ? 'a majority' : minAvailable} available`,
    checks.length && `checking ${namesOf(checks).join(' and ')}`,
    copies.length && `following ${namesOf(copies).join(' and ')}`,
    spec.zoneLabel && `zones by ${spec.zoneLabel}`,
    spec.replaceFirst && 'replacing first',
    spec.backstop && 'with a backstop',
    guardDeletes.length && `guarding deletes by ${listSome(namesOf(guardDeletes), 3)}`,
    spec.toleratedUnavailable && `tolerating ${spec.toleratedUnavailable} unavailable`,
    spec.partitionKey && `for each ${spec.partitionKey}`,
    spec.settleSeconds && `${spec.settleSeconds}s apart`,
  ].filter(Boolean);
  return `${screen.paint('bold', `${namespace}/${name}`)}: ${terms.join(', ')}`;
}

function drawOpening(opening: BudgetReport['history'][number]): string {
  return printable(
    `  ${opening.openedAt.replace(/\.\d+/, '')} zone ${opening.zone} opened: ${describeOpening(opening)}`,
  );
}

export function drawBudgets(reports: readonly BudgetReport[], screen: Screen, drawing: Drawing): string[] {
  return reports.flatMap((report, index) => {
    const unknown = report.zones.filter(({ name }) => isUnknown(name));
    const shown = [...report.zones.filter(({ name }) => !isUnknown(name)), ...unknown.slice(0, MOST_UNKNOWN_ZONES)];
    const hidden = report.zones.length - shown.length;
    return [
      ...(index > 0 ? [''] : []),
      headline(report, screen),
      ...drawZones(shown, screen, drawing),
      ...(hidden > 0 ? [`  and ${plural(hidden, 'more pod')} of unknown zone`] : []),
      ...report.problems.map((problem) => `  ${screen.paint('yellow', '!')} ${printable(problem)}`),
      ...report.history.slice(-drawing.openings).map(drawOpening),
    ];
  });
}
