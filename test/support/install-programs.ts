import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { toolchainFromEnvironment } from '../../src/cli/toolchain.js';
import { createEnvironment, findCondaManager } from '../../src/sandbox/conda.js';
import { findPrograms } from '../../src/sandbox/programs.js';
import { findOnPath } from '../../src/sandbox/search-path.js';

const APPLICATIONS = { 'valkey-server': '9.0.3', prometheus: '2.34.0' };

/** The path of a program that tests run behind pods. It is installed on first use. */
export async function application(name: keyof typeof APPLICATIONS) {
  const { cacheDirectory, searchPath, environment } = toolchainFromEnvironment();
  const prefix = join(cacheDirectory, `${name}-${APPLICATIONS[name]}`);
  const program = findOnPath(name, searchPath) ?? join(prefix, 'bin', name);
  if (existsSync(program)) return program;
  const manager = findCondaManager(searchPath);
  if (!manager) throw new Error(`this test needs ${name} on PATH, or micromamba to install it`);
  await createEnvironment(manager, `${name}=${APPLICATIONS[name]}`, prefix, environment);
  return program;
}

// Once, before the test files start, so that a download counts against no test's time.
export async function setup() {
  const toolchain = toolchainFromEnvironment();
  await findPrograms(toolchain);
  if (findCondaManager(toolchain.searchPath)) for (const name of Object.keys(APPLICATIONS)) await application(name);
}
