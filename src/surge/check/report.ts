import { plural, printable } from '../../runtime/text.js';
import { describeVerdict, judge, type Verdict } from '../judge.js';
import type { RuleId } from '../names.js';
import type { Policy } from '../settings.js';
import { describePlace, type Place } from './input-error.js';
import type { Inventory } from './inventory.js';

export interface Entry extends Partial<Place> {
  rule: RuleId | 'other-kind';
  verdict: Verdict['result'];
  kind: string;
  namespace: string;
  name: string;
  message: string;
  /** The waiver's. */
  reason?: string;
}

/** This is also the JSON output. */
export interface Report {
  workloads: number;
  /** What the webhook would refuse or warn about. */
  findings: Entry[];
  unjudged: Entry[];
  waived: Entry[];
  errors: (Place & { message: string })[];
}

export function reportOn(inventory: Inventory, policy: Policy): Report {
  const { workloads, skipped, view, errors } = inventory;
  const focusOn = inventory.focuser();
  const entries = workloads.flatMap(({ subject, locate }) => {
    if (locate) focusOn(locate([]).file);
    return judge({ subject, view, policy }).map((verdict): Entry => {
      const { apiKind: kind, namespace, name } = subject;
      const about = { rule: verdict.rule, verdict: verdict.result, kind, namespace, name, ...locate?.(verdict.field) };
      if (verdict.result !== 'waived') return { ...about, message: describeVerdict(verdict) };
      return { ...about, message: describeVerdict({ ...verdict, note: undefined }), reason: verdict.note };
    });
  });
  for (const { why, place, ...about } of skipped)
    entries.push({ rule: 'other-kind', verdict: 'unjudged', ...about, ...place, message: why });
  return {
    workloads: workloads.length + skipped.length,
    findings: entries.filter(({ verdict }) => verdict === 'refused' || verdict === 'warned'),
    unjudged: entries.filter(({ verdict }) => verdict === 'unjudged'),
    waived: entries.filter(({ verdict }) => verdict === 'waived'),
    errors: errors.map(({ place, message }) => ({ ...place, message })),
  };
}

export function exitCodeOf({ findings, unjudged, errors }: Report, isStrict: boolean): number {
  if (errors.length > 0) return 2;
  const fails = isStrict
    ? findings.length + unjudged.length > 0
    : findings.some(({ verdict }) => verdict === 'refused');
  return fails ? 1 : 0;
}

export function describeWorkload({ kind, namespace, name }: Entry): string {
  return `${kind} ${namespace}/${name}`;
}

const HEADINGS = { refused: 'error', warned: 'warning', unjudged: 'could not judge', waived: 'waived' };

export function asText({ workloads, findings, unjudged, waived, errors }: Report): string {
  const lines = [...findings, ...unjudged, ...waived].map((entry) => {
    const { file, line, verdict, rule, reason, message } = entry;
    const place = file === undefined ? '' : `${describePlace({ file, line })}: `;
    return `${place}${HEADINGS[verdict]}: ${describeWorkload(entry)}: ${reason ? `${rule}: ${reason}` : message}`;
  });
  const refused = findings.filter(({ verdict }) => verdict === 'refused').length;
  const counts = [plural(refused, 'error'), plural(findings.length - refused, 'warning')];
  if (unjudged.length > 0) counts.push(`${unjudged.length} not judged`);
  if (waived.length > 0) counts.push(`${waived.length} waived`);
  if (errors.length > 0) counts.push(plural(errors.length, 'unreadable input'));
  return [...lines, `Checked ${plural(workloads, 'workload')}: ${counts.join(', ')}.`].map(printable).join('\n');
}
