import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { packagePath } from '../../src/runtime/package.js';
import { runOrThrow } from '../../src/sandbox/processes.js';

/** Runs full-disk.mjs on a small file system, in a mount namespace that goes with it. */
async function copyOnFullDisk(standby: 'with' | 'without') {
  const folder = mkdtempSync(join(tmpdir(), 'full-disk-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const mountAndRun = ['sh', '-c', 'mount -t tmpfs -o size=1m tmpfs "$0" && exec "$@"', folder];
  const program = [process.execPath, packagePath('test/node/support/full-disk.mjs'), folder, standby];
  return JSON.parse(await runOrThrow('unshare', ['--mount', ...mountAndRun, ...program]));
}

test("on a full disk, copies are written in the room that the standby's manifest gives up", async () => {
  expect(await copyOnFullDisk('with')).toEqual({ errors: [], manifests: ['apiserver', 'etcd', 'standby'] });
});

test('with no room to give up, the write fails and leaves nothing behind', async () => {
  expect(await copyOnFullDisk('without')).toEqual({ errors: ['ENOSPC', 'ENOSPC'], manifests: [] });
});
