import { pino } from 'pino';
import { expect, test } from 'vitest';
import { Collection } from '../../../src/kube/collection.js';
import { pause } from '../../../src/runtime/clock.js';
import { Metrics } from '../../../src/runtime/metrics.js';
import { ControllerRunner } from '../../../src/server/controller-runner.js';
import { controllerCounter } from '../../../src/server/metrics.js';
import { ManualClock } from '../../support/clock.js';

function given(replica = { isLeader: true, isStale: false }) {
  const [clock, registry, stopper] = [new ManualClock(), new Metrics(), new AbortController()];
  const context = {
    connection: { clock, log: pino({ enabled: false }), signal: stopper.signal },
    watches: { isStale: () => replica.isStale },
    mayAct: () => replica.isLeader && !replica.isStale,
  };
  return { clock, registry, stopper, runner: new ControllerRunner(context, controllerCounter(registry, clock)) };
}

test.each([
  ['leader', true, false, 'run'],
  ['leader', false, false, 'standBy'],
  ['leader', true, true, 'standBy'],
  ['everyReplica', false, false, 'run'],
  ['everyReplica', true, true, 'standBy'],
])('a controller for %s, with leading %s and stale %s, is told to %s', async (runsOn, isLeader, isStale, call) => {
  const { clock, runner } = given({ isLeader, isStale });
  const calls = [];
  runner.start({
    task: 't',
    runsOn,
    intervalMs: 100,
    run: () => calls.push('run'),
    standBy: () => calls.push('standBy'),
  });
  await clock.advance(250);
  expect(calls).toEqual([call, call, call]);
});

test('runs, errors and time are counted, and a failing controller is retried ever more slowly', async () => {
  const { clock, registry, runner } = given();
  const starts = [];
  const run = async () => {
    starts.push(clock.now());
    await pause(clock, 50);
    if (starts.length <= 2) throw new Error('no');
  };
  runner.start({ task: 'work', runsOn: 'leader', intervalMs: 100, run });
  await clock.advance(950);
  expect(starts).toEqual([0, 250, 700, 850]);
  expect((await registry.metrics()).split('\n')).toEqual(
    expect.arrayContaining([
      'zonewarden_controller_runs_total{controller="work"} 4',
      'zonewarden_controller_errors_total{controller="work"} 2',
      'zonewarden_controller_duration_seconds_sum{controller="work"} 0.2',
    ]),
  );
});

test('each object has a loop of its own for as long as it exists, and one that hangs holds up no other', async () => {
  const { clock, stopper, runner } = given();
  const objects = new Collection();
  const object = (name: string) => ({ namespace: 'ns', name, uid: name });
  const runs = { hung: 0, early: 0, late: 0 };
  objects.put(object('hung'));
  objects.put(object('early'));
  const create = ({ name }) => ({
    task: 't',
    runsOn: 'leader',
    intervalMs: 100,
    run: () => pause(clock, ++runs[name] && name === 'hung' ? 1e9 : 0),
  });
  runner.start({ objects, create });
  await clock.advance(150);
  objects.remove(object('early'));
  objects.put(object('late'));
  await clock.advance(250);
  stopper.abort();
  await clock.advance(1000);
  expect(runs).toEqual({ hung: 1, early: 2, late: 3 });
});
