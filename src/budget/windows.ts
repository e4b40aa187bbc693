// When evictions may begin.
import { Cron } from 'croner';
import { Type, type Static } from 'typebox';
import { messageOf } from '../runtime/errors.js';
import { truncate } from '../runtime/text.js';

export const WindowsSchema = Type.Array(
  Type.Object({
    schedule: Type.String({ maxLength: 128, description: 'When it opens, as five cron fields.' }),
    duration: Type.String({ maxLength: 32, description: 'How long it stays open, such as 6h or 1h30m.' }),
    timeZone: Type.Optional(Type.String({ maxLength: 64, description: 'An IANA name. The default is UTC.' })),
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

/** The earliest opening that has not closed yet. A duration is elapsed time, whatever the clocks do meanwhile. */
function spanOf({ schedule, duration, timeZone }: Window, now: number): { start: number; end: number } {
  const lengthMs = millisecondsIn(duration.trim());
  if (!/^(@\w+|[^\s:]+(\s+[^\s:]+){4})$/.test(schedule.trim()))
    throw new Error('its schedule must have five cron fields');
  const cron = new Cron(schedule.trim(), { timezone: timeZone || 'UTC', sloppyRanges: true });
  const after = now - lengthMs;
  let start = cron.nextRun(new Date(after));
  // In the hour that a clock repeats, the library may name a time that has passed.
  for (let tries = 0; start && start.getTime() <= after && tries < 120; tries++) start = cron.nextRun(start);
  if (!start) throw new Error('its schedule never comes');
  return { start: start.getTime(), end: start.getTime() + lengthMs };
}

const known = new WeakMap<readonly Window[], WindowState>();

/** The same object until the answer changes. */
export function windowState(windows: readonly Window[] | undefined, now: number): WindowState {
  if (!windows?.length) return ALWAYS;
  const cached = known.get(windows);
  if (cached && now >= cached.from && now < cached.until) return cached;
  let flaw: string | undefined;
  const spans = windows.flatMap((window, index) => {
    try {
      return spanOf(window, now);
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
