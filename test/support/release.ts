import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../../src/runtime/package.js';
import { runOrThrow } from '../../src/sandbox/processes.js';

/** Builds the stored release in an empty folder. It is stored because a checkout may have no history. */
export async function buildRelease(folder: string) {
  await runOrThrow('tar', ['-xzf', packagePath('test/cluster/fixtures/release-0.1.0.tar.gz'), '-C', folder]);
  symlinkSync(packagePath('node_modules'), join(folder, 'node_modules'));
  await runOrThrow(packagePath('node_modules/.bin/tsc'), ['--noCheck'], { cwd: folder });
}
