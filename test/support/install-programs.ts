import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { toolchainFromEnvironment } from '../../src/cli/toolchain.js';
import { createEnvironment, findCondaManager } from '../../src/sandbox/conda.js';
import { runOrThrow } from '../../src/sandbox/processes.js';
import { findPrograms } from '../../src/sandbox/programs.js';
import { findOnPath } from '../../src/sandbox/search-path.js';

const APPLICATIONS = { 'valkey-server': '9.0.3', prometheus: '2.34.0', lua: '5.1.5' };
// Too large to install for every run. This OpenSearch does not start on the newest Java.
const BENCHMARK_APPLICATIONS = { opensearch: '2.19.1', java: '21', mongod: '8.0.23', 'redis-server': '8.8.0' };
const CONDA_PACKAGES = { java: 'openjdk', mongod: 'mongodb' };
const VERSIONS = { ...APPLICATIONS, ...BENCHMARK_APPLICATIONS };
const DEBIAN_PROGRAMS = {
  promtool: { directory: 'usr/bin', olderPackage: 'prometheus' },
  'nats-server': { directory: 'usr/sbin' },
  'prometheus-redis-exporter': { directory: 'usr/bin' },
};

type Download = (...packages: string[]) => Promise<unknown>;

/** The path of a program that tests run. It is installed on first use, by default in the cache. */
export async function application(name: keyof typeof VERSIONS, directory?: string) {
  const { cacheDirectory, searchPath, environment } = toolchainFromEnvironment();
  const prefix = join(directory ?? cacheDirectory, `${name}-${VERSIONS[name]}`);
  const program = findOnPath(name, searchPath) ?? join(prefix, 'bin', name);
  if (existsSync(program)) return program;
  const manager = findCondaManager(searchPath);
  if (!manager) throw new Error(`this test needs ${name} on PATH, or micromamba to install it`);
  await createEnvironment(manager, `${CONDA_PACKAGES[name] ?? name}=${VERSIONS[name]}`, prefix, environment);
  return program;
}

/** Unpacks the Debian packages that `fetch` downloads, and keeps one path of theirs. It needs no root. */
async function unpack(fetch: (download: Download) => Promise<unknown>, path: string, destination: string) {
  const { cacheDirectory, searchPath, environment } = toolchainFromEnvironment();
  if (!findOnPath('apt-get', searchPath))
    throw new Error(`this test needs ${basename(destination)}, or apt-get to fetch it`);
  mkdirSync(cacheDirectory, { recursive: true });
  const cwd = mkdtempSync(`${destination}.partial-`);
  const ownState = [`Dir::State::Lists=${cwd}/lists`, `Dir::Cache=${cwd}`, 'Debug::NoLocking=1'].flatMap((each) => [
    '-o',
    each,
  ]);
  const apt = (...args: string[]) => runOrThrow('apt-get', [...ownState, ...args], { cwd, env: environment });
  mkdirSync(join(cwd, 'lists/partial'), { recursive: true });
  await apt('update', '-qq');
  await fetch((...packages) => apt('download', ...packages));
  for (const archive of readdirSync(cwd).filter((file) => file.endsWith('.deb')))
    await runOrThrow('dpkg-deb', ['-x', archive, '.'], { cwd, env: environment });
  renameSync(join(cwd, path), destination);
  rmSync(cwd, { recursive: true });
}

/** Like `application`, but from a Debian package. */
export async function debianProgram(name: keyof typeof DEBIAN_PROGRAMS) {
  const { cacheDirectory, searchPath } = toolchainFromEnvironment();
  const program = findOnPath(name, searchPath) ?? join(cacheDirectory, name);
  if (existsSync(program)) return program;
  const { directory, olderPackage } = DEBIAN_PROGRAMS[name];
  const fetch = (download: Download) =>
    download(name).catch((error) => (olderPackage ? download(olderPackage) : Promise.reject(error)));
  await unpack(fetch, join(directory, name), program);
  return program;
}

/** A directory with Debian's ZooKeeper, and the libraries that its server loads. */
export async function zooKeeperJars() {
  const directory = join(toolchainFromEnvironment().cacheDirectory, 'zookeeper-jars');
  const packages = ['zookeeper', 'slf4j', 'dropwizard-metrics', 'snappy', 'commons-io', 'netty'].map(
    (each) => `lib${each}-java`,
  );
  if (!existsSync(directory)) await unpack((download) => download(...packages), 'usr/share/java', directory);
  return directory;
}

/** conda-forge's Prometheus has no promtool. */
export const promtool = () => debianProgram('promtool');

// Once, before the test files start, so that a download counts against no test's time.
export async function setup() {
  const toolchain = toolchainFromEnvironment();
  await findPrograms(toolchain);
  if (findCondaManager(toolchain.searchPath)) for (const name of Object.keys(APPLICATIONS)) await application(name);
  if (findOnPath('apt-get', toolchain.searchPath))
    for (const name of Object.keys(DEBIAN_PROGRAMS)) await debianProgram(name);
}
