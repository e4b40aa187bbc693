import { readFile } from 'node:fs/promises';
import type https from 'node:https';
import { runPlugin } from './exec-plugin.js';
import type { ClientConfig } from './kubeconfig.js';

// Files are read again this often.
const FILES_MS = 30_000;

async function pemOf(file: string | undefined, base64: string | undefined): Promise<Buffer | undefined> {
  return file ? readFile(file) : base64 ? Buffer.from(base64, 'base64') : undefined;
}

/** For proxies and legacy auth providers. The library takes longer to load than most commands take to run. */
async function applyLibrary({ cluster, user }: ClientConfig, options: https.RequestOptions): Promise<void> {
  const config = new (await import('@kubernetes/client-node')).KubeConfig();
  config.loadFromClusterAndUser({ ...cluster, name: 'cluster' }, user);
  await config.applyToHTTPSOptions(options);
}

/** A kubeconfig's user as request options, kept until they expire or are turned down. */
export class Credentials {
  private current?: { options: Promise<https.RequestOptions>; expiresAt: number };

  constructor(private readonly config: ClientConfig) {}

  options(): Promise<https.RequestOptions> {
    if (this.current && Date.now() < this.current.expiresAt) return this.current.options;
    const loading = this.load();
    const current = { options: loading.then(({ options }) => options), expiresAt: Infinity };
    loading.then(
      ({ expiresAt }) => (current.expiresAt = expiresAt),
      () => (current.expiresAt = 0),
    );
    return (this.current = current).options;
  }

  /** Calls that fail together renew them once. */
  reject(options: Promise<https.RequestOptions>): void {
    if (this.current?.options === options) this.current = undefined;
  }

  private async load(): Promise<{ options: https.RequestOptions; expiresAt: number }> {
    const { cluster, user } = this.config;
    const { plugin, tokenFile, impersonation, username } = user;
    // As in client-go, a plugin runs only where the kubeconfig has no other credentials.
    const hasOwn = Boolean(user.token || tokenFile || username || user.certFile || user.certData);
    const issued = plugin && !hasOwn ? await runPlugin(plugin) : undefined;
    const token = tokenFile ? (await readFile(tokenFile, 'utf8')).trim() : (issued?.token ?? user.token);
    const headers = { ...impersonation };
    const options = {
      headers,
      ca: await pemOf(cluster.caFile, cluster.caData),
      cert: (await pemOf(user.certFile, user.certData)) ?? issued?.clientCertificateData,
      key: (await pemOf(user.keyFile, user.keyData)) ?? issued?.clientKeyData,
      // Go trusts an intermediate CA by itself.
      allowPartialTrustChain: true,
      rejectUnauthorized: !cluster.skipTLSVerify,
      ...(cluster.tlsServerName && { servername: cluster.tlsServerName }),
      ...(username && { auth: `${username}:${user.password}` }),
    };
    if (cluster.proxyUrl || user.authProvider) await applyLibrary(this.config, options);
    if (token) headers.Authorization = `Bearer ${token}`;
    // A plugin may prompt, so it is run no more often than kubectl would.
    const expiresAt = issued ? Date.parse(issued.expirationTimestamp ?? '') || Infinity : Date.now() + FILES_MS;
    return { options, expiresAt };
  }
}
