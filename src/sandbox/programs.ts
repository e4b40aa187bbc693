import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { naturally } from '../runtime/text.js';
import { findCondaManager, installFromConda } from './conda.js';
import { downloadRelease, type Mirrors, type PackageName } from './releases.js';
import { findOnPath } from './search-path.js';

const PACKAGES = {
  etcd: ['etcd'],
  'kubernetes-server': ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'],
  'kubernetes-client': ['kubectl'],
  'kubernetes-helm': ['helm'],
} as const satisfies Record<PackageName, readonly string[]>;

/** The path of each program. */
export type Programs = Record<(typeof PACKAGES)[PackageName][number], string>;

// Each is on conda-forge and among the official releases. The first is the default.
const KUBERNETES_VERSIONS = ['1.34.3', '1.33.4', '1.32.3', '1.31.4', '1.30.3'];
const HELM_VERSIONS = ['3.19.0', '4.0.5'];
const ETCD_VERSIONS = { conda: '3.4.16', release: '3.5.21' };

export interface Toolchain {
  /** Folders to look in, in the form of PATH. */
  searchPath: string;
  cacheDirectory: string;
  /** Such as `1.30`. Asking for a version passes over the programs that are on the search path. */
  kubernetesVersion?: string;
  helmVersion?: string;
  /** For the package manager, which may need the user's proxy and certificate settings. */
  environment: NodeJS.ProcessEnv;
  mirrors?: Mirrors;
  onInstall?: (what: string) => void;
}

function pin(what: string, known: readonly string[], asked: string | undefined): string {
  const version = known.find((candidate) => !asked || `${candidate}.`.startsWith(`${asked.replace(/^v/, '')}.`));
  const plain = asked?.replace(/^v/, '') ?? '';
  const isNewer = /^\d+\.\d+(\.\d+)?$/.test(plain) && known.some((each) => naturally(plain, each) > 0);
  if (!version && isNewer) return plain;
  if (!version) throw new Error(`the sandbox has no ${what} ${asked}; it takes ${known.join(', ')} and anything newer`);
  return version;
}

/** Installs into a scratch folder and renames it, so that an interrupted or a parallel run leaves no half of one. */
async function cached(directory: string, fill: (scratch: string) => Promise<void>): Promise<void> {
  const scratch = mkdtempSync(`${directory}.partial-`);
  try {
    await fill(scratch);
    renameSync(scratch, directory);
  } catch (error) {
    if (!existsSync(directory)) throw error;
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** The `bin` folder of a pinned package, which is installed on first use. */
export async function installedPackage(name: PackageName, toolchain: Toolchain): Promise<string> {
  const manager = findCondaManager(toolchain.searchPath);
  let version = pin('Kubernetes', KUBERNETES_VERSIONS, toolchain.kubernetesVersion);
  if (name === 'kubernetes-helm') version = pin('Helm', HELM_VERSIONS, toolchain.helmVersion);
  if (name === 'etcd') version = manager ? ETCD_VERSIONS.conda : ETCD_VERSIONS.release;

  const directory = join(toolchain.cacheDirectory, `${name}-${version}`);
  if (!existsSync(directory)) {
    mkdirSync(toolchain.cacheDirectory, { recursive: true });
    toolchain.onInstall?.(`${name} ${version} from ${manager ? 'conda-forge' : 'its official release'}`);
    await cached(directory, (scratch) =>
      manager
        ? installFromConda(manager, `${name}=${version}`, scratch, toolchain.environment)
        : downloadRelease(name, version, join(scratch, 'bin'), toolchain.mirrors),
    );
  }
  return join(directory, 'bin');
}

/** Finds the programs on the search path, and installs those that are not there. */
export async function findPrograms(toolchain: Toolchain): Promise<Programs> {
  const programs: Record<string, string> = {};
  for (const [name, members] of Object.entries(PACKAGES) as [PackageName, readonly string[]][]) {
    const asked = name === 'kubernetes-helm' ? toolchain.helmVersion : name !== 'etcd' && toolchain.kubernetesVersion;
    for (const program of members) {
      const found = asked ? undefined : findOnPath(program, toolchain.searchPath);
      programs[program] = found ?? join(await installedPackage(name, toolchain), program);
    }
  }
  return programs as Programs;
}
