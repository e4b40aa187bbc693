import fc from 'fast-check';
import { expect, test } from 'vitest';
import { RateLimiter } from '../../../src/backoff/rate-limiter.js';

/** When each is granted, if each is asked for this long after the last grant. */
function grants(perMinute: number, pauses: number[]) {
  const limiter = new RateLimiter();
  let now = 0;
  return pauses.map((pause) => {
    now = Math.max(now + pause, limiter.nextAt(perMinute));
    limiter.spend(now);
    return now;
  });
}

test('at the default, a lone pod that asks every two seconds never waits', () => {
  expect(grants(30, Array(100).fill(2000)).at(-1)).toBe(200_000);
});

test("a crowd gets ten seconds' worth at once, and then an even rate", () => {
  expect(grants(30, Array(8).fill(0))).toEqual([0, 0, 0, 0, 0, 2000, 4000, 6000]);
});

test('a limit below one a minute spaces them out, and 0 allows none', () => {
  expect(grants(0.5, [0, 0, 0])).toEqual([0, 120_000, 240_000]);
  expect(new RateLimiter().nextAt(0)).toBe(Infinity);
});

test('no minute holds more than the limit', () => {
  const pauses = fc.array(fc.oneof(fc.constant(0), fc.nat(5000)), { minLength: 100, maxLength: 200 });
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 60 }), pauses, (limit, asked) => {
      const times = grants(limit, asked);
      return times.slice(limit).every((time, index) => time >= times[index] + 60_000);
    }),
    { seed: 1 },
  );
});
