import { setTimeout as sleep } from 'node:timers/promises';
import { NODES, pathOf } from '../../src/kube/resources.js';
import type { Replica } from '../../src/sandbox/installation.js';
import { ZONE_LABEL } from '../../src/topology/zone.js';
import { ApiProxy } from './api-proxy.js';
import type { Cluster } from './cluster.js';

function skewedClock(milliseconds: number) {
  const code = `const Real = Date; const now = () => Real.now() + ${milliseconds};
    globalThis.Date = class extends Real { constructor(...given) { super(...(given.length ? given : [now()])); } static now = now; };`;
  return ['--import', `data:text/javascript,${encodeURIComponent(code)}`];
}

/** Two replicas, each behind its own proxy, and the things that can go wrong around them. No kind kills the first. */
export class Faults {
  readonly replicas: Replica[] = [];
  readonly proxies: ApiProxy[] = [];

  constructor(
    private readonly cluster: Cluster,
    private readonly random: (bound: number) => number,
  ) {}

  async start() {
    for (const index of [0, 1]) {
      this.proxies[index] = await ApiProxy.start(this.cluster.sandbox);
      this.replicas[index] = await this.cluster.installation.startReplica({ apiPort: this.proxies[index].port });
    }
  }

  /** Each has healed when it resolves. */
  readonly kinds = {
    'kill a replica': () => this.restart([]),
    "skew a replica's clock": () => this.restart(skewedClock((this.random(2) ? 1 : -1) * 600_000)),
    'freeze a replica': async () => {
      const { daemon } = this.replicas[this.random(2)];
      daemon.signal('SIGSTOP');
      await this.aWhile();
      daemon.signal('SIGCONT');
    },
    'delay a watch': () => {
      const resource = ['/pods?', '/zoneledgers?', '/nodes?', '/statefulsets?'][this.random(4)];
      return this.misbehave({ holds: ({ url, isWatch }) => isWatch && url.includes(resource) });
    },
    // Long enough for the watchdog to give the connection up.
    'drop a watch': () => this.misbehave({ holds: ({ url, isWatch }) => isWatch && url.includes('/pods?') }, 25_000),
    'fail status writes': () => this.misbehave({ fails: ({ url }) => url.endsWith('/status') }),
    'restart the API server': async () => {
      const { controlPlane, client } = this.cluster.sandbox;
      await controlPlane.kill('kube-apiserver');
      await controlPlane.startApiServer(client);
    },
    'compact etcd': async () => {
      const call = (method: string, body: object) =>
        fetch(`${this.cluster.sandbox.controlPlane.etcdUrl}/v3/kv/${method}`, {
          method: 'POST',
          body: JSON.stringify(body),
        }).then((answer) => answer.json());
      const { header } = await call('range', { key: btoa('/') });
      await call('compaction', { revision: header.revision });
    },
    'delete a node': async () => {
      const { name, zone } = this.someNode();
      await this.cluster.client.delete(pathOf(NODES, '', name));
      await sleep(1000);
      await this.cluster.sandbox.addNode(name, { [ZONE_LABEL]: zone });
    },
    // Into a zone of its own, so that the rule is at least as strict as it is for the zones that the witness knows.
    'relabel a node': async () => {
      const { name, zone } = this.someNode();
      const label = (value: string) =>
        this.cluster.client.mergePatch(pathOf(NODES, '', name), { metadata: { labels: { [ZONE_LABEL]: value } } });
      await label('elsewhere');
      await this.aWhile();
      await label(zone);
    },
  };

  /** Not among the kinds, since it ends the process whose memory is followed. */
  async killAll() {
    await this.cluster.installation.killAll();
    await this.aWhile();
    const start = async ({ port }: ApiProxy, index: number) =>
      (this.replicas[index] = await this.cluster.installation.startReplica({ apiPort: port }));
    await Promise.all(this.proxies.map(start));
  }

  private aWhile() {
    return sleep(500 + this.random(3000));
  }

  private someNode() {
    const zone = 'abc'[this.random(3)];
    return { zone, name: `${zone}${1 + this.random(2)}` };
  }

  private async restart(nodeArgs: string[]) {
    await this.replicas[1].daemon.kill();
    this.replicas[1] = await this.cluster.installation.startReplica({ apiPort: this.proxies[1].port, nodeArgs });
  }

  private async misbehave(behaviour: Partial<ApiProxy>, milliseconds?: number) {
    const proxy = Object.assign(this.proxies[this.random(2)], behaviour);
    await (milliseconds ? sleep(milliseconds) : this.aWhile());
    proxy.heal();
  }
}
