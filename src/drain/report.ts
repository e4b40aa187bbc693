// What a drain tells its user, as text or as one JSON object a line.
import { groupBy } from '../runtime/maps.js';
import type { Screen } from '../runtime/screen.js';
import { duration, listSome, plural, printable, truncate } from '../runtime/text.js';
import type { Zone } from '../topology/zone.js';
import { describeForecast } from './forecast.js';
import type { DrainOptions } from './options.js';
import type { Plan, Priority } from './plan.js';

export interface Wait {
  reason: 'Refused' | 'Recovering' | 'Budget' | 'Policy' | 'NowhereToGo' | 'NodeNotReady' | 'StaleView' | 'NotRunning';
  subject: string;
  message: string;
}

export interface Status {
  zone: Zone;
  /** Not given while the zone waits to begin. */
  counts?: { nodes: number; done: number; pods: number; commands: number };
  waits: Wait[];
}

const NODE_NEWS = {
  cordoned: 'cordoned',
  executed: 'command succeeded',
  uncordoned: 'uncordoned',
  leftCordoned: 'stays cordoned, as it was before the drain',
  leftDown: 'stays cordoned, as it is still not Ready',
  lent: 'open again until another node is done, because replacements need a node in this zone',
  deleted: 'no longer exists',
};

export type NodeNews = keyof typeof NODE_NEWS;
export type DrainEvent =
  | { event: 'zone'; zone: Zone; nodes: string[] }
  | { event: NodeNews; node: string }
  | { event: 'evicted'; node: string; pod: string }
  | { event: 'warning'; node: string; pod: string; message: string }
  | { event: 'emptied'; node: string; newcomers: string[]; skipped?: string[] }
  | { event: 'held'; holder: string; seconds: number }
  | { event: 'output'; node: string; line: string }
  | { event: 'failed'; node: string; message: string }
  | { event: 'done'; nodes: number; zones: number; seconds: number; waits: Wait[] };

const PRIORITY_NOTES: Record<Priority, string> = {
  resumed: ', left unfinished by an earlier run',
  disrupted: ', already disrupted',
  unhealthy: ', already disrupted',
  none: '',
  held: ', held by a policy',
};

const NEEDS_SERVER = new Set(['Refused', 'Budget', 'Policy']);
const MOST_WAITS_SHOWN = 6;
const LONGEST_MESSAGE = 600;

function describePlan(
  { zones, skipped, missing }: Plan,
  { exec, uncordon, canary }: DrainOptions,
  hasPods: boolean,
): string[] {
  const lines = zones.flatMap(({ zone, priority, nodes, budgets, forecast, waits = [] }, index) => {
    const pods = plural(nodes.flatMap(({ evict }) => evict).length, 'pod');
    const under = budgets.length > 0 ? ` (budgets: ${listSome(budgets)})` : '';
    const head = `${index + 1}. Zone ${zone}${PRIORITY_NOTES[priority]}: ${plural(nodes.length, 'node')}, ${pods}${under}`;
    const details = nodes.map(({ name, evict, leave, alreadyCordoned }) => {
      const left = leave.length > 0 ? `; leave ${listSome(leave)}` : '';
      const cordon = alreadyCordoned ? '; already cordoned, and stays so' : '';
      return `     ${name}: evict ${listSome(evict, 10) || 'nothing'}${left}${cordon}`;
    });
    const now = waits.slice(0, MOST_WAITS_SHOWN).map((message) => `     It could not begin now: ${message}`);
    return hasPods ? [head, ...details, ...(forecast ? describeForecast(forecast) : []), ...now] : [head];
  });
  if (skipped.length > 0) {
    const names = listSome(skipped.map(({ name, finishedAt }) => `${name} (${finishedAt})`));
    lines.push(`Skipping what an earlier run finished, unless you add --restart: ${names}`);
  }
  if (missing) lines.push(`There is no node ${listSome(missing)}. Unless an earlier run deleted it, check the name.`);
  if (canary)
    lines.push(`The first ${plural(canary, 'node')} must finish, and be recovered from, before the others begin.`);
  const [first, state] = exec === undefined ? ['', 'Ready'] : ['has the command run for it, and ', 'back'];
  lines.push(`Each emptied node ${first}${uncordon ? `is uncordoned once it is ${state}` : 'stays cordoned'}.`);
  return lines.map(printable);
}

/** The same for waits that differ only in numbers and asides, such as which pods have been down for how long. */
function gistOf({ reason, subject, message }: Wait): string {
  return reason === 'Recovering' ? subject : `${reason} ${message.replace(/\d+|\([^)]*\)/g, '')}`;
}

export function describeWaits(waits: readonly Wait[], { uncordon }: Pick<DrainOptions, 'uncordon'>): string[] {
  const groups = [...groupBy(waits, gistOf).values()];
  const lines = groups.slice(0, MOST_WAITS_SHOWN).flatMap((group) => {
    const subjects = listSome([...new Set(group.map(({ subject }) => subject))], 3);
    const message = truncate(group[0]?.message ?? '', LONGEST_MESSAGE);
    if (group[0]?.reason !== 'NowhereToGo') return `${subjects}: ${message}`;
    const orElse = uncordon ? '' : ', or run again with --uncordon so that drained nodes take pods back';
    return [
      `Nowhere to go for ${subjects}. The scheduler says:`,
      `  ${message}`,
      `  Add or uncordon a node that fits these unschedulable pods${orElse}.`,
    ];
  });
  if (groups.length > MOST_WAITS_SHOWN) lines.push(`and ${groups.length - MOST_WAITS_SHOWN} more`);
  return lines.map((line) => `    ${printable(line)}`);
}

function describeEvent(news: DrainEvent): string {
  if (news.event === 'zone') return `Zone ${news.zone}: draining ${listSome(news.nodes, 10)}`;
  if (news.event === 'done') {
    const done = `Drained ${plural(news.nodes, 'node')} in ${plural(news.zones, 'zone')} in ${duration(news.seconds * 1000)}.`;
    return news.waits.length > 0 ? `${done} Not yet recovered:` : done;
  }
  if (news.event === 'held')
    return `A drain by ${news.holder} has these nodes. Waiting up to ${news.seconds}s to see if it is alive.`;
  if (news.event === 'output') return `  ${news.node} | ${news.line.replaceAll('\t', '  ')}`;
  if (news.event === 'evicted') return `  ${news.node}: evicted ${news.pod}`;
  if (news.event === 'warning') return `  ${news.node}: warning for ${news.pod}: ${news.message}`;
  if (news.event === 'failed') return `  ${news.node}: failed: ${news.message.replace(/\n */g, ' ')}`;
  if (news.event !== 'emptied') return `  ${news.node}: ${NODE_NEWS[news.event]}`;
  const but = news.newcomers.length > 0 ? `, but for new pods that ignore the cordon: ${listSome(news.newcomers)}` : '';
  const skipped = news.skipped ? `; no longer waiting for ${listSome(news.skipped)}` : '';
  return `  ${news.node}: empty${but}${skipped}`;
}

function headOf({ zone, counts }: Status): string {
  if (!counts) return `Waiting for recovery before zone ${zone}`;
  const running = counts.commands > 0 ? `, ${plural(counts.commands, 'command')} running` : '';
  return `Zone ${zone}: ${counts.done} of ${plural(counts.nodes, 'node')} done, ${plural(counts.pods, 'pod')} to go${running}`;
}

export class Reporter {
  listener?: (news: DrainEvent) => void;
  /** Says that the server is down, if it is. Only a drain that waits asks. */
  outage?: () => string | undefined;
  private last?: Status;
  /** Off a terminal, each cause of waiting is told once a zone. */
  private readonly told = new Set<string>();

  constructor(
    private readonly screen: Screen,
    private readonly format: 'text' | 'json',
    private readonly options: DrainOptions,
    private readonly isStale: () => boolean,
  ) {}

  plan(plan: Plan, isDryRun: boolean): void {
    if (this.format === 'text') this.screen.say(describePlan(plan, this.options, isDryRun).join('\n'));
    else this.screen.say(isDryRun ? JSON.stringify(plan, null, 2) : JSON.stringify({ event: 'plan', ...plan }));
  }

  tell(news: DrainEvent): void {
    this.listener?.(news);
    if (news.event === 'zone') this.told.clear();
    if (this.format === 'json') return this.screen.say(JSON.stringify(news));
    const line = printable(describeEvent(news));
    const colour = news.event === 'failed' ? 'red' : 'node' in news ? undefined : 'bold';
    // A run that completes forgets which cordons were its own, so another one would not lift them.
    const more = news.event === 'done' ? describeWaits(news.waits, { uncordon: true }) : [];
    this.erase();
    this.screen.say([colour ? this.screen.paint(colour, line) : line, ...more].join('\n'));
  }

  show(status: Status): void {
    const message = status.waits.some(({ reason }) => NEEDS_SERVER.has(reason)) ? this.outage?.() : undefined;
    if (message) status.waits.unshift({ reason: 'NotRunning', subject: 'This run waits', message });
    this.last = status;
    const stale: Wait = { reason: 'StaleView', subject: 'API server', message: 'not answering, so nothing is certain' };
    const waits = this.isStale() ? [stale, ...status.waits] : status.waits;
    const head = printable(headOf(status));
    if (this.format === 'text' && this.screen.isLive) {
      return this.screen.draw([this.screen.paint('yellow', head), ...describeWaits(waits, this.options)]);
    }
    const fresh = waits.filter((wait) => !this.told.has(gistOf(wait)));
    if (fresh.length === 0) return;
    for (const wait of fresh) this.told.add(gistOf(wait));
    if (this.format === 'json') this.screen.say(JSON.stringify({ event: 'waiting', zone: status.zone, waits: fresh }));
    else this.screen.say([`  ${head}:`, ...describeWaits(fresh, this.options)].join('\n'));
  }

  /** Where the drain stood when it was stopped. */
  lastStatus(): string[] {
    return this.last ? [headOf(this.last), ...describeWaits(this.last.waits, this.options)] : [];
  }

  /** Takes the live picture off the terminal. */
  erase(): void {
    this.screen.draw([]);
  }
}
