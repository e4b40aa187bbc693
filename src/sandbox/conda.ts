import { renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { runOrThrow } from './processes.js';
import { findOnPath } from './search-path.js';

export function findCondaManager(searchPath: string): string | undefined {
  return ['micromamba', 'mamba', 'conda'].map((manager) => findOnPath(manager, searchPath)).find(Boolean);
}

export async function createEnvironment(
  manager: string,
  spec: string,
  prefix: string,
  env: NodeJS.ProcessEnv,
): Promise<void> {
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await runOrThrow(manager, ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, spec], { env });
}

/** Fills `directory/bin`. These packages hold Go programs, which need nothing else from the environment. */
export async function installFromConda(
  manager: string,
  spec: string,
  directory: string,
  env: NodeJS.ProcessEnv,
): Promise<void> {
  const prefix = join(directory, 'environment');
  await createEnvironment(manager, spec, prefix, env);
  renameSync(join(prefix, 'bin'), join(directory, 'bin'));
  rmSync(prefix, { recursive: true });
}
