// A Valkey cluster that keeps no data on disk, or a Redis cluster that does: three primaries and three replicas, with exporters.
import { readFileSync } from 'node:fs';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import { expect } from 'vitest';
import type { TestNamespace } from '../../support/cluster.js';
import { application, debianProgram } from '../../support/install-programs.js';
import { PodProcesses } from '../../support/pod-processes.js';
import { addPods, eventually, fileOf, PROBE_PERIOD_MS, startProgram, untilAllReady } from './stores.js';

const PORT = 6379;
const METRICS_PORT = 9121;
// Pod `n + 3` starts as the replica of pod `n`, so the first shard is wholly in zone a.
const SERVER_ZONES = ['a', 'b', 'c', 'a', 'c', 'b'];
// Keys with the tag hash to a slot in the range.
const SHARDS = [
  { tag: 'b', slots: '0 5460' },
  { tag: 'c', slots: '5461 10922' },
  { tag: 'a', slots: '10923 16383' },
];

// A primary that is back empty before its replica takes over empties that replica, under any budget.
const FLAVOURS = {
  valkey: () => ({ 'shutdown-on-sigterm': 'failover' }),
  // Redis has no such setting.
  redis: (appenddirname: string) => ({ appendonly: 'yes', appenddirname, dbfilename: `${appenddirname}.rdb` }),
};

async function command(host: string, line: string) {
  const socket = net.connect({ host, port: PORT, signal: AbortSignal.timeout(2000) });
  socket.write(`${line}\r\nQUIT\r\n`);
  const answer = (await text(socket)).replace(/\+OK\r\n$/, '').trim();
  if (answer === '' || answer.startsWith('-')) throw new Error(answer);
  return answer;
}

export async function valkeyCluster(ns: TestNamespace, flavour: keyof typeof FLAVOURS = 'valkey') {
  const [program, exporter] = [
    await application(`${flavour}-server`),
    await debianProgram('prometheus-redis-exporter'),
  ];
  const pods = new PodProcesses(
    ns,
    (ordinal, address) => {
      const flags = {
        bind: address,
        'bind-source-addr': address,
        'protected-mode': 'no',
        dir: ns.cluster.sandbox.directory,
        save: '',
        'repl-diskless-load': 'swapdb',
        'cluster-enabled': 'yes',
        'cluster-config-file': fileOf(ns, `nodes-${ordinal}.conf`),
        ...FLAVOURS[flavour](`${ns.name}-data-${ordinal}`),
      };
      const args = Object.entries(flags).flatMap(([flag, value]) => [`--${flag}`, value]);
      const server = startProgram(ns, `${ordinal}`, program, args);
      const sidecar = startProgram(ns, `${ordinal}-exporter`, exporter, [
        `-redis.addr=redis://${address}:${PORT}`,
        `-web.listen-address=${address}:${METRICS_PORT}`,
      ]);
      return {
        // As in the chart, a replica need not be in sync to be Ready.
        isReady: async () => (await command(address, 'CLUSTER INFO')).includes('cluster_state:ok'),
        stop: () => Promise.all([server.stop(), sidecar.stop()]),
      };
    },
    PROBE_PERIOD_MS,
  );

  const name = `${flavour}-cluster`;
  const labels = { 'app.kubernetes.io/name': name, 'app.kubernetes.io/instance': name };
  const containers = [
    { name, image: name, ports: [{ name: 'tcp-redis', containerPort: PORT }] },
    { name: 'metrics', image: 'redis-exporter:1.45', ports: [{ name: 'metrics', containerPort: METRICS_PORT }] },
  ];
  await addPods(ns, { name, labels, containers, zones: SERVER_ZONES });

  const addresses = SERVER_ZONES.map((_, ordinal) => pods.addressOf(ordinal));
  const untilAnswer = (ordinal: number, line: string, wanted: string) =>
    eventually(async () => expect(await command(addresses[ordinal], line)).toContain(wanted));
  for (const ordinal of addresses.keys()) {
    await untilAnswer(ordinal, `CLUSTER SET-CONFIG-EPOCH ${ordinal + 1}`, 'OK');
    if (SHARDS[ordinal]) await untilAnswer(ordinal, `CLUSTER ADDSLOTSRANGE ${SHARDS[ordinal].slots}`, 'OK');
  }
  for (const [ordinal, address] of addresses.entries()) {
    for (let peer = 0; peer < ordinal; peer++) await untilAnswer(peer, `CLUSTER MEET ${address} ${PORT}`, 'OK');
  }
  for (const ordinal of SHARDS.keys()) {
    const id = (await command(addresses[ordinal], 'CLUSTER MYID')).split('\n')[1];
    await untilAnswer(ordinal + SHARDS.length, `CLUSTER REPLICATE ${id}`, 'OK');
  }
  for (const ordinal of SHARDS.keys()) await untilAnswer(ordinal, 'INFO replication', 'state=online');
  await untilAllReady(ns, addresses.length);

  const primaries = new Map<string, string>();
  let turn = 0;
  async function ask(tag: string, line: string) {
    if (!primaries.has(tag)) primaries.set(tag, addresses[turn++ % addresses.length]);
    return command(primaries.get(tag), line).catch((error) => {
      const movedTo = /^-MOVED \d+ ([\d.]+):/.exec(error.message)?.[1];
      if (movedTo) primaries.set(tag, movedTo);
      else primaries.delete(tag);
      throw error;
    });
  }

  return {
    ns,
    name,
    size: addresses.length,
    labels,
    pods,
    targets: SHARDS.map(({ tag }) => tag),
    async write(tag: string, id: number) {
      await ask(tag, `SET {${tag}}${id} value`);
      return async () => (await ask(tag, `GET {${tag}}${id}`)).endsWith('value');
    },
    /** What the servers logged of stops, syncs and elections. It tells a wrong eviction from a failover that failed. */
    history: () =>
      addresses
        .flatMap((_, ordinal) =>
          readFileSync(fileOf(ns, `${ordinal}.log`), 'utf8')
            .split('\n')
            .filter((line) => /requested shutdown|Ready to accept|sync: Finished|failover/i.test(line))
            .map((line) => line.replace(/^.*? (\d\d:\S+)/, `$1 ${name}-${ordinal}`)),
        )
        .sort()
        .join('\n'),
  };
}
