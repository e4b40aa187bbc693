import fs from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, test, vi } from 'vitest';
import { runStandby } from '../../../src/agent/agent.js';
import { CheckpointController } from '../../../src/agent/controller.js';
import { STANDBY, StaticPods } from '../../../src/agent/static-pods.js';
import { Store } from '../../../src/agent/store.js';
import { systemClock } from '../../../src/runtime/clock.js';
import { ManualClock } from '../../support/clock.js';
import { checkpoint, KEYS, nodePod, OTHER_UID, scratchFolder, UID } from './support/pods.js';

/** A node with no processes and no address of the API, and a checkpoint for each UID. */
function nodeWith(...uids: string[]) {
  const folders = { stateFolder: scratchFolder(), manifestsFolder: scratchFolder(), procFolder: scratchFolder() };
  const store = new Store(folders.stateFolder);
  for (const uid of uids) store.save(checkpoint({}, { uid }), { manifest: nodePod({ uid }).raw, volumes: [] });
  const policy = {
    namespaces: ['kube-system'],
    markKeys: KEYS,
    activateMs: 0,
    graceMs: 0,
    maxAgeMs: 0,
    clock: systemClock,
  };
  return { store, staticPods: new StaticPods(folders.manifestsFolder), options: { ...folders, ...policy } };
}

test('the standby starts copies even if it cannot read the folder of pod logs', async () => {
  const { staticPods, options } = nodeWith(UID);
  staticPods.put(STANDBY, nodePod().raw);
  const podLogsFolder = join(scratchFolder(), 'a-file');
  fs.writeFileSync(podLogsFolder, '');
  const stopper = new AbortController();
  const standby = runStandby(
    { ...options, podLogsFolder, log: pino({ level: 'silent' }), termination: stopper.signal },
    'kube-system',
  );
  try {
    await vi.waitFor(() => expect(staticPods.has(UID)).toBe(true), 4000);
  } finally {
    stopper.abort();
    await standby;
  }
});

test('a checkpoint that cannot be removed is reported, and the others are still forgotten', async () => {
  const { store, staticPods, options } = nodeWith(UID, OTHER_UID);
  const record = join(options.stateFolder, 'checkpoints', UID, 'checkpoint.json');
  fs.rmSync(record);
  fs.mkdirSync(record);
  const reporter = { tell: vi.fn<() => void>(), warn: vi.fn<() => void>() };
  const controller = new CheckpointController(store, staticPods, reporter, options);
  const client = { findDated: async () => undefined };
  await controller.pass(true, { pods: () => new Map([['kube-system', []]]), client });
  expect(store.read(OTHER_UID)).toBeUndefined();
  expect(reporter.warn).toHaveBeenCalledWith({ uid: UID }, 'CheckpointFailed', expect.any(String));
});

/** A node just after a reboot, whose copy has started on the second of two certificates. */
async function afterRotation() {
  const { store, staticPods, options } = nodeWith();
  const [clock, podLogsFolder] = [new ManualClock(), scratchFolder()];
  const rotate = (certificate: string) => {
    const previous = store.read(UID);
    const { raw } = nodePod({
      name: 'api-checkpoint',
      metadata: { uid: undefined },
      container: { args: [certificate] },
    });
    const about = checkpoint({ ...previous?.state, usesFallback: undefined });
    store.save(about, { manifest: raw, volumes: [] }, previous);
  };
  const reporter = { tell: vi.fn<() => void>(), warn: vi.fn<() => void>() };
  /** Each call is a new agent, which knows only what is on the disk. */
  const run = async (seconds: number, api: 'up' | 'down' | 'untrusted', maxAgeMs = 0) => {
    const policy = { ...options, clock, podLogsFolder, maxAgeMs };
    const controller = new CheckpointController(store, staticPods, reporter, policy);
    for (let second = 0; second <= seconds; second++, await clock.advance(1000))
      await controller.pass(api === 'up', undefined, api === 'untrusted');
  };
  const copy = () => JSON.parse(fs.readFileSync(join(options.manifestsFolder, `zonewarden-${UID}.json`), 'utf8'));
  /** Makes /proc show a process of the pod. Gives a function that ends it. */
  const start = (uid: string) => {
    const folder = join(options.procFolder, `${fs.readdirSync(options.procFolder).length + 10}`);
    fs.mkdirSync(folder);
    fs.writeFileSync(join(folder, 'mountinfo'), `1 2 8:1 /pods/${uid}/containers/main/1f /dev/x rw\n`);
    fs.writeFileSync(join(folder, 'cgroup'), `0::/kubepods/pod${uid}/1f\n`);
    return () => fs.rmSync(folder, { recursive: true });
  };
  rotate('good');
  rotate('bad');
  await run(0, 'down');
  return { rotate, run, copy, start, staticPods, podLogsFolder, procFolder: options.procFolder };
}

test('a copy on an untrusted certificate is stopped before the last good one starts, under another name', async () => {
  const { run, copy, start } = await afterRotation();
  const { metadata } = copy();
  const end = start(metadata.uid);
  await run(30, 'untrusted');
  expect(copy()).toMatchObject({ metadata, spec: { activeDeadlineSeconds: 1, containers: [{ args: ['bad'] }] } });
  end();
  await run(3, 'down');
  expect(copy().spec).toEqual({ containers: [expect.objectContaining({ args: ['good'] })] });
  expect(copy().metadata.name).not.toBe(metadata.name);
});

test('after an untrusted certificate, the original gets its turn only once a copy has served on its data', async () => {
  const { rotate, run, copy, start, staticPods } = await afterRotation();
  const certificate = () => copy().spec.containers[0].args[0];
  const isHandedBack = async () => {
    const end = start(UID);
    await run(6, 'up');
    end();
    return !staticPods.has(UID);
  };
  await run(25, 'untrusted');
  expect(await isHandedBack()).toBe(false);
  for (const [next, api, last] of [
    ['worse', 'untrusted', 'good'],
    ['corrected', 'up', 'corrected'],
  ] as const) {
    rotate(next);
    await run(2, 'up');
    expect(certificate()).toBe(next);
    await run(25, api);
    expect(certificate()).toBe(last);
  }
  expect(await isHandedBack()).toBe(true);
});

test('a copy that has restarted keeps its data while it runs', async () => {
  const { run, copy, start, podLogsFolder } = await afterRotation();
  const before = copy();
  const logs = join(podLogsFolder, `kube-system_api-checkpoint-node0_${before.metadata.uid}`, 'main');
  fs.mkdirSync(logs, { recursive: true });
  for (const name of ['0.log', '1.log']) {
    fs.writeFileSync(join(logs, name), '');
    fs.utimesSync(join(logs, name), 0, Date.now() / 1000 + 60);
  }
  const end = start(before.metadata.uid);
  await run(25, 'up');
  expect(copy()).toEqual(before);
  end();
  await run(25, 'down');
  expect(copy().spec.containers[0].args).toEqual(['good']);
});

test('a copy that is too old at boot is stopped before its manifest goes', async () => {
  const { run, copy, start, staticPods, procFolder } = await afterRotation();
  const end = start(copy().metadata.uid);
  fs.mkdirSync(join(procFolder, 'sys/kernel/random'), { recursive: true });
  fs.writeFileSync(join(procFolder, 'sys/kernel/random/boot_id'), 'next');
  await run(3, 'down', 1000);
  expect(copy().spec.activeDeadlineSeconds).toBe(1);
  end();
  await run(3, 'down', 1000);
  expect(staticPods.has(UID)).toBe(false);
});

async function withActiveCopy() {
  const { store, staticPods, options } = nodeWith(UID);
  const [clock, podLogsFolder] = [new ManualClock(), scratchFolder()];
  const reporter = { tell: vi.fn<() => void>(), warn: vi.fn<() => void>() };
  const controller = new CheckpointController(store, staticPods, reporter, { ...options, clock, podLogsFolder });
  await controller.pass(false);
  return { controller, staticPods, clock, podLogsFolder, manifestsFolder: options.manifestsFolder };
}

test('a copy stays for an original that fails by itself on data that came after the copy started', async () => {
  const { controller, staticPods, clock, podLogsFolder } = await withActiveCopy();
  const terminated = { startedAt: new Date(clock.wallTime() + 1000).toISOString() };
  const status = { containerStatuses: [{ name: 'main', restartCount: 0, state: { terminated } }] };
  const pods = new Map([['kube-system', [nodePod({ container: { args: ['bad'] }, status })]]]);
  const logs = join(podLogsFolder, `kube-system_api_${UID}`, 'main');
  fs.mkdirSync(logs, { recursive: true });
  const staysAfter = async (log: string) => {
    fs.writeFileSync(join(logs, '0.log'), log);
    for (let pass = 0; pass < 2; pass++, await clock.advance(6000)) await controller.pass(true, { pods: () => pods });
    return staticPods.has(UID);
  };
  expect(await staysAfter('cannot parse the configuration')).toBe(true);
  expect(await staysAfter('address already in use')).toBe(false);
});

test("the original's start still counts after the copy has started again on other data", async () => {
  const { controller, staticPods, clock, manifestsFolder } = await withActiveCopy();
  const exitedAt = new Date(clock.wallTime() + 1000).toISOString();
  const state = { waiting: { message: 'back-off 40s restarting failed container=main' } };
  const lastState = { terminated: { startedAt: exitedAt, finishedAt: exitedAt } };
  const pods = [nodePod({ status: { containerStatuses: [{ name: 'main', restartCount: 3, state, lastState }] } })];
  fs.utimesSync(join(manifestsFolder, `zonewarden-${UID}.json`), 0, clock.wallTime() / 1000 + 10);
  while (staticPods.has(UID) && clock.now() < 60_000) {
    await clock.advance(1000);
    await controller.pass(true, { pods: () => new Map([['kube-system', pods]]) });
  }
  expect(clock.now()).toBe(31_000);
});
