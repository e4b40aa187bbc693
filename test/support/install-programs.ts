import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { toolchainFromEnvironment } from '../../src/cli/toolchain.js';
import { createEnvironment, findCondaManager } from '../../src/sandbox/conda.js';
import { runOrThrow } from '../../src/sandbox/processes.js';
import { findPrograms } from '../../src/sandbox/programs.js';
import { findOnPath } from '../../src/sandbox/search-path.js';

const APPLICATIONS = { 'valkey-server': '9.0.3', prometheus: '2.34.0', lua: '5.1.5' };

/** The path of a program that tests run. It is installed on first use. */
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

/** conda-forge's Prometheus has no promtool, so this unpacks Debian's. It needs no root. */
export async function promtool() {
  const { cacheDirectory, searchPath, environment } = toolchainFromEnvironment();
  const program = findOnPath('promtool', searchPath) ?? join(cacheDirectory, 'promtool');
  if (existsSync(program)) return program;
  if (!findOnPath('apt-get', searchPath)) throw new Error('this test needs promtool on PATH, or apt-get to fetch it');
  const cwd = mkdtempSync(`${program}.partial-`);
  const options = { cwd, env: environment };
  const ownState = [`Dir::State::Lists=${cwd}/lists`, `Dir::Cache=${cwd}`, 'Debug::NoLocking=1'].flatMap((each) => [
    '-o',
    each,
  ]);
  mkdirSync(join(cwd, 'lists/partial'), { recursive: true });
  await runOrThrow('apt-get', [...ownState, 'update', '-qq'], options);
  // Newer releases of Debian package it apart.
  await runOrThrow('apt-get', [...ownState, 'download', 'promtool'], options).catch(() =>
    runOrThrow('apt-get', [...ownState, 'download', 'prometheus'], options),
  );
  await runOrThrow('dpkg-deb', ['-x', readdirSync(cwd).find((file) => file.endsWith('.deb')), '.'], options);
  renameSync(join(cwd, 'usr/bin/promtool'), program);
  rmSync(cwd, { recursive: true });
  return program;
}

// Once, before the test files start, so that a download counts against no test's time.
export async function setup() {
  const toolchain = toolchainFromEnvironment();
  await findPrograms(toolchain);
  if (findCondaManager(toolchain.searchPath)) for (const name of Object.keys(APPLICATIONS)) await application(name);
}
