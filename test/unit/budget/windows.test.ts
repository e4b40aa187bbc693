import { expect, test } from 'vitest';
import { nextRun } from '../../../src/budget/schedule.js';
import { windowState } from '../../../src/budget/windows.js';

const berlin = (schedule: string, duration: string) => ({ schedule, duration, timeZone: 'Europe/Berlin' });

test.each([
  [berlin('0 22 * * 1-5', '6h'), '2026-01-09T20:59:59Z', '2026-01-09T21:00:00.000Z'],
  [berlin('0 22 * * 1-5', '6h'), '2026-01-09T21:00:00Z', 'open'],
  [berlin('0 22 * * 1-5', '6h'), '2026-01-10T02:59:59Z', 'open'],
  [berlin('0 22 * * 1-5', '6h'), '2026-01-10T03:00:00Z', '2026-01-12T21:00:00.000Z'],
  [berlin('0 22 * * 1-5', '6h'), '2026-07-10T20:00:00Z', 'open'],
  // The clocks skip from 02:00 to 03:00, and later go back from 03:00 to 02:00.
  [berlin('30 2 * * *', '20m'), '2026-03-29T00:00:00Z', '2026-03-29T01:00:00.000Z'],
  [berlin('30 2 * * *', '20m'), '2026-03-29T01:10:00Z', 'open'],
  [berlin('30 2 * * *', '1h'), '2026-03-29T01:50:00Z', 'open'],
  [berlin('0 22 * * *', '6h'), '2026-03-29T02:59:00Z', 'open'],
  [berlin('30 2 * * *', '20m'), '2026-10-25T00:40:00Z', 'open'],
  [berlin('30 2 * * *', '20m'), '2026-10-25T01:40:00Z', '2026-10-26T01:30:00.000Z'],
  [berlin('0 22 * * *', '6h'), '2026-10-25T02:00:00Z', '2026-10-25T21:00:00.000Z'],
  [berlin('* * * * *', '1m'), '2026-10-25T01:30:30Z', 'open'],
  [{ schedule: '0/15 * * * *', duration: '1m30s' }, '2026-01-01T00:16:00Z', 'open'],
  [{ schedule: '@daily', duration: '1.5h' }, '2026-01-01T01:29:00Z', 'open'],
])('%j at %s: %s', (window, at, expected) => {
  const { closure, flaw } = windowState([window], Date.parse(at));
  expect([closure ? new Date(closure.opensAt).toISOString() : 'open', flaw]).toEqual([expected, undefined]);
});

test.each([
  berlin('* * * *', '1h'),
  berlin('* * * * * *', '1h'),
  berlin('61 * * * *', '1h'),
  berlin('0 0 30 2 *', '1h'),
  berlin('* * * * *', '0s'),
  berlin('* * * * *', '6 hours'),
  { schedule: '* * * * *', duration: '1h', timeZone: 'Europe/Berln' },
  { schedule: '* * * * *', duration: '1h', timeZone: 'BST' },
  berlin('0 3 31 4,6,9,11 *', '1h'),
  berlin('0 25 * * *', '1h'),
  berlin('*/0 * * * *', '1h'),
  berlin('0 0 * mon *', '1h'),
])('%j is never open, and hides no other', (window) => {
  expect(windowState([window], 1e12)).toMatchObject({
    closure: { opensAt: undefined },
    flaw: expect.stringContaining('window 1'),
  });
  expect(windowState([window, berlin('* * * * *', '1h')], 1e12).closure).toBeUndefined();
});

// The expected times are those in the tests of robfig/cron 3, which CronJobs use. 9 July 2012 was a Monday.
test.each([
  ['0/15 * * * *', '07-09T14:45', '2012-07-09T15:00'],
  ['5/15 * * * *', '07-09T15:49', '2012-07-09T15:50'],
  ['20-35/15 * * * *', '07-09T23:45', '2012-07-10T00:20'],
  ['20-35/15 1/2 */2 * *', '07-09T23:35', '2012-07-11T01:20'],
  ['30 08 ? Jul Sun', '07-15T08:29', '2012-07-15T08:30'],
  ['0 0 9 Apr-Oct ?', '07-09T23:35', '2012-08-09T00:00'],
  ['0 0 */5 Apr,Aug,Oct Mon', '07-09T23:35', '2012-08-01T00:00'],
  ['0 0 */5 Oct Mon', '07-09T23:35', '2012-10-01T00:00'],
  ['0 0 * Feb Mon', '07-09T23:35', '2013-02-04T00:00'],
  ['0 0 * Feb Mon/2', '07-09T23:35', '2013-02-01T00:00'],
  ['0 0 29 Feb ?', '07-09T23:35', '2016-02-29T00:00'],
  ['* * 1,15 * Sun', '07-31T23:59', '2012-08-01T00:00'],
  ['* * */10 * Sun', '07-14T23:59', '2012-07-15T00:00'],
  ['@weekly', '07-07T23:59', '2012-07-08T00:00'],
  // This one follows from its parser, where a step of 1 leaves a star a star.
  ['0 2 */1 * 1', '07-09T23:35', '2012-07-16T02:00'],
])('%s after %s comes at %s', (schedule, after, next) => {
  expect(nextRun(schedule, 'UTC', Date.parse(`2012-${after}Z`))).toBe(Date.parse(`${next}Z`));
});
