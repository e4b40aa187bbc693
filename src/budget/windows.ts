// When evictions may begin.
import { Type, type Static } from 'typebox';
import { rules } from '../kube/definition.js';
import { messageOf } from '../runtime/errors.js';
import { truncate } from '../runtime/text.js';
import { nextRun } from './schedule.js';

const itemOf = (value: string): string => `([*?]|${value}(-${value})?)(/0*[1-9][0-9]*)?`;
const VALUES = [
  '[0-5]?[0-9]',
  '([01]?[0-9]|2[0-3])',
  '(0?[1-9]|[12][0-9]|3[01])',
  '(0?[1-9]|1[0-2]|jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)',
  '([0-7]|sun|mon|tue|wed|thu|fri|sat)',
];
const SCHEDULE = `(?i)^ *(@(hourly|daily|midnight|weekly|monthly|yearly|annually)|${VALUES.map((value) => `${itemOf(value)}(,${itemOf(value)})*`).join(' +')}) *$`;
const NEVER = '(?i)^ *[^ ]+ +[^ ]+ +((3[01][-,]?)+ +(0?2|feb)|31 +((0?[2469]|11|feb|apr|jun|sep|nov)(,| ))+) *[*?] *$';
// Past midnight, or into the next week. Any other such range shows in WindowsValid.
const BACKWARDS =
  '(?i)[ ,]((1[0-9]|2[0-9])-0?[0-9]|2[0-9]-1[0-9]|([1-7]|mon|tue|wed|thu|fri|sat)-(0|sun)|([5-7]|fri|sat)-(1|mon))([ ,/]|$)';

export const WindowsSchema = Type.Array(
  Type.Object({
    schedule: Type.String({
      maxLength: 128,
      description: 'When it opens, as a CronJob would have it.',
      ...rules(
        [
          `self.matches('${SCHEDULE}')`,
          'must be five cron fields: minute 0-59, hour 0-23, day 1-31, month 1-12 and weekday 0-6',
        ],
        [
          `!self.matches('${BACKWARDS}')`,
          'has a range that runs backwards: write 22-2 as 22-23,0-2, and fri-sun as 5-7',
        ],
        [`!self.matches('${NEVER}')`, 'never comes, since those months have no such day'],
      ),
    }),
    duration: Type.String({
      maxLength: 32,
      description: 'How long it stays open, such as 6h or 1h30m.',
      ...rules([
        "self.matches('^ *([0-9]+([.][0-9]+)?[dhms])+ *$') && self.matches('[1-9]')",
        'must be like 6h or 1h30m',
      ]),
    }),
    timeZone: Type.Optional(
      Type.String({
        maxLength: 64,
        description: 'An IANA name. The default is UTC.',
        ...rules([
          "self != 'Local' && !self.contains(':') && timestamp(0).getHours(self) >= 0",
          'must be an IANA name, such as Europe/London',
        ]),
      }),
    ),
  }),
  {
    maxItems: 16,
    description: 'If there are any, a zone opens only within one of them. A zone that is open may finish.',
  },
);

type Window = Static<typeof WindowsSchema>[number];

/** Times are on the wall clock. */
export interface WindowState {
  /** Present while none is open. It has no time if none will. */
  closure?: { opensAt?: number };
  /** Why a window cannot be read. It is never open. */
  flaw?: string;
  from: number;
  until: number;
}

const UNIT_MS: Record<string, number> = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000 };
const MOST_DURATION_MS = 366 * 86_400_000;
const ALWAYS: WindowState = { from: -Infinity, until: Infinity };

function millisecondsIn(duration: string): number {
  const parts = /^(\d+(\.\d+)?[dhms])+$/.test(duration) ? [...duration.matchAll(/([\d.]+)([dhms])/g)] : [];
  const total = parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
  if (total > 0 && total <= MOST_DURATION_MS) return total;
  throw new Error('its duration must be like 6h or 1h30m, and at most a year');
}

const known = new WeakMap<readonly Window[], WindowState>();

/** The same object until the answer changes. */
export function windowState(windows: readonly Window[] | undefined, now: number): WindowState {
  if (!windows?.length) return ALWAYS;
  const cached = known.get(windows);
  if (cached && now >= cached.from && now < cached.until) return cached;
  let flaw: string | undefined;
  // Of each, the earliest opening that has not closed yet. A duration is elapsed time, whatever the clocks do meanwhile.
  const spans = windows.flatMap(({ schedule, duration, timeZone }, index) => {
    try {
      const lengthMs = millisecondsIn(duration.trim());
      const start = nextRun(schedule, timeZone || 'UTC', now - lengthMs);
      return { start, end: start + lengthMs };
    } catch (error) {
      flaw ??= `window ${index + 1} cannot be read: ${truncate(messageOf(error), 200)}`;
      return [];
    }
  });
  const open = spans.find(({ start }) => start <= now);
  const opensAt = spans.length > 0 ? Math.min(...spans.map(({ start }) => start)) : undefined;
  const state = { closure: open ? undefined : { opensAt }, flaw, from: now, until: open?.end ?? opensAt ?? Infinity };
  known.set(windows, state);
  return state;
}

export function describeClosure({ opensAt }: NonNullable<WindowState['closure']>): string {
  if (opensAt === undefined) return 'none of its windows can be read';
  return `its next window opens at ${new Date(opensAt).toISOString().replace('.000', '')}`;
}
