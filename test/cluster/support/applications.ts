// Real replicated systems, to run behind pods. Each gives a write that says whether it was taken.
import { once } from 'node:events';
import net from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { questionsOf, RECIPES } from '../../../src/adopt/recipes.js';
import { freePort, LOOPBACK } from '../../../src/sandbox/ports.js';
import { Daemon } from '../../../src/sandbox/processes.js';
import type { TestNamespace } from '../../support/cluster.js';
import { application } from '../../support/install-programs.js';
import { PodProcesses, serve } from '../../support/pod-processes.js';
import { addPods, untilAllReady } from './stores.js';

// Far longer than an election, so a write fails only where there is no quorum.
const ETCD_PATIENCE_MS = 15_000;

function startDaemon(
  { cluster: { sandbox }, name }: TestNamespace,
  id: number | string,
  program: string,
  flags: object,
) {
  const args = Object.entries(flags).flatMap(([flag, value]) => [`--${flag}`, ...`${value}`.split(' ')]);
  const daemon = new Daemon(program, args, {}, join(sandbox.directory, `${name}-${id}.log`));
  sandbox.onStop(() => daemon.kill());
  const stop = () => {
    daemon.signal('SIGTERM');
    return daemon.exited;
  };
  return { daemon, stop };
}

/** Five members, by default with three in zone a, which only a budget written by hand allows. A member is Ready as soon as it listens. */
export async function etcd(ns: TestNamespace, zones = ['a', 'a', 'a', 'b', 'c']) {
  const { programs, directory } = ns.cluster.sandbox;
  const [port, peerPort, metricsPort] = [await freePort(), await freePort(), await freePort()];
  const url = (ordinal: number, at = port) => `http://${pods.addressOf(ordinal)}:${at}`;
  const pods = new PodProcesses(ns, (ordinal, address) => ({
    ...startDaemon(ns, ordinal, programs.etcd, {
      name: `m${ordinal}`,
      'data-dir': join(directory, `${ns.name}-${ordinal}`),
      'listen-client-urls': url(ordinal),
      'advertise-client-urls': url(ordinal),
      'listen-metrics-urls': url(ordinal, metricsPort),
      'listen-peer-urls': url(ordinal, peerPort),
      'initial-advertise-peer-urls': url(ordinal, peerPort),
      'initial-cluster': zones.map((_, member) => `m${member}=${url(member, peerPort)}`).join(),
    }),
    isReady: async () => {
      const socket = net.connect(port, address);
      await once(socket, 'connect');
      return socket.destroy();
    },
  }));
  let member = 0;
  const write = async () => {
    const body = JSON.stringify({ key: btoa('key'), value: btoa('value') });
    for (const giveUpAt = Date.now() + ETCD_PATIENCE_MS; Date.now() < giveUpAt; member = (member + 1) % 5) {
      const put = fetch(`${url(member)}/v3/kv/put`, { method: 'POST', body, signal: AbortSignal.timeout(1500) });
      if (await put.then(async (answer) => (await answer.text()) && answer.ok).catch(() => sleep(50))) return true;
    }
    return false;
  };
  const recipe = RECIPES.find(({ system }) => system === 'etcd');
  const [check] = questionsOf({ recipe, httpGet: { port: metricsPort } }).checks;
  return { zones, pods, write, check, url, metricsPort };
}

/** An etcd that outlives any zone, as a `Store` that `adopt` knows. */
export async function etcdStore(ns: TestNamespace) {
  const { zones, pods, url, metricsPort } = await etcd(ns, ['a', 'b', 'c', 'a', 'b']);
  const name = 'etcd';
  const labels = { 'app.kubernetes.io/name': name };
  const containers = [{ name, image: 'etcd:3.4', ports: [{ name: 'metrics', containerPort: metricsPort }] }];
  await addPods(ns, { name, labels, containers, zones });
  await untilAllReady(ns, zones.length);

  let turn = 0;
  async function request(verb: string, body: object) {
    const options = { method: 'POST', body: JSON.stringify(body), signal: AbortSignal.timeout(2000) };
    const answer = await fetch(`${url(turn++ % zones.length)}/v3/kv/${verb}`, options);
    if (!answer.ok) throw new Error(await answer.text());
    return answer.json();
  }
  async function write(prefix: string, id: number) {
    const key = btoa(`${prefix}/${id}`);
    await request('put', { key });
    return async () => 'kvs' in (await request('range', { key }));
  }
  return { ns, name, size: zones.length, labels, pods, targets: ['orders'], write };
}

function command(host: string, port: number, line: string) {
  const socket = net.connect(port, host);
  socket.write(`${line}\r\nQUIT\r\n`);
  return text(socket);
}

/** A primary that takes writes while two of its three replicas are in sync. A replica is Ready when it answers PING. */
export async function valkey(ns: TestNamespace) {
  const program = await application('valkey-server');
  const [primaryPort, port, sidecarPort] = [await freePort(), await freePort(), await freePort()];
  const common = { dir: ns.cluster.sandbox.directory, save: '', 'protected-mode': 'no' };
  const { daemon } = startDaemon(ns, 'primary', program, {
    ...common,
    bind: LOOPBACK,
    port: primaryPort,
    'min-replicas-to-write': 2,
    // Stands for a large data set: a sync outlasts kubectl's 5 s between tries.
    'repl-diskless-sync-delay': 6,
  });
  await daemon.until('the primary', () => command(LOOPBACK, primaryPort, 'PING'));
  const pods = new PodProcesses(ns, async (ordinal, address) => {
    const flags = { bind: address, port, replicaof: `${LOOPBACK} ${primaryPort}`, 'repl-diskless-load': 'swapdb' };
    const server = startDaemon(ns, ordinal, program, { ...common, ...flags });
    const sidecar = await serve(address, sidecarPort, (_request, response) => {
      void command(address, port, 'INFO replication')
        .catch(() => '')
        .then((info) =>
          response.end(JSON.stringify(Object.fromEntries(info.split('\r\n').map((line) => line.split(':'))))),
        );
    });
    return {
      isReady: async () => (await command(address, port, 'PING')).startsWith('+PONG'),
      stop: () => {
        sidecar.stop();
        return server.stop();
      },
    };
  });
  return {
    zones: ['a', 'b', 'c'],
    pods,
    write: async () => (await command(LOOPBACK, primaryPort, 'SET key value')).startsWith('+OK'),
    check: { name: 'in-sync', httpGet: { port: sidecarPort }, expect: { field: 'master_link_status', in: ['up'] } },
  };
}
