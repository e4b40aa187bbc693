import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import https from 'node:https';
import { join } from 'node:path';
import { pipeline, Transform } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, LOOPBACK } from '../../src/sandbox/ports.js';
import type { Sandbox } from '../../src/sandbox/sandbox.js';

export interface Call {
  method: string;
  url: string;
  isWatch: boolean;
  isAnswered?: boolean;
  isCompressed?: boolean;
}

/** Stands between one replica and the real API server, to record its calls and to be a bad network. */
export class ApiProxy {
  port = 0;
  readonly calls: Call[] = [];
  /** The answers to these calls are held back, and their connections stay open, for as long as this says so. */
  holds: (call: Call) => boolean = () => false;
  /** These calls get a 500. */
  fails: (call: Call) => boolean = () => false;
  /** These calls get a 410, as a watch does whose version has been compacted away. */
  expires: (call: Call) => boolean = () => false;
  /** These calls get a 429 that asks for a second's patience, as from API priority and fairness. */
  throttles: (call: Call) => boolean = () => false;
  /** These calls go on without their token, and so get RBAC's 403, as from an API server that is starting. */
  forbids: (call: Call) => boolean = () => false;
  /** Calls with this token go on with a spoilt one. */
  expiredToken: () => string | undefined = () => undefined;

  static async start(sandbox: Sandbox) {
    const proxy = new ApiProxy();
    const read = (name: string) => readFileSync(join(sandbox.directory, name));
    const agent = new https.Agent({ keepAlive: true, ca: read('ca.crt') });
    const options = { cert: read('server.crt'), key: read('server.key'), keepAliveTimeout: 120_000 };
    const server = https.createServer(options, (request, response) => {
      const { method, url, headers } = request;
      const call: Call = { method, url, isWatch: url.includes('watch=true') };
      proxy.calls.push(call);
      if (proxy.fails(call)) return void response.writeHead(500).end('{"message":"injected failure"}');

      if (proxy.expires(call)) return void response.writeHead(410).end('{"message":"injected expiry"}');

      if (proxy.throttles(call)) return void response.writeHead(429, { 'retry-after': 1 }).end('Too many requests');
      if (proxy.forbids(call)) delete headers.authorization;
      if (headers.authorization === `Bearer ${proxy.expiredToken()}`) headers.authorization = 'Bearer expired';

      const released = async () => {
        while (proxy.holds(call) && !response.destroyed) await sleep(10);
      };
      const target = { host: LOOPBACK, port: sandbox.controlPlane.apiPort, agent, method, path: url, headers };
      const upstream = https.request(target, (answer) => {
        call.isAnswered = true;
        call.isCompressed = answer.headers['content-encoding'] === 'gzip';
        const valve = new Transform({
          transform: (chunk, _encoding, done) => void released().then(() => done(null, chunk)),
          flush: (done) => void released().then(() => done()),
        });
        pipeline(answer, valve, response.writeHead(answer.statusCode, answer.headers), () => undefined);
      });
      request.pipe(upstream.on('error', () => response.destroy()));
    });
    proxy.port = await freePort();
    await once(server.listen(proxy.port, LOOPBACK), 'listening');
    sandbox.onStop(() => {
      server.close().closeAllConnections();
      agent.destroy();
    });
    return proxy;
  }

  heal() {
    this.holds = this.fails = this.expires = this.throttles = this.forbids = () => false;
  }
}
