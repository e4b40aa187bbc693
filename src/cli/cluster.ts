import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import { KubeClient } from '../kube/client.js';
import { messageOf } from '../runtime/errors.js';
import type { ClusterFlags } from './flags.js';

function loadFile(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(file);
  } catch (error) {
    // A YAML error goes on to quote the file, which holds credentials.
    throw new Error(`cannot read the kubeconfig ${file}: ${messageOf(error).split('\n')[0]}`);
  }
  return config;
}

/** The server and the agent never fall back on the user's own kubeconfig, for they act on whatever cluster they find. */
export function daemonConfig(kubeconfig: string | undefined): KubeConfig {
  if (kubeconfig) return loadFile(kubeconfig);
  if (!process.env.KUBERNETES_SERVICE_HOST) throw new Error('not running in a pod, so --kubeconfig is needed');
  return inCluster();
}

export function serverClient(kubeconfig: string | undefined): KubeClient {
  return new KubeClient(daemonConfig(kubeconfig ?? process.env.KUBECONFIG?.split(delimiter).find(Boolean)));
}

function inCluster(): KubeConfig {
  const config = new KubeConfig();
  config.loadFromCluster();
  return config;
}

// As in kubectl, the first file to define something wins.
function merged(files: readonly string[]): KubeConfig {
  const parts = files.map(loadFile);
  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: parts.flatMap(({ clusters }) => clusters),
    users: parts.flatMap(({ users }) => users),
    contexts: parts.flatMap(({ contexts }) => contexts),
    currentContext: parts.find(({ currentContext }) => currentContext)?.currentContext ?? '',
  });
  return config;
}

/** Finds the cluster and the namespace as kubectl does. */
export function userClient(flags: ClusterFlags): { client: KubeClient; namespace: string } {
  const usual = process.env.KUBECONFIG || join(homedir(), '.kube', 'config');
  const files = flags.kubeconfig ? [flags.kubeconfig] : usual.split(delimiter).filter((file) => existsSync(file));
  if (files.length === 0 && !process.env.KUBERNETES_SERVICE_HOST) {
    throw new Error(`no cluster is configured: there is no kubeconfig at ${usual}. Set KUBECONFIG or use --kubeconfig`);
  }
  const config = files.length > 0 ? merged(files) : inCluster();
  const name = flags.context ?? config.currentContext;
  const context = config.getContextObject(name);
  if (!context)
    throw new Error(name ? `the kubeconfig has no context ${name}` : 'the kubeconfig has no current context');
  config.setCurrentContext(name);
  return { client: new KubeClient(config), namespace: flags.namespace ?? (context.namespace || 'default') };
}
