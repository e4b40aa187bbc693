// NATS JetStream as its chart runs it: nine servers in three zones, with streams of three copies.
import { randomInt, randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import net from 'node:net';
import { createInterface } from 'node:readline';
import { expect } from 'vitest';
import { SECRETS } from '../../../src/kube/resources.js';
import { issueAuthority, issueServing } from '../../../src/tls/issue.js';
import { ZONES, type TestNamespace } from '../../support/cluster.js';
import { debianProgram } from '../../support/install-programs.js';
import { PodProcesses, serve } from '../../support/pod-processes.js';
import { addPods, eventually, fileOf, PROBE_PERIOD_MS, startProgram, untilAllReady } from './stores.js';

const secured = (each) => ({ ...each, httpGet: { ...each.httpGet, scheme: 'HTTPS', secretName: 'monitor' } });
/** What a user adds to the budget for a monitor behind TLS and a password. */
export const withCredentials = (spec) => ({
  ...spec,
  copies: spec.copies.map(secured),
  checks: spec.checks.map(secured),
});

const PORTS = { client: 4222, cluster: 6222, unknownToPeers: 6223, monitor: 8222, securedMonitor: 8443 };
const SERVER_ZONES = [...ZONES, ...ZONES, ...ZONES];
// Two of these are in zone a. Left to itself, NATS places most streams like this, but not every time.
const CROWDED = [0, 1, 3];
const DAY_SECONDS = 86_400;

/** Requests over one connection, which moves to another server when its own leaves. */
class Client {
  private socket: net.Socket;
  private readonly waiting = new Map<string, (answer: string) => void>();

  constructor(private readonly pickServer: () => string) {}

  async request(subject: string, body: object) {
    if (!this.socket || this.socket.destroyed) this.connect();
    const [socket, inbox, payload] = [this.socket, `_INBOX.${randomUUID()}`, JSON.stringify(body)];
    const answer = await new Promise<string>((resolve, reject) => {
      this.waiting.set(inbox, resolve);
      setTimeout(() => reject(new Error(`no answer to ${subject}`)), 2000).unref();
      socket.write(
        `SUB ${inbox} ${inbox}\r\nUNSUB ${inbox} 1\r\nPUB ${subject} ${inbox} ${payload.length}\r\n${payload}\r\n`,
      );
    }).finally(() => this.waiting.delete(inbox));
    return JSON.parse(answer);
  }

  close() {
    this.socket?.destroy();
  }

  private connect() {
    const socket = (this.socket = net.connect({ port: PORTS.client, host: this.pickServer(), noDelay: true }));
    socket.write('CONNECT {"verbose":false,"protocol":1}\r\nPING\r\n');
    let inbox;
    createInterface({ input: socket })
      .on('error', () => socket.destroy())
      .on('line', (line) => {
        this.waiting.get(inbox)?.(line);
        inbox = /^MSG (\S+)/.exec(line)?.[1];
        if (line === 'PING') socket.write('PONG\r\n');
        if (line.includes('"ldm":true')) socket.destroy();
      });
  }
}

/** NATS's own monitor takes no password, so a proxy asks for it. Gives a function that starts one for a pod. */
async function secureMonitor(ns: TestNamespace) {
  const authority = await issueAuthority(new Date(), DAY_SECONDS);
  const [username, password] = ['monitor', randomUUID()];
  await ns.create(SECRETS, 'monitor', { stringData: { username, password, 'ca.crt': authority.cert } });
  const create = (...args: string[]) => ns.cluster.sandbox.kubectl(['create', '-n', ns.name, ...args]);
  await create('role', 'monitor', '--verb=get', '--resource=secrets', '--resource-name=monitor');
  await create('rolebinding', 'monitor', '--role=monitor', '--serviceaccount=zonewarden-system:zonewarden');
  return async (address: string) => {
    const forward = (request, response) => {
      if (request.headers.authorization !== `Basic ${btoa(`${username}:${password}`)}`) response.writeHead(401).end();
      else {
        fetch(`http://${address}:${PORTS.monitor}${request.url}`)
          .then(async (answer) => response.writeHead(answer.status).end(await answer.text()))
          .catch(() => response.destroy());
      }
    };
    return serve(
      address,
      PORTS.securedMonitor,
      forward,
      await issueServing(authority, [address], new Date(), DAY_SECONDS),
    );
  };
}

export async function nats(
  ns: TestNamespace,
  { hasUniqueTag = false, isSecured = false, hasNodePerPod = false, streams = 6 } = {},
) {
  const program = await debianProgram('nats-server');
  const startProxy = isSecured ? await secureMonitor(ns) : undefined;
  const serving = new Set<string>();
  let onCutOff;

  function startServer(ordinal: number, host: string, isCutOff = false) {
    const port = isCutOff ? PORTS.unknownToPeers : PORTS.cluster;
    const peers = isCutOff ? [host] : SERVER_ZONES.map((_, peer) => pods.addressOf(peer));
    const config = {
      server_name: `nats-${ordinal}`,
      server_tags: [`az:${SERVER_ZONES[ordinal]}`, ...(CROWDED.includes(ordinal) ? ['crowded'] : [])],
      listen: `${host}:${PORTS.client}`,
      http: `${host}:${PORTS.monitor}`,
      lame_duck_grace_period: '1s',
      lame_duck_duration: '30s',
      jetstream: { store_dir: fileOf(ns, `data-${ordinal}`), ...(hasUniqueTag && { unique_tag: 'az' }) },
      cluster: { name: 'nats', host, port, no_advertise: true, routes: peers.map((peer) => `nats://${peer}:${port}`) },
    };
    const file = fileOf(ns, `${ordinal}.conf`);
    writeFileSync(file, JSON.stringify(config, undefined, 2));
    return startProgram(ns, `${ordinal}`, program, ['--config', file]);
  }

  const pods = new PodProcesses(
    ns,
    async (ordinal, address) => {
      const announce = onCutOff;
      onCutOff = undefined;
      let server = startServer(ordinal, address, Boolean(announce));
      announce?.({
        name: `nats-${ordinal}`,
        async reconnect() {
          await server.stop();
          server = startServer(ordinal, address);
        },
      });
      const proxy = await startProxy?.(address);
      return {
        async isReady() {
          // The chart's startup probe. A server that is cut off stands for one that fell behind after passing it.
          const answer = await fetch(`http://${address}:${PORTS.monitor}/${announce ? 'varz' : 'healthz'}`);
          await answer.text();
          if (answer.ok && !announce) serving.add(address);
          return answer.ok;
        },
        async stop() {
          serving.delete(address);
          // Lame duck mode, as in the chart's preStop hook.
          await server.stop('SIGUSR2');
          proxy?.stop();
        },
      };
    },
    PROBE_PERIOD_MS,
  );

  const labels = {
    'app.kubernetes.io/name': 'nats',
    'app.kubernetes.io/instance': 'nats',
    'app.kubernetes.io/component': 'nats',
  };
  const ports = [
    { name: 'nats', containerPort: PORTS.client },
    { name: 'cluster', containerPort: PORTS.cluster },
    { name: 'monitor', containerPort: isSecured ? PORTS.securedMonitor : PORTS.monitor },
  ];
  const containers = [{ name: 'nats', image: 'nats:2.9', ports }];
  await addPods(ns, { name: 'nats', labels, containers, zones: SERVER_ZONES, hasNodePerPod });
  await untilAllReady(ns, SERVER_ZONES.length);

  const client = new Client(() => [...serving][randomInt(serving.size)]);
  ns.cluster.sandbox.onStop(() => client.close());
  const targets = Array.from({ length: streams }, (_, index) => `orders${index}`);
  for (const [index, name] of targets.entries()) {
    const placement = index === 0 && !hasUniqueTag ? { tags: ['crowded'] } : undefined;
    const create = () => client.request(`$JS.API.STREAM.CREATE.${name}`, { name, num_replicas: 3, placement });
    await eventually(async () => expect(await create()).toHaveProperty('config'));
  }

  return {
    ns,
    name: 'nats',
    size: SERVER_ZONES.length,
    labels,
    pods,
    targets,
    async write(stream: string, id: number) {
      const { seq, error } = await client.request(stream, { id });
      if (error) throw new Error(error.description);
      return async () => {
        const answer = await client.request(`$JS.API.STREAM.MSG.GET.${stream}`, { seq });
        if (answer.error && answer.error.description !== 'no message found') throw new Error(answer.error.description);
        return answer.message?.data === btoa(JSON.stringify({ id }));
      };
    },
    /** The next pod to start turns Ready but cannot reach its peers, until `reconnect` is called. */
    cutOffNext: () => new Promise((resolve) => (onCutOff = resolve)),
  };
}
