import { readFile } from 'node:fs/promises';
import type https from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node';
import { runPlugin } from './exec-plugin.js';
import type { FullUser } from './kubeconfig.js';

// Files are read again this often.
const FILES_MS = 30_000;

/** A kubeconfig's user as request options, kept until they expire or are turned down. */
export class Credentials {
  private current?: { options: Promise<https.RequestOptions>; expiresAt: number };

  constructor(private readonly config: KubeConfig) {}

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
    const { plugin, tokenFile, impersonation }: Partial<FullUser> = this.config.getCurrentUser() ?? {};
    const issued = plugin && (await runPlugin(plugin));
    const token = tokenFile ? (await readFile(tokenFile, 'utf8')).trim() : issued?.token;
    const headers: Record<string, string | string[]> = { ...impersonation };
    const options = { headers, cert: issued?.clientCertificateData, key: issued?.clientKeyData };
    await this.config.applyToHTTPSOptions(options);
    if (token) headers.Authorization = `Bearer ${token}`;
    // A plugin may prompt, so it is run no more often than kubectl would.
    const expiresAt = issued ? Date.parse(issued.expirationTimestamp ?? '') || Infinity : Date.now() + FILES_MS;
    return { options, expiresAt };
  }
}
