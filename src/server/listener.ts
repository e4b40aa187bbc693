import { once } from 'node:events';
import type http from 'node:http';
import https from 'node:https';
import type { Server } from 'node:net';
import { pause, type Clock } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import type { KeyPair } from '../tls/issue.js';

// The API server keeps idle connections for 90 s. If we closed first, it could send a request into a closing one.
const KEEP_ALIVE_MS = 120_000;
// Longer than a rule change takes to reach every node and API server.
const LET_GO_MS = 5000;
// The longest that a webhook call can take.
const LAST_ANSWER_MS = 30_000;

export async function listen(server: Server, port: number, address: string | undefined, flag: string): Promise<void> {
  try {
    await once(server.listen({ port, host: address, backlog: 4096 }), 'listening');
  } catch (error) {
    throw new Error(`cannot listen on ${flag} ${port}: ${messageOf(error)}`);
  }
}

/** The HTTPS port. Its certificate can change, and it stops without dropping a request. */
export class WebhookListener {
  readonly server: https.Server;
  private isDraining = false;
  private requestsInHand = 0;

  constructor(
    app: http.RequestListener,
    private readonly clock: Clock,
  ) {
    this.server = https.createServer(
      { minVersion: 'TLSv1.2', keepAliveTimeout: KEEP_ALIVE_MS },
      (request, response) => {
        // The API server keeps using a connection to a terminating pod until told not to.
        if (this.isDraining) response.setHeader('connection', 'close');
        this.requestsInHand++;
        response.once('close', () => this.requestsInHand--);
        app(request, response);
      },
    );
  }

  use(pair: KeyPair): void {
    this.server.setSecureContext({ ...pair, minVersion: 'TLSv1.2' });
  }

  /** Serves on while callers move to other replicas, then finishes the requests in hand. */
  async drain(): Promise<void> {
    this.isDraining = true;
    await pause(this.clock, LET_GO_MS);
    this.server.close();
    // `close` alone would also wait for connections that were opened and never used.
    const giveUpAt = this.clock.now() + LAST_ANSWER_MS;
    while (this.requestsInHand > 0 && this.clock.now() < giveUpAt) await pause(this.clock, 20);
    this.server.closeAllConnections();
  }
}
