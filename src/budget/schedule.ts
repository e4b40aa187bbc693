// A cron schedule as a CronJob reads it. Cron libraries differ from that, and take milliseconds over a rare date.
import { remembering } from '../runtime/maps.js';

const [MINUTE_MS, QUARTER_MS, HOUR_MS, DAY_MS] = [60_000, 900_000, 3_600_000, 86_400_000];
// 29 February may be eight years away.
const MOST_MONTHS = 97;
const NAMES = ['jan feb mar apr may jun jul aug sep oct nov dec', 'sun mon tue wed thu fri sat'].map((all) =>
  all.split(' '),
);
const FIELDS = [
  ['minute', 0, 59],
  ['hour', 0, 23],
  ['day', 1, 31],
  ['month', 1, 12],
  ['weekday', 0, 7],
] as const;
const ALIASES: Record<string, string> = {
  '@hourly': '0 * * * *',
  '@daily': '0 0 * * *',
  '@midnight': '0 0 * * *',
  '@weekly': '0 0 * * 0',
  '@monthly': '0 0 1 * *',
  '@yearly': '0 0 1 1 *',
  '@annually': '0 0 1 1 *',
};

function valuesOf(text: string, index: number): number[] {
  const [name, least, most] = FIELDS[index] ?? FIELDS[0];
  const numberOf = (word: string): number =>
    /^\d+$/.test(word) ? Number(word) : (NAMES[index - 3]?.indexOf(word) ?? -1) + least;
  const values = new Set<number>();
  for (const part of text.split(',')) {
    const [, star, low = '', high, step] = /^(?:([*?])|(\w+)(?:-(\w+))?)(?:\/0*([1-9]\d*))?$/.exec(part) ?? [];
    const [from, to] = [
      star ? least : numberOf(low),
      high ? numberOf(high) : (star ?? step) ? (index === 4 ? 6 : most) : numberOf(low),
    ];
    if (from < least || from > to || to > most)
      throw new Error(`its ${name} must be from ${least} to ${most}, not ${part}`);
    for (let value = from; value <= to; value += Number(step ?? 1)) values.add(index === 4 ? value % 7 : value);
  }
  return [...values].sort((left, right) => left - right);
}

const offsetsOf = remembering(1000, (timeZone: string): ((time: number) => number) => {
  // JavaScript also takes abbreviations, and reads BST as Bangladesh.
  if (/^(?!UTC|UCT|GMT|[CEMW]ET|[EMH]ST|PRC|RO[CK])[a-z]{3}$|^[-+]/i.test(timeZone))
    throw new Error(`${timeZone} is no IANA time zone`);
  const format = new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
  // Asking is slow, and clocks change only on a quarter of an hour.
  const offsetIn = remembering(16, (quarter: number): number => {
    const [, sign, hours = 0, minutes = 0] = /GMT([-+])(\d+):(\d+)/.exec(format.format(quarter * QUARTER_MS)) ?? [];
    return (sign === '-' ? -1 : 1) * (Number(hours) * HOUR_MS + Number(minutes) * MINUTE_MS);
  });
  return (time) => offsetIn(Math.floor(time / QUARTER_MS));
});

/** The first time after this one. A time that the clocks skip comes at the change, and one that they repeat comes once. */
export function nextRun(schedule: string, timeZone: string, after: number): number {
  const text = schedule.trim().toLowerCase();
  const fields = (Object.hasOwn(ALIASES, text) ? `${ALIASES[text]}` : text).split(/\s+/);
  if (fields.length !== 5) throw new Error('its schedule must have five cron fields');
  const [minutes = [], hours = [], days = [], months = [], weekdays = []] = fields.map(valuesOf);
  // If both are restricted, either will do. A star with a step above 1 is a restriction.
  const needsBoth = [fields[2], fields[4]].some((field) => /(^|,)[*?](\/0*1)?(,|$)/.test(field ?? ''));
  const offsetAt = offsetsOf(timeZone);
  const offset = offsetAt(after);
  const local = new Date(after + offset);
  const instantOf = (time: number): number => {
    if (hours.length === 24 && time - offset <= after + HOUR_MS) return time - offset;
    const [early, late] = [offsetAt(time - DAY_MS), offsetAt(time + DAY_MS)];
    const valid = early === late ? early : [early, late].find((each) => offsetAt(time - each) === each);
    return valid === undefined ? time - (time % HOUR_MS) - early : time - valid;
  };
  for (let ahead = 0; ahead < MOST_MONTHS; ahead++) {
    const [year, month] = [local.getUTCFullYear(), local.getUTCMonth() + ahead];
    if (!months.includes((month % 12) + 1)) continue;
    const [first, end] = [Date.UTC(year, month), Date.UTC(year, month + 1)];
    for (let date = 1, day = first; day < end; date++, day += DAY_MS) {
      // 1 January 1970 was a Thursday.
      const [byDate, byWeekday] = [days.includes(date), weekdays.includes((day / DAY_MS + 4) % 7)];
      if (needsBoth ? !(byDate && byWeekday) : !(byDate || byWeekday)) continue;
      for (const hour of hours.filter((each) => day + (each + 1) * HOUR_MS > local.getTime())) {
        const times = minutes.map((minute) => day + hour * HOUR_MS + minute * MINUTE_MS);
        const found = times.find((time) => time > local.getTime() && instantOf(time) > after);
        if (found !== undefined) return instantOf(found);
      }
    }
  }
  throw new Error('its schedule never comes');
}
