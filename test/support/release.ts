import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../../src/runtime/package.js';
import { runOrThrow } from '../../src/sandbox/processes.js';

/** The commits whose stored objects must stay readable, oldest first. */
export const RELEASES = ['bed6a28', 'd038daf'];

/** Builds a release from git history, in an empty folder. */
export async function buildRelease(folder: string, commit: string) {
  const archive = join(folder, 'release.tar');
  await runOrThrow('git', ['archive', `--output=${archive}`, commit], { cwd: packagePath('') });
  await runOrThrow('tar', ['-xf', archive], { cwd: folder });
  symlinkSync(packagePath('node_modules'), join(folder, 'node_modules'));
  await runOrThrow(packagePath('node_modules/.bin/tsc'), ['--noCheck'], { cwd: folder });
}
