import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import type { Toolchain } from '../sandbox/programs.js';

/** Where the sandbox gets its programs, as the environment says. */
export function toolchainFromEnvironment(environment: NodeJS.ProcessEnv = process.env): Toolchain {
  const cacheHome = environment.XDG_CACHE_HOME || join(homedir(), '.cache');
  return {
    searchPath: [environment.KUBEBUILDER_ASSETS, environment.PATH].join(delimiter),
    cacheDirectory: environment.ZONEWARDEN_CACHE || join(cacheHome, 'zonewarden'),
    kubernetesVersion: environment.ZONEWARDEN_KUBERNETES_VERSION || undefined,
    helmVersion: environment.ZONEWARDEN_HELM_VERSION || undefined,
    environment,
    onInstall: (what) => process.stderr.write(`Installing ${what}...\n`),
  };
}
