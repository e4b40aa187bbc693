import http from 'node:http';
import https from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node';
import { VERSION } from '../runtime/package.js';

export interface Call {
  method: string;
  path: string;
  body?: string;
  contentType?: string;
  /** Covers the whole exchange: the wait for a socket, the headers and the body. */
  timeoutMs: number;
  /** A watch holds its socket, so it must not use up the pool of the short calls. */
  isLongLived?: boolean;
  signal?: AbortSignal;
}

interface Pools {
  fingerprint: string;
  short: http.Agent;
  long: http.Agent;
}

// Token files and exec plugins are read again this often.
const CREDENTIALS_LIFETIME_MS = 30_000;
// A burst of evictions shares these sockets, which costs less than a TLS handshake each.
const MOST_SHORT_SOCKETS = 16;

/** HTTP to the API server with a kubeconfig's credentials, kept-alive connections and a deadline on every call. */
export class Transport {
  readonly server: URL;
  private credentials?: { options: Promise<https.RequestOptions>; expiresAt: number };
  private pools?: Pools;

  constructor(private readonly config: KubeConfig) {
    const cluster = config.getCurrentCluster();
    if (!cluster) throw new Error('the kubeconfig has no current cluster');
    this.server = new URL(cluster.server);
  }

  async send(call: Call): Promise<http.IncomingMessage> {
    const { agent, ...credentials } = await this.currentCredentials();
    const pools = this.poolsFor(credentials);
    const pool = call.isLongLived ? pools.long : pools.short;
    const response = await this.exchange(call, {
      ...credentials,
      // Only the client's own agent knows how to go through a kubeconfig's proxy-url.
      agent: this.config.getCurrentCluster()?.proxyUrl ? agent : pool,
      method: call.method,
      path: this.server.pathname.replace(/\/$/, '') + call.path,
      signal: call.signal,
      headers: {
        ...(credentials.headers as http.OutgoingHttpHeaders),
        accept: 'application/json',
        'user-agent': `zonewarden/${VERSION}`,
        ...(call.body !== undefined && {
          'content-type': call.contentType ?? 'application/json',
          'content-length': Buffer.byteLength(call.body),
        }),
      },
    });
    if (response.statusCode === 401) this.credentials = undefined;
    return response;
  }

  close(): void {
    this.pools?.short.destroy();
    this.pools?.long.destroy();
  }

  private exchange(call: Call, options: https.RequestOptions): Promise<http.IncomingMessage> {
    return new Promise((resolve, reject) => {
      let response: http.IncomingMessage | undefined;
      const request = (this.isSecure() ? https : http).request(this.server, options, (message) =>
        resolve((response = message)),
      );
      const timer = setTimeout(() => {
        const error = new Error(`the API server did not answer within ${Math.round(call.timeoutMs)} ms`);
        (response ?? request).destroy(error);
        // A request that still waits for a socket reports nothing until it gets one.
        reject(error);
      }, call.timeoutMs);
      request.on('close', () => clearTimeout(timer));
      request.on('error', (error: NodeJS.ErrnoException) => {
        // The server may close an idle connection just as we use it. A read is safe to send again.
        const lostIdleSocket = !response && request.reusedSocket && error.code === 'ECONNRESET';
        if (lostIdleSocket && call.method === 'GET') resolve(this.exchange(call, options));
        else reject(error);
      });
      request.end(call.body);
    });
  }

  private isSecure(): boolean {
    return this.server.protocol === 'https:';
  }

  private currentCredentials(): Promise<https.RequestOptions> {
    if (!this.credentials || performance.now() > this.credentials.expiresAt) {
      const options: https.RequestOptions = { headers: {} };
      const loaded = this.config.applyToHTTPSOptions(options).then(() => options);
      this.credentials = { options: loaded, expiresAt: performance.now() + CREDENTIALS_LIFETIME_MS };
      loaded.catch(() => (this.credentials = undefined));
    }
    return this.credentials.options;
  }

  private poolsFor({ cert }: https.RequestOptions): Pools {
    const fingerprint = cert?.toString() ?? '';
    if (this.pools?.fingerprint === fingerprint) return this.pools;
    const Agent = this.isSecure() ? https.Agent : http.Agent;
    return (this.pools = {
      fingerprint,
      short: new Agent({ keepAlive: true, maxSockets: MOST_SHORT_SOCKETS }),
      long: new Agent({ keepAlive: true }),
    });
  }
}
