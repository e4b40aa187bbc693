import fs from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, test, vi } from 'vitest';
import { runStandby } from '../../../src/agent/agent.js';
import { CheckpointController } from '../../../src/agent/controller.js';
import { STANDBY, StaticPods } from '../../../src/agent/static-pods.js';
import { Store } from '../../../src/agent/store.js';
import { systemClock } from '../../../src/runtime/clock.js';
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
    { ...options, log: pino({ level: 'silent' }), termination: stopper.signal },
    { agentNamespace: 'kube-system', podLogsFolder },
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
  await controller.pass(true, { pods: () => new Map([['kube-system', []]]), demandFor: async () => 'met' });
  expect(store.read(OTHER_UID)).toBeUndefined();
  expect(reporter.warn).toHaveBeenCalledWith({ uid: UID }, 'CheckpointFailed', expect.any(String));
});
