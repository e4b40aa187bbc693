import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { DAEMON_SETS, DEPLOYMENTS, NODES, pathOf, ZONE_POLICIES } from '../../../src/kube/resources.js';
import { ZONE_LABEL } from '../../../src/topology/zone.js';
import { type TestNamespace } from '../../support/cluster.js';
import { ALL, linesOf, useDrains } from './drains.js';

let ns: TestNamespace;
const drains = useDrains((each) => (ns = each));
const { cluster, scratch, cordoned, drain, startDrain, workload } = drains;
const { patchNode, setNodeReady, setBootId, renewLease, dropLeases } = drains;

const record = () => `echo $NODE >> ${scratch('ran')}`;
const ran = () => linesOf(scratch('ran'));
const alone = () => `mkdir ${scratch('lock')} && sleep 0.3 && ${record()} && rmdir ${scratch('lock')}`;
const untilGo = () => `${record()}; until test -e ${scratch('go')}; do sleep 0.1; done`;

test('a resumed zone tries one canary, and then finishes a node at a time though its pods need them all', async () => {
  await ns.statefulSet();
  await ns.budget();
  expect((await drain('a1', 'a2', '--exec=false')).code).toBe(1);
  const failed = await drain('a1', 'a2', 'a9', '--uncordon', '--canary=1', '--exec', `${record()}; false`);
  expect([failed.code, ran().length]).toEqual([1, 1]);
  expect(failed.stdout).toContain('There is no node a9');
  const { code } = await drain('a1', 'a2', 'b1', '--uncordon', '--canary=1', '--max-parallel=1', '--exec', alone());
  expect([code, ran().slice(1).sort(), await cordoned()]).toEqual([0, ['a1', 'a2', 'b1'], []]);
});

test('a resumed run with only empty nodes still waits for a zone that is down', async () => {
  await ns.statefulSet('kafka', 3);
  await ns.budget();
  await drain('a1', 'a2', '--exec=false');
  await ns.setReady('kafka-1', false);
  const run = startDrain('a1', 'a2', '--uncordon', '--exec', record());
  await expect.poll(() => run.log()).toContain('zone b is disrupted');
  expect(ran()).toEqual([]);
  await ns.setReady('kafka-1', true);
  expect(await run.exited).toBe(0);
});

test('two zones that were left empty are both finished', async () => {
  await ns.statefulSet('kafka', 3);
  await drain('a1', 'a2', '--exec=false');
  await drain('b1', 'b2', '--exec=false');
  await ns.untilReady(1);
  expect((await drain('a1', 'a2', 'b1', 'b2', '--uncordon', '--exec=true')).code).toBe(0);
  await ns.untilReady(3);
});

test('the pods of a node that the command deleted are still awaited by the next run', async () => {
  await cluster.sandbox.addNode('a3', { [ZONE_LABEL]: 'a', pool: 'x' });
  await workload(DEPLOYMENTS, 'web', {}, { nodeSelector: { pool: 'x' } });
  await ns.untilReady(1);
  const flags = ['a3', 'b1', '--exec', untilGo()];
  const first = startDrain(...flags);
  await expect.poll(ran).toEqual(['a3']);
  await cluster.client.delete(pathOf(NODES, '', 'a3'));
  writeFileSync(scratch('go'), '');
  await expect.poll(() => first.log()).toContain('before zone b');
  first.signal('SIGTERM');
  await first.exited;
  const second = startDrain(...flags);
  await expect.poll(() => second.log()).toMatch(/before zone b:[^]*0 of 1 pods Ready/);
  expect([ran(), await cordoned()]).toEqual([['a3'], []]);
  second.signal('SIGTERM');
  await second.exited;
});

test('commands keep to the limit of a budget over pods that stay', async () => {
  await workload(DAEMON_SETS, 'kafka', {});
  await ns.untilReady(6);
  await ns.budget('kafka', { maxUnavailable: 1 });
  const { code } = await drain('a1', 'a2', '--ignore-daemonsets', '--uncordon', '--exec', alone());
  expect([code, ran().sort()]).toEqual([0, ['a1', 'a2']]);
});

test('the zone that a policy allows goes first, and is finished after the window has closed', async () => {
  await ns.statefulSet();
  const { apiVersion, kind } = ZONE_POLICIES;
  const path = pathOf(ZONE_POLICIES, '', 'rules');
  const spec = { namespaceSelector: {}, onlyZones: ['b'] };
  await cluster.client.create(pathOf(ZONE_POLICIES), { apiVersion, kind, metadata: { name: 'rules' }, spec });
  onTestFinished(() => cluster.client.delete(path));
  expect((await drain(...ALL, '--uncordon', '--dry-run')).stdout).toMatch(
    /1\. Zone b:[^]*2\. Zone a, held by a policy[^]*could not begin now: policy rules: only zone b/,
  );
  await drain('b1', 'b2', '--exec=false');
  await cluster.client.mergePatch(path, { spec: { windows: [{ schedule: '0 0 29 2 *', duration: '1s' }] } });
  expect((await drain('b1', 'b2', '--uncordon', '--exec=true')).code).toBe(0);
});

const NOT_BACK = 'has not yet shown by its Lease';

async function takeDown(name: string) {
  await setNodeReady(name, 'Unknown');
  onTestFinished(() => setNodeReady(name, 'True'));
}

async function limitAgents() {
  await workload(DAEMON_SETS, 'agent', {});
  await ns.untilReady(6);
  await ns.budget('agent', { maxUnavailable: 1 });
}

test.each([
  { what: 'the next zone', args: ['a1', 'b1', '--uncordon'] },
  { what: 'the next zone without --uncordon', args: ['a1', 'b1'] },
  {
    what: "the next zone under someone else's cordon",
    args: ['a1', 'b1', '--uncordon'],
    prepare: () => patchNode('a1', { spec: { unschedulable: true } }),
  },
  { what: 'the others if it is the canary', args: ['a1', 'a2', '--uncordon', '--canary=1'] },
  { what: "a budget's room", args: ['a1', 'a2', '--uncordon', '--ignore-daemonsets'], prepare: limitAgents },
])('a node that is not back holds $what, also in a second run', async ({ args, prepare }) => {
  await prepare?.();
  for (const name of ['a1', 'a2']) await renewLease(name);
  const start = async () => {
    const run = startDrain(...args, '--exec', record());
    await expect.poll(() => run.log()).toMatch(new RegExp(`${NOT_BACK}|Drained`));
    expect(ran()).toHaveLength(1);
    return run;
  };
  const first = await start();
  first.signal('SIGINT');
  await first.exited;
  const second = await start();
  await dropLeases();
  expect([await second.exited, ran().sort()]).toEqual([0, args.slice(0, 2)]);
});

test('a node is back after two renewals, whatever its clock says, or with --reboots after a new boot ID', async () => {
  let days = 0;
  const renew = () => renewLease('a1', new Date(Date.now() - ++days * 86_400_000));
  await renew();
  const first = startDrain('a1', '--uncordon', '--exec=true');
  await expect.poll(() => first.log()).toContain(NOT_BACK);
  await expect.poll(() => renew().then(() => first.log()), { interval: 500 }).toContain('a1: uncordoned');
  await first.exited;

  await setBootId('a1', 'before');
  const second = startDrain('a1', '--uncordon', '--reboots', '--exec=true');
  await expect.poll(() => renew().then(() => second.log())).toContain('a1: has no new boot ID yet');
  await setBootId('a1', 'after');
  expect([await second.exited, await cordoned()]).toEqual([0, []]);
});

test.each([[['--uncordon']], [[]]])('a node that goes down late holds the next zone, with %j', async (flags) => {
  const run = startDrain('a1', 'b1', 'c1', ...flags, '--exec', `test $NODE = a1 || { ${untilGo()}; }`);
  await expect.poll(ran).toEqual(['b1']);
  await takeDown('a1');
  writeFileSync(scratch('go'), '');
  await expect.poll(() => run.log()).toMatch(/a1: went down after it was finished|Drained/);
  expect(ran()).toEqual(['b1']);
  await setNodeReady('a1', 'True');
  expect([await run.exited, ran()]).toEqual([0, ['b1', 'c1']]);
});

test("under someone else's cordon, a node is awaited if its command took it down, and not if it was dead", async () => {
  for (const name of ['a1', 'b1']) await patchNode(name, { spec: { unschedulable: true } });
  await renewLease('a1');
  await takeDown('a1');
  const run = startDrain('a1', 'b1', '--uncordon', '--exec', `test $NODE = a1 || { ${untilGo()}; }`);
  await expect.poll(ran, { timeout: 20_000 }).toEqual(['b1']);
  await takeDown('b1');
  writeFileSync(scratch('go'), '');
  await expect.poll(() => run.log()).toContain('b1: not Ready');
  await setNodeReady('b1', 'True');
  expect([await run.exited, await cordoned()]).toEqual([0, ['a1', 'b1']]);
});
