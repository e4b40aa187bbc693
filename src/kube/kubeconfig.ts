// Reads kubeconfig files as kubectl does. The client library drops fields, and refuses entries that are not in use.
import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { dirname, resolve } from 'node:path';
import type { Cluster, User } from '@kubernetes/client-node';
import { parse } from 'yaml';
import { messageOf } from '../runtime/errors.js';
import type { Plugin } from './exec-plugin.js';
import { proxyFor } from './proxy.js';

export interface FullUser extends User {
  tokenFile?: string;
  plugin?: Plugin;
  impersonation?: Record<string, string | string[]>;
}

/** Where an API server is, and who calls it. */
export interface ClientConfig {
  cluster: Omit<Cluster, 'name'>;
  user: FullUser;
}

export interface Loaded {
  config: ClientConfig;
  namespace: string | undefined;
}

type Fields = Record<string, string | undefined>;
type Section = 'cluster' | 'user' | 'context';
type Named = { name?: string } & Partial<Record<Section, Fields>>;
type RawFile = { 'current-context'?: string } & Partial<Record<`${Section}s`, Named[]>>;
interface RawUser {
  exec?: Omit<Plugin, 'environment' | 'cluster'>;
  'auth-provider'?: object;
  'as-groups'?: string[];
  'as-user-extra'?: Record<string, string[]>;
}

interface Entry {
  fields: Fields;
  /** Paths are relative to the file that holds them. */
  path: (text: string | undefined) => string | undefined;
}

function read(file: string): RawFile {
  try {
    const parsed: unknown =
      parse(readFileSync(file, 'utf8'), { uniqueKeys: false, merge: true, logLevel: 'error' }) ?? {};
    const isList = (name: string): boolean => Array.isArray((parsed as Record<string, unknown>)[name] ?? []);
    if (typeof parsed !== 'object' || !['clusters', 'users', 'contexts'].every(isList))
      throw new Error('it is no kubeconfig');
    return parsed as RawFile;
  } catch (error) {
    // A YAML error goes on to quote the file, which holds credentials.
    throw new Error(`cannot read the kubeconfig ${file}: ${messageOf(error).split('\n')[0]}`);
  }
}

function impersonationOf(user: Fields & RawUser): FullUser['impersonation'] {
  const extras = Object.entries(user['as-user-extra'] ?? {});
  return {
    ...(user.as && { 'impersonate-user': user.as }),
    ...(user['as-uid'] && { 'impersonate-uid': user['as-uid'] }),
    ...(user['as-groups']?.length && { 'impersonate-group': user['as-groups'] }),
    ...Object.fromEntries(extras.map(([key, values]) => [`impersonate-extra-${encodeURIComponent(key)}`, values])),
  };
}

function userOf({ fields, path }: Entry, cluster: Entry, environment: NodeJS.ProcessEnv): FullUser {
  const user = fields as Fields & RawUser;
  const { exec } = user;
  const caFile = cluster.path(cluster.fields['certificate-authority']);
  const clusterInfo = (): object => {
    const { extensions, 'certificate-authority': _file, ...rest } = cluster.fields as Record<string, unknown>;
    const named = (extensions ?? []) as { name: string; extension: unknown }[];
    const config = named.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension;
    return { ...rest, ...(caFile && { 'certificate-authority-data': readFileSync(caFile, 'base64') }), config };
  };
  return {
    name: 'user',
    certFile: path(user['client-certificate']),
    certData: user['client-certificate-data'],
    keyFile: path(user['client-key']),
    keyData: user['client-key-data'],
    token: user.token,
    tokenFile: path(user.tokenFile ?? user['token-file']),
    username: user.username,
    password: user.password,
    authProvider: user['auth-provider'],
    impersonation: impersonationOf(user),
    plugin: exec && {
      ...exec,
      command: (exec.command?.includes('/') && path(exec.command)) || exec.command,
      environment,
      cluster: exec.provideClusterInfo ? clusterInfo() : undefined,
    },
  };
}

/** The first file to define something wins. */
export function loadKubeconfig(files: readonly string[], environment: NodeJS.ProcessEnv, contextName?: string): Loaded {
  const parts = files.map((file) => ({ file, raw: read(file) }));
  const find = (section: Section, name: string | undefined): Entry | undefined => {
    for (const { file, raw } of parts) {
      const entry = raw[`${section}s`]?.find((candidate) => name && `${candidate?.name}` === `${name}`);
      if (entry)
        return { fields: entry[section] ?? {}, path: (text) => (text ? resolve(dirname(file), text) : undefined) };
    }
    return undefined;
  };
  const name = contextName ?? parts.find(({ raw }) => raw['current-context'])?.raw['current-context'];
  const context = find('context', name)?.fields;
  if (!context)
    throw new Error(name ? `the kubeconfig has no context ${name}` : 'the kubeconfig has no current context');
  const cluster = find('cluster', context.cluster);
  const address = cluster?.fields.server;
  if (!cluster || !address) throw new Error(`the kubeconfig has no server for the cluster of context ${name}`);
  const server = (address.includes('://') ? address : `https://${address}`).replace(/\/$/, '');
  if (!URL.canParse(server)) throw new Error(`the kubeconfig's server ${address} is not a URL`);

  const { fields, path } = cluster;
  const user = find('user', context.user) ?? { fields: {}, path };
  // As in client-go, no credentials go over plain HTTP.
  const isPlain = server.startsWith('http:');
  const impersonationOnly = Object.fromEntries(Object.entries(user.fields).filter(([key]) => /^as\b/.test(key)));
  const config = {
    cluster: {
      server,
      caFile: path(fields['certificate-authority']),
      caData: fields['certificate-authority-data'],
      // The library wants this of plain HTTP too, as from kubectl proxy.
      skipTLSVerify: `${fields['insecure-skip-tls-verify']}` === 'true' || isPlain,
      tlsServerName: fields['tls-server-name'],
      proxyUrl: fields['proxy-url'] || proxyFor(new URL(server), environment),
    },
    user: userOf(isPlain ? { fields: impersonationOnly, path } : user, cluster, environment),
  };
  return { config, namespace: context.namespace };
}

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** The pod's own ServiceAccount. */
export function loadInCluster(environment: NodeJS.ProcessEnv): Loaded {
  const { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '443' } = environment;
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const config = {
    cluster: { server, caFile: `${SERVICE_ACCOUNT}/ca.crt`, skipTLSVerify: false },
    user: { name: 'user', tokenFile: `${SERVICE_ACCOUNT}/token` },
  };
  const file = `${SERVICE_ACCOUNT}/namespace`;
  return { config, namespace: existsSync(file) ? readFileSync(file, 'utf8') : undefined };
}
