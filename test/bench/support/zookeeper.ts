// Five ZooKeeper servers in three zones.
import { mkdirSync, writeFileSync } from 'node:fs';
import net from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { addPods, fileOf, PROBE_PERIOD_MS, startProgram, untilAllReady } from '../../cluster/support/stores.js';
import type { TestNamespace } from '../../support/cluster.js';
import { application, zooKeeperJars } from '../../support/install-programs.js';
import { PodProcesses } from '../../support/pod-processes.js';

const PORT = 2181;
const SERVER_ZONES = ['a', 'b', 'c', 'a', 'b'];
const JVM_OPTIONS = ['-Xmx128m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1'];
const JARS = ['zookeeper', 'zookeeper-jute', 'slf4j-api', 'slf4j-simple', 'metrics-core', 'snappy-java', 'commons-io'];
const OPERATIONS = { create: 1, exists: 3, closeSession: -11 };
const CODES = { ok: 0, noNode: -101, nodeExists: -110 };
// One entry, which gives all five rights to anyone.
const OPEN_ACL = [1, 31, 'world', 'anyone'];

/** ZooKeeper's encoding: a number takes four bytes, and a text or a record follows its length. */
function encode(value): Buffer {
  if (Buffer.isBuffer(value)) return value;
  if (typeof value === 'number') return Buffer.from(Int32Array.of(value).buffer).swap32();
  const bytes = Array.isArray(value) ? Buffer.concat(value.map(encode)) : Buffer.from(value);
  return Buffer.concat([encode(bytes.length), bytes]);
}

function exchange(host: string, message: string | Buffer) {
  const socket = net.connect({ host, port: PORT, signal: AbortSignal.timeout(3000) });
  socket.write(message);
  return buffer(socket);
}

/** Sends one request in a session of its own, and gives its code. Opening a session also brings the server up to date. */
async function request(host: string, accepted: number[], ...fields: unknown[]) {
  const newSession = [0, Buffer.alloc(8), 10_000, Buffer.alloc(8), '\0'.repeat(16)];
  const answer = await exchange(
    host,
    Buffer.concat([newSession, [1, ...fields], [2, OPERATIONS.closeSession]].map(encode)),
  );
  // Past the session's record come the reply's length, its number and a transaction ID.
  const code = answer.readInt32BE(4 + answer.readInt32BE(0) + 16);
  if (!accepted.includes(code)) throw new Error(`ZooKeeper answered ${code}`);
  return code;
}

export async function zooKeeper(ns: TestNamespace) {
  const [java, jars] = [await application('java'), await zooKeeperJars()];
  const classPath = [...JARS, 'netty-common', 'netty-buffer', 'netty-transport', 'netty-handler', 'netty-codec']
    .map((jar) => join(jars, `${jar}.jar`))
    .join(':');
  const pods = new PodProcesses(
    ns,
    (ordinal, address) => {
      const dataDir = fileOf(ns, `data-${ordinal}`);
      const settings = [
        `dataDir=${dataDir}`,
        `clientPortAddress=${address}`,
        `clientPort=${PORT}`,
        'tickTime=2000',
        'initLimit=10',
        'syncLimit=5',
        'admin.enableServer=false',
        ...SERVER_ZONES.map((_, peer) => `server.${peer + 1}=${pods.addressOf(peer)}:2888:3888`),
      ];
      mkdirSync(dataDir, { recursive: true });
      writeFileSync(join(dataDir, 'myid'), `${ordinal + 1}`);
      writeFileSync(join(dataDir, 'zoo.cfg'), settings.join('\n'));
      const main = ['org.apache.zookeeper.server.quorum.QuorumPeerMain', join(dataDir, 'zoo.cfg')];
      return {
        ...startProgram(ns, `${ordinal}`, java, [...JVM_OPTIONS, '-cp', classPath, ...main]),
        // The probe that the recipe asks for.
        isReady: async () => (await exchange(address, 'srvr')).includes('Mode: '),
      };
    },
    PROBE_PERIOD_MS,
  );

  const name = 'zookeeper';
  const labels = { 'app.kubernetes.io/name': name, 'app.kubernetes.io/instance': name };
  const containers = [{ name, image: 'zookeeper:3.8', ports: [{ name: 'client', containerPort: PORT }] }];
  await addPods(ns, { name, labels, containers, zones: SERVER_ZONES });
  await untilAllReady(ns, SERVER_ZONES.length);

  let turn = 0;
  const next = () => pods.addressOf(turn++ % SERVER_ZONES.length);
  async function write(prefix: string, id: number) {
    const [path, noWatch] = [`/${prefix}-${id}`, Buffer.of(0)];
    // An earlier try may have been taken, and its answer lost.
    await request(next(), [CODES.ok, CODES.nodeExists], OPERATIONS.create, path, 'value', ...OPEN_ACL, 0);
    return async () => (await request(next(), [CODES.ok, CODES.noNode], OPERATIONS.exists, path, noWatch)) === CODES.ok;
  }
  return { ns, name, size: SERVER_ZONES.length, labels, pods, targets: ['orders'], write };
}
