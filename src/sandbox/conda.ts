import { renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { runOrThrow } from './processes.js';

/** Fills `directory/bin`. These packages hold Go programs, which need nothing else from the environment. */
export async function installFromConda(
  manager: string,
  spec: string,
  directory: string,
  env: NodeJS.ProcessEnv,
): Promise<void> {
  const prefix = join(directory, 'environment');
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await runOrThrow(manager, ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, spec], { env });
  renameSync(join(prefix, 'bin'), join(directory, 'bin'));
  rmSync(prefix, { recursive: true });
}
