import http from 'node:http';
import https from 'node:https';
import { entryOf } from '../runtime/maps.js';
import { VERSION } from '../runtime/package.js';
import { Credentials } from './credentials.js';
import type { ClientConfig } from './kubeconfig.js';

export interface Call {
  method: string;
  path: string;
  body?: string;
  contentType?: string;
  /** Covers the whole exchange: the wait for a socket, the headers and the body. */
  timeoutMs: number;
  pool: Pool;
  acceptsGzip?: boolean;
  signal?: AbortSignal;
}

/** Each has its own connections, so that no kind of work can hold up another. */
const SOCKETS = {
  // A burst of evictions shares these, which costs less than a TLS handshake each.
  command: 16,
  approvals: 128,
  background: 96,
  // An owner's read may hang on a conversion webhook.
  lookUps: 64,
  // Watches, what confirms them, and the Lease.
  vital: Infinity,
};

export type Pool = keyof typeof SOCKETS;

/** HTTP to the API server with a kubeconfig's credentials, kept-alive connections and a deadline on every call. */
export class Transport {
  readonly server: URL;
  private readonly credentials: Credentials;
  private pools = { fingerprint: '', agents: new Map<Pool, http.Agent>() };

  constructor(private readonly config: ClientConfig) {
    this.server = new URL(config.cluster.server);
    this.credentials = new Credentials(config);
  }

  async send(call: Call, mayRenew = true): Promise<http.IncomingMessage> {
    const options = this.credentials.options();
    const { agent, ...credentials } = await options;
    const pool = this.agentFor(call.pool, credentials);
    const response = await this.exchange(call, {
      // Only the client's own agent knows how to go through a kubeconfig's proxy-url.
      agent: this.config.cluster.proxyUrl ? agent : pool,
      ...credentials,
      method: call.method,
      path: this.server.pathname.replace(/\/$/, '') + call.path,
      signal: call.signal,
      headers: {
        accept: 'application/json',
        ...(credentials.headers as http.OutgoingHttpHeaders),
        ...(call.acceptsGzip && { 'accept-encoding': 'gzip' }),
        'user-agent': `zonewarden/${VERSION}`,
        ...(call.body !== undefined && {
          'content-type': call.contentType ?? 'application/json',
          'content-length': Buffer.byteLength(call.body),
        }),
      },
    });
    if (response.statusCode !== 401 || !mayRenew) return response;
    // The token has expired, and the call was not carried out.
    response.resume();
    this.credentials.reject(options);
    return this.send(call, false);
  }

  close(): void {
    for (const agent of this.pools.agents.values()) agent.destroy();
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

  private agentFor(pool: Pool, { cert }: https.RequestOptions): http.Agent {
    const fingerprint = cert?.toString() ?? '';
    if (this.pools.fingerprint !== fingerprint) this.pools = { fingerprint, agents: new Map() };
    const Agent = this.isSecure() ? https.Agent : http.Agent;
    return entryOf(this.pools.agents, pool, () => new Agent({ keepAlive: true, maxSockets: SOCKETS[pool] }));
  }
}
