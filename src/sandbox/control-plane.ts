import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { totalmem } from 'node:os';
import { join } from 'node:path';
import { KubeClient } from '../kube/client.js';
import { pathOf, SERVICE_ACCOUNTS } from '../kube/resources.js';
import { issueAuthority, issueServing } from '../tls/issue.js';
import { freePort, LOOPBACK } from './ports.js';
import { Daemon } from './processes.js';
import type { Programs } from './programs.js';

type Component = 'etcd' | 'kube-apiserver' | 'kube-controller-manager' | 'kube-scheduler';
type Flags = Record<string, string | number | boolean>;

const CERTIFICATE_SECONDS = 30 * 86_400;
// A small cluster spends much of its time collecting garbage, and has memory to spare.
// The limit keeps an API server that holds a very large cluster within the machine.
const GO_ENVIRONMENT = { GOGC: '400', GOMEMLIMIT: `${Math.floor(totalmem() * 0.55)}` };
const START_TIMEOUT_MS = 120_000;

/** Real etcd, API server, controller manager and scheduler on loopback ports. */
export class ControlPlane {
  readonly kubeconfig: string;
  apiPort = 0;
  etcdUrl = '';
  private readonly daemons = new Map<Component, Daemon>();
  private flags?: Record<Component, Flags>;

  constructor(
    private readonly programs: Programs,
    private readonly directory: string,
    private readonly environment: NodeJS.ProcessEnv = {},
  ) {
    this.kubeconfig = join(directory, 'kubeconfig');
  }

  async start(): Promise<KubeClient> {
    this.apiPort = await freePort();
    this.etcdUrl = `http://${LOOPBACK}:${await freePort()}`;
    await this.writeCredentials();
    this.flags = this.flagsFor(`http://${LOOPBACK}:${await freePort()}`);
    const client = KubeClient.fromFile(this.kubeconfig);

    await this.startEtcd();
    await this.startApiServer(client);
    this.launch('kube-scheduler');
    const defaultAccount = pathOf(SERVICE_ACCOUNTS, 'default', 'default');
    await this.launch('kube-controller-manager').until(
      'the controllers',
      () => client.get(defaultAccount),
      START_TIMEOUT_MS,
    );
    return client;
  }

  /** Starts etcd, or starts it again after `kill`. */
  async startEtcd(): Promise<void> {
    await this.launch('etcd').until('etcd', async () => (await fetch(`${this.etcdUrl}/health`)).ok, START_TIMEOUT_MS);
  }

  /** Starts the API server, or starts it again after `kill`. */
  async startApiServer(client: KubeClient): Promise<void> {
    const isReady = (): Promise<boolean> =>
      client.stream('/readyz?verbose', 2000, new AbortController().signal, () => undefined).then(() => true);
    await this.launch('kube-apiserver').until('the API server', isReady, START_TIMEOUT_MS);
  }

  async kill(component: Component): Promise<void> {
    await this.daemons.get(component)?.kill();
  }

  /** The data is thrown away, so nothing is gained by a graceful stop. */
  async stop(): Promise<void> {
    await Promise.all([...this.daemons.values()].map((daemon) => daemon.kill()));
  }

  /** Writes a kubeconfig for this cluster. Another port puts a proxy in between. */
  writeKubeconfig(file: string, token: string, port = this.apiPort): void {
    const cluster = { server: `https://${LOOPBACK}:${port}`, 'certificate-authority': this.file('ca.crt') };
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'sandbox',
      clusters: [{ name: 'sandbox', cluster }],
      users: [{ name: 'sandbox', user: { token } }],
      contexts: [{ name: 'sandbox', context: { cluster: 'sandbox', user: 'sandbox' } }],
    };
    writeFileSync(file, JSON.stringify(config, null, 2), { mode: 0o600 });
  }

  private file(name: string): string {
    return join(this.directory, name);
  }

  private launch(component: Component): Daemon {
    const args = Object.entries(this.flags?.[component] ?? {}).map(([flag, value]) => `--${flag}=${value}`);
    const environment = { HOME: this.directory, ...GO_ENVIRONMENT, ...this.environment };
    const daemon = new Daemon(this.programs[component], args, environment, this.file(`${component}.log`));
    this.daemons.set(component, daemon);
    return daemon;
  }

  private async writeCredentials(): Promise<void> {
    const authority = await issueAuthority(new Date(), CERTIFICATE_SECONDS);
    const serving = await issueServing(authority, [LOOPBACK, 'localhost'], new Date(), CERTIFICATE_SECONDS);
    // Under their real names, since admission treats Kubernetes' own components apart.
    const users = ['admin', 'system:kube-controller-manager', 'system:kube-scheduler'].map((name) => ({
      name,
      token: randomBytes(24).toString('hex'),
    }));
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const files = {
      'ca.crt': authority.cert,
      'server.crt': serving.cert,
      'server.key': serving.key,
      'accounts.key': privateKey.export({ type: 'sec1', format: 'pem' }),
      'tokens.csv': users.map(({ name, token }) => `${token},${name},${name},system:masters\n`).join(''),
    };
    for (const [name, content] of Object.entries(files)) writeFileSync(this.file(name), content, { mode: 0o600 });
    for (const { name, token } of users)
      this.writeKubeconfig(
        name === 'admin' ? this.kubeconfig : this.file(name.replace('system:', '') + '.conf'),
        token,
      );
  }

  private flagsFor(etcdPeerUrl: string): Record<Component, Flags> {
    const client = { 'leader-elect': false, 'secure-port': 0, 'kube-api-qps': 1000, 'kube-api-burst': 2000 };
    return {
      etcd: {
        'data-dir': this.file('etcd'),
        'listen-client-urls': this.etcdUrl,
        'advertise-client-urls': this.etcdUrl,
        'listen-peer-urls': etcdPeerUrl,
        'initial-advertise-peer-urls': etcdPeerUrl,
        'initial-cluster': `default=${etcdPeerUrl}`,
        'quota-backend-bytes': 8 * 1024 ** 3,
      },
      'kube-apiserver': {
        'etcd-servers': this.etcdUrl,
        'bind-address': LOOPBACK,
        'secure-port': this.apiPort,
        // The reconciler refuses a loopback address.
        'advertise-address': LOOPBACK,
        'endpoint-reconciler-type': 'none',
        'tls-cert-file': this.file('server.crt'),
        'tls-private-key-file': this.file('server.key'),
        'token-auth-file': this.file('tokens.csv'),
        'authorization-mode': 'RBAC',
        'service-account-issuer': 'https://kubernetes.default.svc',
        'service-account-key-file': this.file('accounts.key'),
        'service-account-signing-key-file': this.file('accounts.key'),
        'service-cluster-ip-range': '10.96.0.0/16',
        'allow-privileged': true,
        // Simulated nodes send no heartbeats, so nothing may taint them for it.
        'disable-admission-plugins': 'TaintNodesByCondition',
      },
      'kube-controller-manager': {
        ...client,
        kubeconfig: this.file('kube-controller-manager.conf'),
        controllers: '*,-node-lifecycle-controller',
        'root-ca-file': this.file('ca.crt'),
        'service-account-private-key-file': this.file('accounts.key'),
        // A claim that it sees before its volume waits for the next sync.
        'pvclaimbinder-sync-period': '2s',
        // The default folder needs root.
        'flex-volume-plugin-dir': this.file('volume-plugins'),
      },
      'kube-scheduler': { ...client, kubeconfig: this.file('kube-scheduler.conf') },
    };
  }
}
