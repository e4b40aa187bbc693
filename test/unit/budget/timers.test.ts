// The ledger controller's timers, on a clock that the test moves. test/cluster has one real-time case of each.
import { expect, test } from 'vitest';
import { Approver } from '../../../src/budget/admission/approver.js';
import { LedgerController } from '../../../src/budget/controllers/ledger-controller.js';
import { BudgetState } from '../../../src/budget/state/state.js';
import { Turns } from '../../../src/budget/state/turns.js';
import { EPOCH, ManualClock } from '../../support/clock.js';
import { NAMESPACE, workload } from './support/objects.js';
import { Scene } from './support/scene.js';

function given(spec = {}) {
  const scene = Scene.statefulSet(spec);
  const clock = new ManualClock(10);
  let version = 1000;
  const api = {
    readPod: async (_: string, name: string) => ({
      pod: scene.topology.pods.get(NAMESPACE, name),
      serverTime: scene.now,
    }),
    readOwner: async () => workload('app', 6),
    readLedger: async () => scene.ledger,
    writeLedger: async (ledger) => (scene.ledger = { ...ledger, uid: 'ledger', resourceVersion: `${++version}` }),
  };
  const state = new BudgetState({ topology: scene.topology, api, clock, watches: { isStale: () => false } });
  for (const budget of scene.budgets.all()) state.budgets.put(budget);
  const controller = new LedgerController(state, new Turns(state, () => 300_000), () => 120_000);
  const approver = new Approver(state);
  /** The verdict's reason after this long. */
  const verdict = async (afterMs: number, name: string, isDryRun = true) => {
    await controller.run();
    await clock.advance(afterMs);
    await controller.run();
    const result = await approver.review({ namespace: NAMESPACE, name, isDryRun }, Infinity);
    return result.allowed ? result.reason : result.refusals[0].reason;
  };
  return { scene, verdict };
}

test('an approval that is never used holds its zone for reservationSeconds after the last retry', async () => {
  const { verdict } = given();
  await verdict(0, 'app-0', false);
  await verdict(60_000, 'app-0', false);
  expect([await verdict(119_999, 'app-1'), await verdict(1, 'app-1')]).toEqual(['OtherZoneDisrupted', 'WithinBudget']);
});

test('an approval that was used holds its zone for as long as the pod is out', async () => {
  const { scene, verdict } = given();
  await verdict(0, 'app-0', false);
  scene.remove('app-0');
  expect(await verdict(86_400_000, 'app-1')).toBe('OtherZoneDisrupted');
});

test('settleSeconds run from the recovery, and start again after a relapse', async () => {
  const { scene, verdict } = given({ settleSeconds: 600 });
  const outage = async () => {
    scene.change('app-0', { ready: false });
    await verdict(0, 'app-1');
    scene.ready('app-0');
  };
  await outage();
  expect(await verdict(599_000, 'app-1')).toBe('ZoneSettling');
  await outage();
  expect([await verdict(599_999, 'app-1'), await verdict(1, 'app-1')]).toEqual(['ZoneSettling', 'WithinBudget']);
});

test('an override ends at its time', async () => {
  const { scene, verdict } = given({ maxUnavailable: 0 });
  scene.change('app-0', { allowEvictionUntil: new Date(EPOCH + 900_000).toISOString() });
  expect([await verdict(899_999, 'app-0'), await verdict(1, 'app-0')]).toEqual(['Overridden', 'ZoneLimitReached']);
});
