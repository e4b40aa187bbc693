import { existsSync, writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { progressOf } from '../../../src/drain/progress.js';
import { pathOf, PODS, LEASES } from '../../../src/kube/resources.js';
import { waitFor } from '../../../src/runtime/clock.js';
import { packagePath } from '../../../src/runtime/package.js';
import { naturally } from '../../../src/runtime/text.js';
import { Daemon, run as runProgram } from '../../../src/sandbox/processes.js';
import { trimPod } from '../../../src/topology/pod.js';
import { type TestNamespace } from '../../support/cluster.js';
import { ALL, linesOf, NAMES, useDrains } from './drains.js';
import { randomSource } from '../../support/random.js';

let ns: TestNamespace;
const { cluster, scratch, nodes, cordoned, annotated, patchNode, setBootId, drain, startDrain } = useDrains(
  (each) => (ns = each),
);

const SEEDS = Number(process.env.DRAIN_SEEDS ?? 1);
const SHORT = '--lease-duration=5s';
const ran = () => linesOf(scratch('ran'));
const held = () => `echo $NODE >> ${scratch('ran')}; until test -e ${scratch('go')}; do sleep 0.1; done`;
const leases = () => cluster.client.list<Record<string, never>>(pathOf(LEASES, 'default'));

/** With the rights that the first release asked for, and so none to Leases or Events. */
async function releasedRights() {
  const kubeconfig = await cluster.kubeconfigWith(ns.name, ['get']);
  const watched = 'pods statefulsets deployments replicasets poddisruptionbudgets zonedisruptionbudgets zoneledgers';
  const rules = [
    { resources: ['nodes'], verbs: ['get', 'list', 'watch', 'patch'] },
    { resources: watched.split(' '), verbs: ['list', 'watch'] },
    { resources: ['pods/eviction'], verbs: ['create'] },
  ].map((rule) => ({ apiGroups: ['*'], ...rule }));
  await cluster.client.mergePatch(`/apis/rbac.authorization.k8s.io/v1/clusterroles/${ns.name}`, { rules });
  return ['--kubeconfig', kubeconfig];
}

test("a second drain is kept from a live run's nodes and from no others, whatever the rights of each", async () => {
  const modest = await releasedRights();
  const runs = [startDrain('a1', 'a2', '--exec', held()), startDrain('b1', '--exec', held(), ...modest)];
  await expect.poll(ran).toHaveLength(3);
  expect(await leases()).toMatchObject([{ spec: { holderIdentity: expect.stringContaining(`pid ${runs[0].pid}`) } }]);
  const refusedBy = ({ pid }) => ({ code: 1, stderr: expect.stringMatching(`another drain has .*pid ${pid}`) });
  expect(await drain('a2', 'c1', ...modest)).toMatchObject(refusedBy(runs[0]));
  expect(await drain('b1', '--restart')).toMatchObject(refusedBy(runs[1]));
  expect((await drain('status', 'a1')).stdout).toContain('is under way');
  expect(await drain('c2', '--uncordon', ...modest)).toMatchObject({ code: 0 });
  // A run that may not get the node's Lease would otherwise give it a minute.
  await setBootId('b1', 'rebooted');
  writeFileSync(scratch('go'), '');
  expect(await Promise.all(runs.map(({ exited }) => exited))).toEqual([0, 0]);
  expect([await cordoned(), await annotated(), await leases()]).toEqual([['a1', 'a2', 'b1'], [], []]);
});

test('of two that start together exactly one runs, and it stops when its Lease is deleted', async () => {
  const runs = [0, 1].map(() => startDrain(...ALL, '--uncordon', '--exec', held(), SHORT));
  const loser = await Promise.race(runs.map(async (run) => (await run.exited) === 1 && run));
  expect(loser.log()).toContain('another drain has');
  await expect.poll(ran).toHaveLength(2);
  await cluster.client.delete(pathOf(LEASES, 'default'));
  const winner = runs.find((run) => run !== loser);
  expect([await winner.exited, ran().sort(), await cordoned()]).toEqual([1, ['a1', 'a2'], ['a1', 'a2']]);
  expect(winner.log()).toContain('lost its Lease');
});

test.each(Array.from({ length: SEEDS }, (_, index) => index + 1))(
  'drains that are killed, frozen and doubled never open a node under its command (seed %i)',
  { timeout: 240_000 },
  async (seed) => {
    const random = randomSource(seed);
    await ns.statefulSet();
    await ns.budget();
    // A command holds a lock while it lives. The first on each node may last for ever, so that only we can end it.
    const endless = NAMES[random(6)];
    const work = `echo $NODE >> ${scratch('ran')}; if test $NODE = ${endless} && mkdir ${scratch('once')}; then sleep 600; fi; sleep 0.5`;
    const exec = `flock -n ${scratch('lock')}-$NODE sh -c '${work}' || { test $? != 1 || echo $NODE >> ${scratch('overlap')}; false; }`;
    const start = () => startDrain(...ALL, '--uncordon', '--exec', exec, SHORT);
    const faults: string[] = [];
    const finished = new Map<string, number>();
    const timesRun = (name: string) => ran().filter((each) => each === name).length;
    const isBusy = async (name) => (await runProgram('flock', ['-n', `${scratch('lock')}-${name}`, 'true'])).code !== 0;
    const look = async () => {
      const before = await nodes();
      for (const node of before)
        if (progressOf(node)?.finished && !finished.has(node.name)) finished.set(node.name, timesRun(node.name));
      for (const { name, resourceVersion } of before.filter((node) => !node.isCordoned && timesRun(node.name) > 0)) {
        if (
          (await isBusy(name)) &&
          (await nodes()).some((node) => node.name === name && node.resourceVersion === resourceVersion)
        )
          faults.push(`${name} is open under its command`);
      }
    };
    const lookUntil = (what: string, isOver: () => boolean) => waitFor(what, () => look().then(isOver), 100_000);

    let run = start();
    for (let hasHung = false; !hasHung;) {
      const moment = performance.now() + random(2500);
      const current = run;
      await lookUntil('the run to begin', () => /Zone \w: draining/.test(current.log()));
      await lookUntil('a moment', () => performance.now() > moment);
      hasHung = existsSync(scratch('once'));
      if (!hasHung && random(2) === 0) {
        // It could never finish before the endless command has been stopped.
        faults.push(...((await start().exited) === 1 ? [] : ['a double ran']));
        continue;
      }
      const isFrozen = (seed + Number(hasHung)) % 2 === 0;
      current.signal(isFrozen ? 'SIGSTOP' : 'SIGKILL');
      hasHung = existsSync(scratch('once'));
      const next = (run = start());
      await lookUntil('the next run to take over', () => /Zone \w: draining/.test(next.log()));
      current.signal('SIGCONT');
      expect(await current.exited).toBe(isFrozen ? 1 : -1);
    }
    let code;
    void run.exited.then((value) => (code = value));
    await lookUntil('the last run', () => code !== undefined);
    expect({ code, faults, overlaps: linesOf(scratch('overlap')) }).toEqual({ code: 0, faults: [], overlaps: [] });
    expect([...finished].filter(([name, times]) => timesRun(name) !== times)).toEqual([]);
    expect([[...new Set(ran())].sort(naturally), await cordoned(), await annotated()]).toEqual([NAMES, [], []]);
  },
);

test('the example Job, with its own rights, evicts its own pod before any command and carries on in the next', async () => {
  const { sandbox, client } = cluster;
  const namespace = 'zonewarden-drain';
  for (const name of NAMES) await patchNode(name, { metadata: { labels: { pool: 'brokers' } } });
  await ns.statefulSet('kafka', 3);
  await ns.budget();
  sandbox.kubelets.behave(namespace, () => ({ stopMs: Infinity }));
  await sandbox.kubectl(['apply', '-f', packagePath('examples/drain-job.yaml')]);
  const kubeconfig = scratch('job.kubeconfig');
  sandbox.controlPlane.writeKubeconfig(
    kubeconfig,
    (await sandbox.kubectl(['create', 'token', 'drain', '-n', namespace])).trim(),
  );
  const pods = () => client.list<Record<string, never>>(pathOf(PODS, namespace));

  // As the kubelet does: start the container, signal it when its pod is deleted, and report how it ended.
  const codes: number[] = [];
  for (const seen = new Set(); codes.at(-1) !== 0 && codes.length < 8;) {
    const pod = await waitFor("the Job's next pod", async () =>
      (await pods()).find(({ metadata, status }) => status.phase === 'Running' && !seen.has(metadata.uid)),
    );
    const { uid, name } = pod.metadata;
    seen.add(uid);
    const args = [
      ...pod.spec.containers[0].args,
      '--exec',
      `echo $NODE >> ${scratch('ran')}; sleep 0.3`,
      '--kubeconfig',
      kubeconfig,
      '--lease-namespace',
      namespace,
    ];
    const run = new Daemon(
      process.execPath,
      [packagePath('dist/cli/main.js'), ...args],
      { ...sandbox.environment, ZONEWARDEN_POD_UID: uid },
      scratch(name),
    );
    onTestFinished(() => run.kill());
    let code;
    void run.exited.then((value) => (code = value));
    await waitFor(
      'the pod to end',
      async () =>
        code !== undefined || (await pods()).some(({ metadata }) => metadata.uid === uid && metadata.deletionTimestamp),
    );
    run.signal('SIGTERM');
    codes.push(await run.exited);
    await sandbox.kubelets.exit(trimPod(pod), codes.at(-1));
    // The next lands outside the pool, which saves the Job's growing delays.
    if (codes.length === 1) await sandbox.addNode('spare', {});
    if (codes.length === 1)
      for (const each of NAMES)
        await patchNode(each, { spec: { taints: [{ key: 'busy', effect: 'PreferNoSchedule' }] } });
  }
  expect([codes, ran().sort(), await cordoned()]).toEqual([[143, 0], NAMES, []]);
});
