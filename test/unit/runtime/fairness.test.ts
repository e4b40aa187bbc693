import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { KeyedLimit, ownIteration, Passes } from '../../../src/runtime/concurrency.js';
import { FairShare } from '../../../src/runtime/fair-share.js';
import { ManualClock } from '../../support/clock.js';

test('a key that works without end gets its share, and another is not paced', () => {
  let now = 0;
  const share = new FairShare({ now: () => now }, 0.1);
  let spent = 0;
  for (; now < 1_000_000; now += share.restMs('busy'), spent += 50) share.spend('busy', () => (now += 50));
  expect(spent / now).toBeCloseTo(0.1, 2);
  expect(share.restMs('quiet')).toBe(0);
});

test('work that waits for its turn does not start together', async () => {
  const clock = new ManualClock();
  const [share, starts] = [new FairShare(clock, 0.5), []];
  for (let count = 0; count < 2; count++)
    void share.turn('busy').then(() => starts.push(clock.now()) && share.charge('busy', clock.now() - 1000));
  await expect.poll(() => clock.advance(0).then(() => starts)).toEqual([0]);
  await share.turn('quiet');
  await clock.advance(500);
  expect(starts).toEqual([0, 500]);
});

test("one key's tasks queue, in order, and another's do not", async () => {
  const limit = new KeyedLimit(2);
  const started = [];
  const ends = [];
  for (const name of ['a1', 'a2', 'a3', 'a4', 'b1'])
    void limit.run(name[0], () => new Promise((end) => started.push(name) && ends.push(end)));
  expect(started).toEqual(['a1', 'a2', 'b1']);
  ends[0]();
  await nextTurn();
  expect(started).toEqual(['a1', 'a2', 'b1', 'a3']);
});

test('a pass goes on without a slow key, does not start it twice, and reports its failure later', async () => {
  const passes = new Passes({ after: (_ms, action) => void setImmediate(action) });
  const runs = [];
  let fail;
  const pass = () =>
    passes.over(
      ['slow', 'quick'],
      (key) => new Promise((end, reject) => (runs.push(key) && key === 'slow' ? (fail = reject) : end(0))),
    );
  await pass();
  await pass();
  expect(runs).toEqual(['slow', 'quick', 'quick']);
  fail(new Error('late'));
  await nextTurn();
  await expect(pass()).rejects.toThrow('late');
});

test('the event loop turns between callers that each wait for their own turn', async () => {
  const seen = [];
  await Promise.all(
    ['a', 'b', 'c'].map(async (name) => {
      await ownIteration();
      seen.push(name);
      setImmediate(() => seen.push('turn'));
    }),
  );
  expect(seen.join(' ')).toBe('a turn b turn c');
});
