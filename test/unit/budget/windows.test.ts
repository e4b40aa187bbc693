import { expect, test } from 'vitest';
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
])('%j is never open, and hides no other', (window) => {
  expect(windowState([window], 1e12)).toMatchObject({
    closure: { opensAt: undefined },
    flaw: expect.stringContaining('window 1'),
  });
  expect(windowState([window, berlin('* * * * *', '1h')], 1e12).closure).toBeUndefined();
});
