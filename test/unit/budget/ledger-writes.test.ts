// What follows a ledger write that is throttled or loses a race, on a clock that the test moves.
import { expect, test, vi } from 'vitest';
import { Approver } from '../../../src/budget/admission/approver.js';
import { BudgetState } from '../../../src/budget/state/state.js';
import { ApiError } from '../../../src/kube/client.js';
import { ManualClock } from '../../support/clock.js';
import { NAMESPACE, workload } from './support/objects.js';
import { Scene } from './support/scene.js';

function given(writeLedger: (ledger) => Promise<unknown>, clock = new ManualClock(10)) {
  const scene = Scene.statefulSet();
  const { topology } = scene;
  const api = {
    readPod: async (_: string, name: string) => ({ pod: topology.pods.get(NAMESPACE, name), serverTime: scene.now }),
    readOwner: vi.fn<() => Promise<unknown>>(async () => workload('app', 6)),
    readLedger: vi.fn<() => Promise<unknown>>(async () => scene.ledger),
    writeLedger,
  };
  const state = new BudgetState({ topology, api, clock, watches: { isStale: () => false } });
  for (const budget of scene.budgets.all()) state.budgets.put(budget);
  const approver = new Approver(state);
  const review = (name: string) => approver.review({ namespace: NAMESPACE, name, isDryRun: false }, 2500);
  const setReady = (name: string, ready: boolean) =>
    topology.pods.put({ ...topology.pods.get(NAMESPACE, name), ready });
  return { ledgers: state.ledgers, clock, api, review, setReady };
}

const throttled = () => Promise.reject(Object.assign(new ApiError(429, 'too many requests'), { retryAfterMs: 1000 }));

test('throttling is a failure of the ledger only once it has cost an eviction', async () => {
  const { ledgers, clock, review } = given(throttled);
  const verdict = review('app-0');
  await clock.advance(1500);
  expect(ledgers.failures.get(NAMESPACE)).toBeUndefined();
  await clock.advance(500);
  expect(await verdict).toMatchObject({ allowed: false });
  expect(ledgers.failures.get(NAMESPACE)).toBe('too many requests');
});

test('a pod that turns Ready while its write is throttled is judged as Ready', async () => {
  const write = vi.fn<(ledger) => Promise<unknown>>(async (ledger) => ({ ...ledger, resourceVersion: '1000' }));
  const { clock, review, setReady } = given(write.mockImplementationOnce(throttled));
  setReady('app-0', false);
  const verdict = review('app-0');
  await clock.advance(500);
  setReady('app-0', true);
  await clock.advance(500);
  expect(await verdict).toMatchObject({ allowed: true, reason: 'WithinBudget' });
});

test.each([
  [true, 0],
  [false, 1],
])('after a conflict, with the news watched: %s, the ledger is read %i times', async (isWatched, reads) => {
  const { ledgers, api } = given(async () => undefined);
  const base = ledgers.of(NAMESPACE);
  if (isWatched) ledgers.watched.put({ ...base, uid: 'ledger', resourceVersion: '1000' });
  expect(await ledgers.write(base, base.spec)).toBe(false);
  expect(api.readLedger).toHaveBeenCalledTimes(reads);
});

test.each([
  [1, 1],
  [5, 2],
])('two requests that come %i ms apart take %i rounds of reads and writes', async (gapMs, rounds) => {
  let writes = 0;
  const write = async (ledger) => ({ ...ledger, resourceVersion: `${1000 + writes++}` });
  const { clock, api, review } = given(write, new ManualClock());
  const first = review('app-0');
  await clock.advance(gapMs);
  const second = review('app-3');
  await clock.advance(50);
  expect(await Promise.all([first, second])).toMatchObject([{ allowed: true }, { allowed: true }]);
  expect([api.readOwner.mock.calls.length, writes]).toEqual([rounds, rounds]);
});
