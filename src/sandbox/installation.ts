import { join } from 'node:path';
import { DEFAULT_NAMESPACE, OBJECT_NAME } from '../kube/names.js';
import { pathOf, SERVICE_ACCOUNTS } from '../kube/resources.js';
import { packagePath } from '../runtime/package.js';
import { Balancer } from './balancer.js';
import { freePort, LOOPBACK } from './ports.js';
import { Daemon } from './processes.js';
import type { Sandbox } from './sandbox.js';

const TOKEN_SECONDS = 30 * 86_400;

/** One `zonewarden serve` process. */
export interface Replica {
  port: number;
  healthUrl: string;
  daemon: Daemon;
}

export interface ReplicaOptions {
  /** Reaches the API through this port, where a proxy can misbehave. */
  apiPort?: number;
  nodeArgs?: string[];
}

/** The chart installed with `webhook.url`, and server processes that run under its ServiceAccount. */
export class Installation {
  readonly replicas: Replica[] = [];
  /** For every replica that starts from now on. */
  nodeArgs: string[] = [];

  private constructor(
    private readonly sandbox: Sandbox,
    readonly url: string,
    /** The package that the chart and new replicas come from. */
    public root: string,
  ) {}

  static async create(sandbox: Sandbox, values: object = {}, root = packagePath('')): Promise<Installation> {
    const port = await freePort();
    const installation = new Installation(sandbox, `https://${LOOPBACK}:${port}`, root);
    const balancer = new Balancer(() => installation.replicas.map((replica) => replica.port));
    await balancer.listen(port);
    sandbox.onStop(async () => {
      balancer.close();
      await installation.killAll();
    });
    await installation.upgrade(values);
    await sandbox.kubectl(['wait', '--for=condition=Established', 'crd', '--all']);
    return installation;
  }

  /** Installs or upgrades the chart with these values alone. */
  async upgrade(values: object, ...moreFlags: string[]): Promise<void> {
    const release = [OBJECT_NAME, join(this.root, 'charts/zonewarden'), '--namespace', DEFAULT_NAMESPACE];
    const flags = [
      '--install',
      '--create-namespace',
      '--disable-openapi-validation',
      '--values',
      '-',
      '--set',
      `webhook.url=${this.url}`,
    ];
    await this.sandbox.helm(['upgrade', ...release, ...flags, ...moreFlags], JSON.stringify(values));
  }

  /** Writes a kubeconfig with the ServiceAccount's token and gives its path. */
  async accountKubeconfig(name: string, apiPort?: number): Promise<string> {
    const path = pathOf(SERVICE_ACCOUNTS, DEFAULT_NAMESPACE, OBJECT_NAME, 'token');
    const request = { spec: { expirationSeconds: TOKEN_SECONDS } };
    const { status } = await this.sandbox.client.create<{ status: { token: string } }>(path, request);
    const file = join(this.sandbox.directory, `${name}.kubeconfig`);
    this.sandbox.controlPlane.writeKubeconfig(file, status.token, apiPort);
    return file;
  }

  /** Starts a replica and waits until it is Ready. Only then does it get calls, as behind a Service. */
  async startReplica({ apiPort, nodeArgs = [] }: ReplicaOptions = {}): Promise<Replica> {
    const [port, healthPort] = [await freePort(), await freePort()];
    const name = `replica-${port}`;
    const kubeconfig = await this.accountKubeconfig(name, apiPort);
    const flags = { kubeconfig, url: this.url, 'bind-address': LOOPBACK, port, 'health-port': healthPort };
    const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
    const command = [...this.nodeArgs, ...nodeArgs, join(this.root, 'dist/cli/main.js'), 'serve', ...args];
    const daemon = new Daemon(process.execPath, command, {}, join(this.sandbox.directory, `${name}.log`));
    this.sandbox.onStop(() => daemon.kill());

    const replica = { port, healthUrl: `http://${LOOPBACK}:${healthPort}`, daemon };
    await daemon.until('Zonewarden to be Ready', async () => (await fetch(`${replica.healthUrl}/readyz`)).ok, 300_000);
    this.replicas.push(replica);
    void daemon.exited.then(() => this.replicas.splice(this.replicas.indexOf(replica), 1));
    return replica;
  }

  startReplicas(count: number): Promise<Replica[]> {
    return Promise.all(Array.from({ length: count }, () => this.startReplica()));
  }

  async killAll(): Promise<void> {
    await Promise.all(this.replicas.map(({ daemon }) => daemon.kill()));
  }
}
