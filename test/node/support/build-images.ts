import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { toolchainFromEnvironment } from '../../../src/cli/toolchain.js';
import { packagePath } from '../../../src/runtime/package.js';
import { createEnvironment, findCondaManager } from '../../../src/sandbox/conda.js';
import { runOrThrow } from '../../../src/sandbox/processes.js';
import { findPrograms, installedPackage } from '../../../src/sandbox/programs.js';
import { findOnPath } from '../../../src/sandbox/search-path.js';

export const IMAGES_FOLDER = packagePath('node_modules/.cache/zonewarden-images');

const NODE_VERSION = '24.13.0';
const DEBIAN_PACKAGES =
  'buildah busybox-static containerd containernetworking-plugins iproute2 iptables openssl procps runc';

// Once, before the test files start.
export async function setup() {
  const toolchain = toolchainFromEnvironment();
  if (process.platform !== 'linux' || process.getuid() !== 0)
    throw new Error('the real-node tests need Linux and root');
  const needed = ['buildah', 'busybox', 'containerd', 'ctr', 'ip', 'iptables', 'openssl', 'pgrep', 'runc'];
  const missing = needed.filter((program) => !findOnPath(program, toolchain.searchPath));
  if (missing.length > 0) throw new Error(`${missing.join(', ')} not found. Run: apt-get install ${DEBIAN_PACKAGES}`);
  const manager = findCondaManager(toolchain.searchPath);
  if (!manager) throw new Error('the real-node tests need micromamba, mamba or conda, for the kubelet and Node 24');

  await findPrograms(toolchain);
  await installedPackage('kubernetes-server', toolchain);
  const node = join(toolchain.cacheDirectory, `nodejs-${NODE_VERSION}`);
  if (!existsSync(join(node, 'bin/node')))
    await createEnvironment(manager, `nodejs=${NODE_VERSION}`, node, process.env);
  await runOrThrow('bash', [packagePath('test/node/support/images.sh'), IMAGES_FOLDER, node, packagePath('')]);
}
