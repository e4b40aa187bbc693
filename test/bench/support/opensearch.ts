// Five OpenSearch nodes in three zones, as the chart runs them, with one replica of each shard.
import { once } from 'node:events';
import { chmodSync, chownSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import net from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { addPods, eventually, PROBE_PERIOD_MS, startProgram, untilAllReady } from '../../cluster/support/stores.js';
import type { TestNamespace } from '../../support/cluster.js';
import { application } from '../../support/install-programs.js';
import { PodProcesses } from '../../support/pod-processes.js';

const PORT = 9200;
const NODE_ZONES = ['a', 'b', 'c', 'a', 'b'];
// Small, and quick to start.
const JVM_OPTIONS = [
  '-Xms256m',
  '-Xmx256m',
  '-XX:+UseSerialGC',
  '-XX:TieredStopAtLevel=1',
  '18-:-Djava.security.manager=allow',
];
const LOGGING = [
  'appender.console.type = Console',
  'appender.console.name = console',
  'rootLogger.level = info',
  'rootLogger.appenderRef.console.ref = console',
];

// OpenSearch refuses to run as root, so root runs it as nobody.
const NOBODY = process.getuid() === 0 ? 65_534 : undefined;
const commandOf = (program: string) =>
  NOBODY ? ['setpriv', [`--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups', program]] : [program, []];

export async function openSearch(ns: TestNamespace, { isZoneAware = false } = {}) {
  // That user can read neither root's cache nor the sandbox's directory.
  const home = mkdtempSync(join(tmpdir(), 'zonewarden-opensearch-'));
  chmodSync(home, 0o755);
  ns.cluster.sandbox.onStop(() => rmSync(home, { recursive: true }));
  const install = async (name) => realpathSync(await application(name, NOBODY && home));
  const [program, java] = [await install('opensearch'), await install('java')];
  // The package leaves out this empty directory.
  mkdirSync(join(program, '../../plugins'), { recursive: true });
  const name = 'opensearch';
  const pods = new PodProcesses(
    ns,
    (ordinal, address) => {
      const directory = join(home, `${ordinal}`);
      const settings = {
        'node.name': `${name}-${ordinal}`,
        'node.attr.zone': NODE_ZONES[ordinal],
        'network.host': address,
        'http.port': PORT,
        'transport.port': 9300,
        'path.data': join(directory, 'data'),
        'path.logs': join(directory, 'logs'),
        'discovery.seed_hosts': NODE_ZONES.map((_, peer) => pods.addressOf(peer)),
        'cluster.initial_cluster_manager_nodes': NODE_ZONES.map((_, peer) => `${name}-${peer}`),
        'cluster.routing.allocation.disk.threshold_enabled': false,
        ...(isZoneAware && { 'cluster.routing.allocation.awareness.attributes': 'zone' }),
      };
      const config = join(directory, 'config');
      mkdirSync(config, { recursive: true });
      if (NOBODY) for (const each of [directory, config]) chownSync(each, NOBODY, NOBODY);
      writeFileSync(join(config, 'opensearch.yml'), JSON.stringify(settings, undefined, 2));
      writeFileSync(join(config, 'jvm.options'), JVM_OPTIONS.join('\n'));
      writeFileSync(join(config, 'log4j2.properties'), LOGGING.join('\n'));
      const server = startProgram(ns, `${ordinal}`, ...commandOf(program), {
        PATH: '/usr/bin:/bin',
        OPENSEARCH_JAVA_HOME: dirname(dirname(java)),
        OPENSEARCH_PATH_CONF: config,
        OPENSEARCH_TMPDIR: directory,
      });
      return {
        // The chart asks only for an open port.
        async isReady() {
          const socket = net.connect(PORT, address);
          await once(socket, 'connect');
          return socket.destroy();
        },
        stop: () => server.stop(),
      };
    },
    PROBE_PERIOD_MS,
  );

  const labels = { 'app.kubernetes.io/name': name, 'app.kubernetes.io/instance': name };
  const containers = [
    { name, image: 'opensearchproject/opensearch:2.19.1', ports: [{ name: 'http', containerPort: PORT }] },
  ];
  await addPods(ns, { name, labels, containers, zones: NODE_ZONES });
  await untilAllReady(ns, NODE_ZONES.length);

  let turn = 0;
  async function request(method: string, path: string, body?: object) {
    const answer = await fetch(`http://${pods.addressOf(turn++ % NODE_ZONES.length)}:${PORT}${path}`, {
      method,
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(5000),
    });
    const result = await answer.json();
    if (result.error) throw new Error(JSON.stringify(result.error));
    return result;
  }
  const health = () => request('GET', '/_cluster/health');
  await eventually(async () => expect(await health()).toMatchObject({ number_of_nodes: NODE_ZONES.length }));
  const targets = ['orders0', 'orders1', 'orders2', 'orders3'];
  for (const [index, target] of targets.entries()) {
    // Left to itself, it puts both copies of some shards in one zone, but not every time.
    const crowded = index === 0 && !isZoneAware && { 'routing.allocation.include.zone': 'a' };
    await request('PUT', `/${target}?wait_for_active_shards=0`, {
      settings: { index: { number_of_replicas: 1, ...crowded } },
    });
  }
  await eventually(async () => expect(await health()).toMatchObject({ status: 'green' }));

  return {
    ns,
    name,
    size: NODE_ZONES.length,
    labels,
    pods,
    targets,
    async write(index: string, id: number) {
      await request('PUT', `/${index}/_doc/${id}`, { id });
      return async () => (await request('GET', `/${index}/_doc/${id}`)).found;
    },
  };
}
