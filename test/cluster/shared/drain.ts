import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { DAEMON_SETS, DEPLOYMENTS, NODES, pathOf } from '../../../src/kube/resources.js';
import { waitFor } from '../../../src/runtime/clock.js';
import { packagePath } from '../../../src/runtime/package.js';
import { naturally } from '../../../src/runtime/text.js';
import { Daemon, run as runProgram } from '../../../src/sandbox/processes.js';
import { type TestNamespace } from '../../support/cluster.js';
import { addOtherWebhook } from '../../support/other-webhook.js';
import { ALL, eventsOf, linesOf, NAMES, useDrains } from './drains.js';

const only = (node: string) => ['-l', `kubernetes.io/hostname=${node}`];
let ns: TestNamespace;
const { cluster, scratch, cordoned, annotated, patchNode, setNodeReady, drain, startDrain, barePod, workload } =
  useDrains((each) => (ns = each));

test('bad input is a plain error', async () => {
  const cases = [
    [[], 2, /--selector.* not specified/],
    [['-l', ' '], 2, /must not be empty/],
    [['a1', 'a9'], 1, /there is no node a9/],
    [['a1', ...ALL], 2, /not both/],
    [[...ALL, '--canary=0'], 2, /whole number/],
    [[...ALL, '--zone-order=b,b'], 2, /each named once/],
    [[...ALL, '--zone-order=b,x'], 1, /--zone-order names x/],
    [[...ALL, '--timeout=soon'], 2, /must be a duration/],
    [['-l', 'a in ('], 1, /^zonewarden: the selector a in \( is not valid/],
    [['-l', 'pool=none'], 1, /^zonewarden: no node matches the selector pool=none\n$/],
    [[...ALL, '--topology-key=rakc'], 1, /^zonewarden: no node has the label rakc\n$/],
  ] as const;
  for (const [args, code, message] of cases) {
    expect(await drain(...args)).toEqual({ code, stdout: '', stderr: expect.stringMatching(message) });
  }
  expect(await cordoned()).toEqual([]);
});

test('the plan puts a disrupted zone first and unlabelled nodes last, and the drain follows it', async () => {
  await ns.statefulSet();
  await ns.budget();
  await cluster.sandbox.addNode('loose', {});
  await patchNode('c2', { spec: { unschedulable: true } });
  await ns.setReady('kafka-1', false);
  const before = await ns.pods();

  const plan = JSON.parse((await drain(...ALL, '--dry-run', '-o', 'json')).stdout);
  expect(plan.zones.map(({ zone }) => zone)).toEqual(['b', 'a', 'c', '(unlabelled)']);
  expect(plan.zones[0].budgets).toEqual([`${ns.name}/kafka`]);
  expect(await ns.pods()).toEqual(before);
  expect([await cordoned(), await annotated()]).toEqual([['c2'], []]);

  const witness = await ns.witness();
  const exec = 'echo "$NODE $ZONEWARDEN_NODE {}"';
  const { code, stdout, stderr } = await drain(...ALL, '--uncordon', '--exec', exec, '-o', 'json');
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  const events = eventsOf(stdout);
  expect(events.flatMap(({ event, zone }) => (event === 'zone' ? zone : []))).toEqual(['b', 'a', 'c', '(unlabelled)']);
  expect(events.flatMap(({ line }) => line ?? []).sort(naturally)).toEqual(
    [...NAMES, 'loose'].map((n) => `${n} ${n} {}`),
  );
  expect(events.filter(({ event }) => event === 'evicted')).toHaveLength(6);
  expect(witness.mostZonesDown).toBe(1);
  expect([await cordoned(), await annotated()]).toEqual([['c2'], []]);
});

test('pods with no budget go a zone at a time, also across an interruption, and no command runs twice', async () => {
  await ns.statefulSet();
  const witness = await ns.witness();
  ns.holdReplacements();
  const args = [...ALL, '--uncordon', '--exec', `echo $NODE >> ${scratch('ran')}`];

  const first = startDrain(...args);
  await expect.poll(() => first.log()).toMatch(/before zone b:\n.*kafka: 4 of 6 pods Ready/);
  first.signal('SIGINT');
  expect(await first.exited).toBe(130);

  const second = startDrain(...args);
  await expect.poll(() => second.log()).toMatch(/Skipping.*a1.*a2[^]*before zone b:\n.*kafka: 4 of 6 pods Ready/);
  expect(await cordoned()).toEqual([]);
  ns.releaseReplacements();
  expect(await second.exited).toBe(0);
  expect(linesOf(scratch('ran')).sort()).toEqual(NAMES);
  expect([witness.mostZonesDown, witness.order]).toEqual([1, ['a', 'b', 'c']]);
});

test('special pods are refused before any change, and then treated as kubectl treats them', async () => {
  await workload(DAEMON_SETS, 'agent', {});
  await barePod('bare', 'a1');
  await barePod('scratch', 'c1', { volumes: [{ name: 'tmp', emptyDir: {} }] });
  await barePod('mirror', 'a1', {}, { annotations: { 'kubernetes.io/config.mirror': 'x' } });
  await ns.untilReady(9);

  const refused = await drain(...ALL);
  expect(refused.code).toBe(1);
  expect(refused.stderr).toMatch(/--ignore-daemonsets.*agent-/);
  expect(refused.stderr).toMatch(/--delete-emptydir-data.*scratch/);
  expect(refused.stderr).toMatch(/--force.*bare.*scratch/);
  expect(await cordoned()).toEqual([]);

  // Only a grace period of 0 can remove these.
  ns.behave(() => ({ stopMs: Infinity }));
  const flags = ['--ignore-daemonsets', '--force', '--delete-emptydir-data', '--grace-period=0'];
  expect(await drain(...ALL, ...flags)).toMatchObject({ code: 0 });
  expect((await ns.pods()).map(({ name }) => name.split('-')[0])).toEqual([...Array(6).fill('agent'), 'mirror']);
  expect([await cordoned(), await annotated()]).toEqual([NAMES, []]);
});

test("another webhook's errors are retried, and a replacement that ignores the cordon is not chased", async () => {
  await workload(DEPLOYMENTS, 'pinned', { replicas: 1 }, { nodeName: 'a1' });
  await ns.untilReady(1);
  const codes = [500, 403, 400, 429];
  await addOtherWebhook(ns, () => codes.shift());
  ns.behave(() => ({ stopMs: 1000 }));
  const { code, stdout } = await drain(...only('a1'));
  expect({ code, codes }).toEqual({ code: 0, codes: [] });
  expect(stdout).toContain('the other webhook says no');
  expect(stdout.match(/a1: evicted/g)).toHaveLength(1);
});

test('a user who may not evict is told so before a node is cordoned', async () => {
  await barePod('bare', 'a1');
  const kubeconfig = await cluster.kubeconfigWith(ns.name, ['get', 'list', 'watch', 'patch']);
  const { code, stderr } = await drain(...only('a1'), '--force', '--kubeconfig', kubeconfig);
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining('forbidden to create pods/eviction') });
  expect(await cordoned()).toEqual([]);
});

test('it says when replacements have nowhere to go, and a second run with --uncordon carries on', async () => {
  await ns.statefulSet();
  await ns.budget();
  const first = startDrain(...ALL);
  await expect
    .poll(() => first.log())
    .toMatch(/Nowhere to go for .*kafka-[03].*\n.*nodes are available.*\n.*--uncordon/);
  await expect.poll(() => first.log()).toMatch(/a1: empty[^]*a2: empty|a2: empty[^]*a1: empty/);
  first.signal('SIGTERM');
  expect(await first.exited).toBe(143);
  expect(await cordoned()).toEqual(['a1', 'a2']);
  // The pods of b1 could move, but it would wait for those that the first run left stranded.
  const forecast = await drain('a1', 'a2', 'b1', '--dry-run');
  expect(forecast).toMatchObject({ code: 1, stderr: expect.stringMatching(/kafka-0.*nowhere to go/) });

  expect(await drain(...ALL, '--uncordon')).toMatchObject({ code: 0 });
  expect(await cordoned()).toEqual([]);
  await ns.untilReady(6);
});

test('a zone that only needs uncordoning does not make a half-drained one wait for itself', async () => {
  await ns.statefulSet('kafka', 2, { zones: ['b'] });
  const first = startDrain(...ALL);
  await expect.poll(() => first.log()).toMatch(/before zone c:[^]*kafka/);
  first.signal('SIGINT');
  await first.exited;
  expect(await drain(...ALL, '--uncordon')).toMatchObject({ code: 0 });
  expect(await cordoned()).toEqual([]);
});

test("a rerun finishes the zone that failed before it returns to one with someone else's cordon", async () => {
  await patchNode('a1', { spec: { unschedulable: true } });
  expect(await drain(...ALL, '--uncordon', '--exec', 'test $NODE != b1')).toMatchObject({ code: 1 });
  const { zones } = JSON.parse((await drain(...ALL, '--uncordon', '--exec=true', '--dry-run', '-ojson')).stdout);
  expect(zones.map(({ zone }) => zone)).toEqual(['b', 'a', 'c']);
});

test("with a command, the next zone waits for a budget over a DaemonSet's pods", async () => {
  await workload(DAEMON_SETS, 'kafka', {});
  await ns.untilReady(6);
  await ns.budget();
  const { name } = (await ns.pods()).find(({ node }) => node === 'a1');
  const exec = `echo started; until test -e ${scratch('go')}; do sleep 0.1; done`;
  const run = startDrain(...ALL, '--ignore-daemonsets', '--uncordon', '--exec', exec);
  await expect.poll(() => run.log().match(/\| started/g)).toHaveLength(2);
  await ns.setReady(name, false);
  writeFileSync(scratch('go'), '');
  await expect.poll(() => run.log()).toMatch(/before zone b:\n.*zone a is disrupted/);
  await ns.setReady(name, true);
  expect(await run.exited).toBe(0);
});

test('a node that lost its label stays in an unfinished run, unless it is restarted', async () => {
  for (const name of ['a1', 'a2']) await patchNode(name, { metadata: { labels: { pool: 'old' } } });
  expect(await drain('-l', 'pool=old', '--exec=false')).toMatchObject({ code: 1 });
  await patchNode('a2', { metadata: { labels: { pool: null } } });
  const planned = async (...flags: string[]) => {
    const { zones } = JSON.parse((await drain('-l', 'pool=old', '--dry-run', '-ojson', ...flags)).stdout);
    return zones[0].nodes.map(({ name }) => name);
  };
  expect([await planned(), await planned('--restart')]).toEqual([['a1', 'a2'], ['a1']]);
});

test('a run that completes does not offer a rerun, which would leave its cordons in place', async () => {
  await ns.statefulSet();
  const { code, stdout } = await drain('-l', 'topology.kubernetes.io/zone=a');
  expect(code).toBe(0);
  expect(stdout).toMatch(/Not yet recovered:[^]*fits these unschedulable pods\.\n/);
});

test('closing the terminal stops the commands, but not under nohup', async () => {
  const exec = `trap 'echo stopped >> ${scratch('ran')}; exit' TERM; echo started; until test -e ${scratch('go')}; do sleep 0.1; done`;
  const env = { ...cluster.sandbox.environment, PATH: process.env.PATH, EXEC: exec };
  const command = [process.execPath, packagePath('dist/cli/main.js'), 'drain', 'a1', '--exec'];
  const terminal = new Daemon(
    'script',
    ['-qfc', `exec ${command.join(' ')} "$EXEC"`, '/dev/null'],
    env,
    scratch('tty'),
  );
  await expect.poll(() => terminal.log()).toContain('| started');
  await terminal.kill();
  await expect.poll(() => linesOf(scratch('ran'))).toEqual(['stopped']);
  await expect.poll(async () => (await drain('status')).stdout).toContain('is unfinished');

  const run = new Daemon('nohup', [...command, exec], env, scratch('nohup'));
  await expect.poll(() => run.log()).toContain('| started');
  run.signal('SIGHUP');
  writeFileSync(scratch('go'), '');
  expect([await run.exited, linesOf(scratch('ran'))]).toEqual([0, ['stopped']]);
});

test('a second Ctrl-C kills a command that ignores the first', async () => {
  const run = startDrain(...only('a1'), '--exec', `trap '' TERM; echo "pid $$"; exec sleep 120`);
  const [, pid] = await waitFor('the command', async () => /\| pid (\d+)/.exec(run.log()));
  const isAlive = async () => /^[^Z]/.test((await runProgram('ps', ['-o', 'stat=', '-p', pid])).stdout);
  expect(await isAlive()).toBe(true);
  const keys = setInterval(() => run.signal('SIGINT'), 100);
  await run.exited.finally(() => clearInterval(keys));
  await expect.poll(isAlive).toBe(false);
});

test('a budget that lets no node empty at once does not deadlock the zone', async () => {
  await ns.statefulSet('kafka', 4, { zones: ['a'] });
  await ns.budget('kafka', { maxUnavailable: 1 });
  // Two pods a node, of which one may be down, and no other node that fits them.
  expect((await ns.pods()).map(({ node }) => node).sort(naturally)).toEqual(['a1', 'a1', 'a2', 'a2']);
  const witness = await ns.witness();
  const { code, stdout } = await drain('-l', 'topology.kubernetes.io/zone=a', '--uncordon');
  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining('open again') });
  expect(stdout.match(/a[12]: empty/g)).toHaveLength(2);
  expect(witness.mostPodsDownInAZone).toBe(1);
  expect(await cordoned()).toEqual([]);
});

test('a failed command leaves its node cordoned and stops before the next zone', async () => {
  const exec = `echo $NODE >> ${scratch('ran')}; test $NODE != b1 -o -e ${scratch('mended')}`;
  const failed = await drain(...ALL, '--uncordon', '--exec', exec);
  expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining('node b1: the command exited with 1') });
  expect(await cordoned()).toEqual(['b1']);
  expect(linesOf(scratch('ran')).sort()).toEqual(['a1', 'a2', 'b1', 'b2']);

  writeFileSync(scratch('mended'), '');
  expect(await drain(...ALL, '--uncordon', '--exec', exec)).toMatchObject({ code: 0 });
  expect(linesOf(scratch('ran')).sort()).toEqual([...NAMES, 'b1'].sort());
  expect([await cordoned(), await annotated()]).toEqual([[], []]);
});

test('a node is returned only once it is Ready, and one that was deleted is done', async () => {
  await cluster.sandbox.addNode('a3', { 'topology.kubernetes.io/zone': 'a' });
  const exec = `echo started; until test -e ${scratch('go')}; do sleep 0.1; done`;
  const run = startDrain('-l', 'kubernetes.io/hostname in (a1,a3)', '--uncordon', '--exec', exec);
  await expect.poll(() => run.log().match(/\| started/g)).toHaveLength(2);
  await setNodeReady('a1', 'Unknown');
  await cluster.client.delete(pathOf(NODES, '', 'a3'));
  writeFileSync(scratch('go'), '');
  await expect.poll(() => run.log()).toContain('a1: not Ready, so it stays cordoned');
  expect(await cordoned()).toEqual(['a1']);
  await setNodeReady('a1', 'True');
  expect(await run.exited).toBe(0);
  expect(await cordoned()).toEqual([]);
});

test('a timeout says what the drain was waiting for', async () => {
  await ns.statefulSet('kafka', 1);
  await ns.budget('kafka', { maxUnavailable: 0 });
  const { code, stderr } = await drain(...ALL, '--timeout=3s');
  expect(code).toBe(1);
  expect(stderr).toMatch(/timed out after 3s\n[^]*maxUnavailable is 0/);
  expect(await cordoned()).toEqual([]);
});
