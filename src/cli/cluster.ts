import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { KubeClient } from '../kube/client.js';
import { loadInCluster, loadKubeconfig, type ClientConfig } from '../kube/kubeconfig.js';
import type { ClusterFlags } from './flags.js';

/** The server and the agent never fall back on the user's own kubeconfig, for they act on whatever cluster they find. */
export function daemonConfig(kubeconfig: string | undefined): ClientConfig {
  if (kubeconfig) return loadKubeconfig([kubeconfig], process.env).config;
  if (!process.env.KUBERNETES_SERVICE_HOST) throw new Error('not running in a pod, so --kubeconfig is needed');
  return loadInCluster(process.env).config;
}

export function serverClient(kubeconfig: string | undefined): KubeClient {
  return new KubeClient(daemonConfig(kubeconfig ?? process.env.KUBECONFIG?.split(delimiter).find(Boolean)));
}

/** Finds the cluster and the namespace as kubectl does. */
export function userClient(flags: ClusterFlags): { client: KubeClient; namespace: string } {
  const usual = process.env.KUBECONFIG || join(homedir(), '.kube', 'config');
  const files = flags.kubeconfig ? [flags.kubeconfig] : usual.split(delimiter).filter((file) => existsSync(file));
  if (files.length === 0 && !process.env.KUBERNETES_SERVICE_HOST) {
    throw new Error(`no cluster is configured: there is no kubeconfig at ${usual}. Set KUBECONFIG or use --kubeconfig`);
  }
  const { config, namespace } =
    files.length > 0 || flags.context ? loadKubeconfig(files, process.env, flags.context) : loadInCluster(process.env);
  return { client: new KubeClient(config), namespace: flags.namespace ?? (namespace || 'default') };
}
