import fc from 'fast-check';
import { expect, test } from 'vitest';
import { historyOf, kubeletWaitMs } from '../../../src/backoff/history.js';
import { managerName, resizeRecordOf } from '../../../src/backoff/resize-record.js';

const START = Date.UTC(2026, 0, 1);
const DAY_MS = 86_400_000;
const RESET_MS = 60_000;

const exit = (run: number, more = {}) => ({ run, isClean: false, ranMs: 0, finishedAt: START + run * 10_000, ...more });
const record = (run: number, failures: number) => ({ run, failures, writtenAt: START + run * 10_000 });

test.for([
  ['a first failure', { lastExit: exit(0) }, 1, 0],
  ['a loop met midway', { lastExit: exit(4) }, 5, 80],
  ['a loop of clean exits', { lastExit: exit(4, { isClean: true }) }, 0, 80],
  ['a long run before the last', { earlierExit: exit(8, { ranMs: RESET_MS }), lastExit: exit(9) }, 2, 300],
  ['a run that resets the kubelet too', { lastExit: exit(9, { ranMs: 600_000 }) }, 1, 0],
  ['a few restarts in many days', { lastExit: exit(9, { finishedAt: START + DAY_MS }) }, 1, 10],
  ['a record of this exit', { lastExit: exit(9), record: record(9, 2) }, 2, 0],
  ['a record of an earlier exit', { lastExit: exit(9), record: record(7, 2) }, 4, 20],
  ['a record of long ago', { lastExit: exit(9, { finishedAt: START + DAY_MS }), record: record(7, 6) }, 1, 10],
  ['a record from before the restartCount fell', { lastExit: exit(1), record: record(7, 6) }, 2, 10],
])('a new process counts %s', ([, container, failures, kubeletSeconds]) => {
  const history = historyOf(undefined, container, START, RESET_MS);
  expect([history.failures, kubeletWaitMs(history) / 1000]).toEqual([failures, kubeletSeconds]);
});

test('a process that starts at any point has the count of one that saw everything', () => {
  const runs = fc.array(fc.record({ isClean: fc.boolean(), ranMs: fc.constantFrom(0, 59_000, RESET_MS) }));
  fc.assert(
    fc.property(runs, (history) => {
      let [known, entries, failures] = [undefined, [], 0];
      for (const [run, outcome] of history.entries()) {
        failures = (outcome.ranMs >= RESET_MS ? 0 : failures) + (outcome.isClean ? 0 : 1);
        const container = { lastExit: exit(run, outcome), record: resizeRecordOf(entries, 'main') };
        known = historyOf(known, container, START, RESET_MS);
        expect([known.failures, historyOf(undefined, container, START, RESET_MS).failures]).toEqual([
          failures,
          failures,
        ]);
        entries = [{ manager: managerName('main', known), subresource: 'resize' }];
      }
    }),
    { seed: 1 },
  );
});

test("a record is the container's own latest resize", () => {
  const entry = (name, run, subresource = 'resize') => ({
    manager: managerName(name, { run, failures: 1 }),
    subresource,
  });
  const entries = [entry('main', 4), entry('main', 2), entry('other', 9), entry('main', 8, ''), { manager: 'kubelet' }];
  expect(resizeRecordOf(entries, 'main')).toMatchObject({ run: 4 });
});
