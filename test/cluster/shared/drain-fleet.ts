import { expect, onTestFinished, test } from 'vitest';
import { PODS, BUILT_IN_BUDGETS, ZONE_BUDGETS } from '../../../src/kube/resources.js';
import { type TestNamespace } from '../../support/cluster.js';
import { ALL, linesOf, NAMES, useDrains } from './drains.js';

let ns: TestNamespace;
const { cluster, scratch, cordoned, annotated, patchNode, setNodeReady, drain, startDrain, barePod } = useDrains(
  (each) => (ns = each),
);

const record = () => `echo $NODE >> ${scratch('ran')}`;
const ran = () => linesOf(scratch('ran'));

test('nothing is touched in a zone that may not go, also on a node with no pod', async () => {
  await ns.statefulSet('kafka', 3);
  await ns.budget();
  await ns.setReady('kafka-1', false);
  const run = startDrain(...ALL, '--zone-order=a', '--uncordon', '--exec', record());
  await expect.poll(() => run.log()).toMatch(/before zone a:\n.*zone b is disrupted/);
  expect([await cordoned(), ran()]).toEqual([[], []]);

  ns.behave(() => ({ stopMs: Infinity }));
  const leaving = await ns.pod('kafka-0');
  await ns.setReady('kafka-1', true);
  await expect.poll(async () => [ran().length, (await ns.pod('kafka-0')).terminatingSince > 0]).toEqual([1, true]);
  await ns.setReady('kafka-2', false);
  ns.behave(() => ({}));
  // Its kubelet may be quicker.
  await ns
    .delete(PODS, leaving.name, { gracePeriodSeconds: 0, preconditions: { uid: leaving.uid } })
    .catch(() => undefined);
  await expect.poll(() => run.log()).toMatch(/Zone a: .*\n.*zone c is disrupted/);
  expect(ran()).not.toContain(leaving.node);
  await ns.setReady('kafka-2', true);
  expect([await run.exited, ran().sort()]).toEqual([0, NAMES]);
});

test('a broken command hits only the canary, which shows everywhere until it is aborted', async () => {
  await patchNode('c2', { spec: { unschedulable: true } });
  const failed = await drain(...ALL, '--zone-order=b', '--canary=1', '--uncordon', '--exec', `${record()}; false`);
  expect([failed.code, ran(), await cordoned()]).toEqual([1, ['b1'], ['b1', 'c2']]);
  await barePod('slow', 'c1');
  await ns.untilReady(1);
  ns.behave(() => ({ stopMs: Infinity }));
  const second = startDrain('c1', 'node/c2', '--force');
  await expect.poll(() => second.log()).toContain('evicted');
  expect(await drain('abort')).toMatchObject({ code: 1, stderr: expect.stringContaining(`pid ${second.pid}`) });
  second.signal('SIGTERM');
  await second.exited;

  for (const args of [['drain', 'status'], ['status']])
    expect((await cluster.zonewarden(args)).stdout).toMatch(/is unfinished.*\n.*has not succeeded: b1/);
  expect((await cluster.zonewarden(['explain', 'node/b1'])).stdout).toMatch(/cannot be drained[^]*may be half done/);
  const events = await cluster.sandbox.kubectl([
    'get',
    'events',
    '-n',
    'default',
    '--field-selector=involvedObject.name=b1',
  ]);
  expect(events).toMatch(/DrainFailed.*exited with 1/);

  expect(JSON.parse((await drain('abort', '-ojson')).stdout)).toEqual({
    uncordoned: ['c1'],
    touched: ['b1'],
    cordonedBefore: ['c2'],
  });
  expect([await cordoned(), await annotated()]).toEqual([['b1', 'c2'], ['b1']]);
  await cluster.zonewarden(['cleanup', '--keep-drains']);
  expect(await annotated()).toEqual(['b1']);
  expect((await cluster.zonewarden(['cleanup'])).stdout).toContain('still cordoned: b1');
  expect(await annotated()).toEqual([]);
});

test('the others wait for the canary to recover, and then go no more at once than asked', async () => {
  await ns.statefulSet();
  await ns.budget();
  ns.holdReplacements();
  const exec = `mkdir ${scratch('lock')} && sleep 0.3 && ${record()} && rmdir ${scratch('lock')}`;
  const run = startDrain(...ALL, '--canary=1', '--max-parallel=1', '--zone-order=c,a', '--uncordon', '--exec', exec);
  await expect.poll(() => run.log()).toMatch(/before zone c:\n.*5 of 6 pods Ready/);
  expect([ran(), await cordoned()]).toEqual([['c1'], []]);
  ns.releaseReplacements();
  expect([await run.exited, ran()]).toEqual([0, ['c1', 'c2', 'a1', 'a2', 'b1', 'b2']]);
});

test('a dead node holds a run only without --skip-wait-for-delete-timeout', async () => {
  await barePod('stuck', 'a1', { terminationGracePeriodSeconds: 1 });
  await ns.untilReady(1);
  ns.behave(() => ({ stopMs: Infinity }));
  await setNodeReady('a1', 'Unknown');
  onTestFinished(() => setNodeReady('a1', 'True'));
  expect(await drain('a1', '--force', '--timeout=3s')).toMatchObject({ code: 1 });
  const { code, stdout } = await drain('a1', 'b1', '--force', '--uncordon', '--skip-wait-for-delete-timeout=1');
  expect([code, await cordoned()]).toEqual([0, ['a1']]);
  expect(stdout).toMatch(/no longer waiting for .*stuck[^]*still not Ready/);
});

test('a dry run forecasts each zone, and names what would block for good', async () => {
  await ns.statefulSet();
  await ns.budget('kafka', { maxUnavailable: 1 });
  const forecast = (...flags) => drain(...ALL, '--dry-run', ...flags);
  const { code, stdout } = await forecast('--uncordon', '-ojson');
  const workloads = [{ workload: `budget ${ns.name}/kafka`, waves: 2, left: 5, pods: 6, seconds: expect.any(Number) }];
  expect([code, JSON.parse(stdout).zones[0].forecast]).toMatchObject([0, { waves: 2, workloads }]);
  expect((await drain('a1', 'b2', '--dry-run')).code).toBe(0);
  expect(await drain('a1', 'a2', '--dry-run')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/kafka-0, .*kafka-3: .*nowhere to go.*--uncordon/),
  });

  const explain = async () => (await cluster.zonewarden(['explain', 'pod/kafka-0', '-n', ns.name])).stdout;
  const expectNever = async (cause: RegExp) => {
    await expect.poll(() => forecast('--uncordon')).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) });
    expect(await explain()).toContain('never');
    expect(await explain()).not.toContain('Wait');
  };
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { maxUnavailable: 0 } });
  await expectNever(/maxUnavailable is 0.*Raise/);
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { maxUnavailable: 1, minAvailable: 6 } });
  await expectNever(/keeps 6 of 6.*lower minAvailable/);
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { minAvailable: 5 } });
  const selector = { matchLabels: { app: 'kafka' } };
  await ns.create(BUILT_IN_BUDGETS, 'one', { spec: { selector, maxUnavailable: 0 } });
  await expectNever(/one wants 6 of 6/);
  await ns.patch(BUILT_IN_BUDGETS, 'one', { spec: { maxUnavailable: 1 } });
  await expect.poll(explain).toContain('can be evicted now');
  await ns.create(BUILT_IN_BUDGETS, 'two', { spec: { selector, maxUnavailable: 1 } });
  await expectNever(/several PodDisruptionBudgets: one, two/);
});

test('explain says never while an awaited replacement has nowhere to go', async () => {
  await ns.statefulSet('kafka', 3);
  await ns.budget();
  await drain('a1', 'a2');
  const { stdout } = await cluster.zonewarden(['explain', 'pod/kafka-1', '-n', ns.name]);
  expect(stdout).toMatch(/never[^]*Add or uncordon a node that fits kafka-0/);
});
