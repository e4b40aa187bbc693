// A MongoDB replica set of five members in three zones.
import { mkdirSync } from 'node:fs';
import net from 'node:net';
import {
  addPods,
  eventually,
  fileOf,
  PROBE_PERIOD_MS,
  startProgram,
  untilAllReady,
} from '../../cluster/support/stores.js';
import type { TestNamespace } from '../../support/cluster.js';
import { application } from '../../support/install-programs.js';
import { PodProcesses } from '../../support/pod-processes.js';

const PORT = 27_017;
const MEMBER_ZONES = ['a', 'b', 'c', 'a', 'b'];
const OP_MSG = 2013;
const TYPES = { double: 1, string: 2, document: 3, array: 4, boolean: 8, int: 16 };

const int = (value: number) => Buffer.from(Int32Array.of(value).buffer);
const sized = (bytes: Buffer) => Buffer.concat([int(bytes.length + 4), bytes]);
const bson = (document: object) => sized(Buffer.concat([...Object.entries(document).map(field), Buffer.of(0)]));

function field([key, value]): Buffer {
  const typed = (type: number, ...bytes: Buffer[]) =>
    Buffer.concat([Buffer.of(type), Buffer.from(`${key}\0`), ...bytes]);
  if (typeof value === 'string') return typed(TYPES.string, int(value.length + 1), Buffer.from(`${value}\0`));
  if (typeof value === 'number') return typed(TYPES.int, int(value));
  if (typeof value === 'boolean') return typed(TYPES.boolean, Buffer.of(Number(value)));
  return typed(Array.isArray(value) ? TYPES.array : TYPES.document, bson(value));
}

const OK = Buffer.concat([Buffer.of(TYPES.double), Buffer.from('ok\0'), Buffer.from(Float64Array.of(1).buffer)]);

/** Gives the answer's bytes. Searching them for a field saves writing a decoder. */
async function command(host: string, body: object, $db = 'admin') {
  const socket = net.connect({ host, port: PORT, signal: AbortSignal.timeout(5000) });
  socket.write(sized(Buffer.concat([...[1, 0, OP_MSG, 0].map(int), Buffer.of(0), bson({ ...body, $db })])));
  let answer = Buffer.alloc(0);
  for await (const chunk of socket) {
    answer = Buffer.concat([answer, chunk]);
    if (answer.length >= answer.readInt32LE(0)) break;
  }
  // A write that too few members took is `ok` too, with an error beside it.
  if (!answer.includes(OK) || answer.includes('errmsg')) throw new Error(answer.toString());
  return answer;
}

export async function mongoDb(ns: TestNamespace) {
  const program = await application('mongod');
  const pods = new PodProcesses(
    ns,
    (ordinal, address) => {
      const directory = fileOf(ns, `data-${ordinal}`);
      mkdirSync(directory, { recursive: true });
      const args = [`--bind_ip=${address}`, `--dbpath=${directory}`, '--replSet=rs0', '--nounixsocket'];
      return {
        ...startProgram(ns, `${ordinal}`, program, [...args, '--wiredTigerCacheSizeGB=0.25', '--oplogSize=50']),
        // Ready as a primary or a secondary, whether or not it has caught up.
        async isReady() {
          const answer = await command(address, { hello: 1 });
          return ['isWritablePrimary', 'secondary'].some((role) => answer.includes(field([role, true])));
        },
      };
    },
    PROBE_PERIOD_MS,
  );

  const name = 'mongodb';
  const labels = { 'app.kubernetes.io/name': name, 'app.kubernetes.io/instance': name };
  const containers = [{ name, image: 'mongo:8.0', ports: [{ name, containerPort: PORT }] }];
  await addPods(ns, { name, labels, containers, zones: MEMBER_ZONES });
  const addresses = MEMBER_ZONES.map((_, ordinal) => pods.addressOf(ordinal));
  const members = addresses.map((address, _id) => ({ _id, host: `${address}:${PORT}` }));
  for (const address of addresses) await eventually(() => command(address, { ping: 1 }));
  await eventually(() => command(addresses[0], { replSetInitiate: { _id: 'rs0', members } }));
  await untilAllReady(ns, addresses.length);

  let primary = 0;
  const ask = (body: object) =>
    command(addresses[primary], body, 'shop').catch((error) => {
      primary = (primary + 1) % addresses.length;
      throw error;
    });
  async function write(collection: string, _id: number) {
    // An upsert can be tried again. It has the default write concern, on which the recipe relies.
    await ask({ update: collection, updates: [{ q: { _id }, u: { _id }, upsert: true }] });
    return async () => (await ask({ count: collection, query: { _id } })).includes(field(['n', 1]));
  }
  return { ns, name, size: addresses.length, labels, pods, targets: ['orders'], write };
}
