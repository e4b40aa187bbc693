import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { afterAll, beforeAll } from 'vitest';
import { toolchainFromEnvironment } from '../../../src/cli/toolchain.js';
import { KubeClient } from '../../../src/kube/client.js';
import { NAMESPACES, NODES, pathOf, SERVICE_ACCOUNTS } from '../../../src/kube/resources.js';
import { waitFor } from '../../../src/runtime/clock.js';
import { packagePath } from '../../../src/runtime/package.js';
import { freePort, LOOPBACK } from '../../../src/sandbox/ports.js';
import { run, runOrThrow } from '../../../src/sandbox/processes.js';
import { findPrograms, installedPackage, type Programs } from '../../../src/sandbox/programs.js';
import { reapOnExit } from '../../../src/sandbox/reaper.js';
import { ZONE_LABEL } from '../../../src/topology/zone.js';
import { IMAGES_FOLDER } from './build-images.js';

export const NODE = 'node0';
export const BUSYBOX = 'localhost/busybox:1';
/** Chart values for the image that the Dockerfile built. */
export const IMAGE = { repository: 'localhost/zonewarden', tag: '1', pullPolicy: 'Never' };
export const CHART = packagePath('charts/zonewarden');

const PATIENCE_MS = 180_000;

/** One real node. The clients run outside it, and reach its API server through a loopback port. */
class Rig {
  /** The node's disk: `manifests` for static pods, `var-lib` for /var/lib, `pki` and `log`. */
  readonly directory = mkdtempSync(join(tmpdir(), 'rig-'));
  client: KubeClient;
  programs: Programs;
  private binaries = '';
  private callOffReaping = () => {};
  private readonly door = createServer({ noDelay: true }, (caller) => {
    pipeline(caller, connect(join(this.directory, 'api.sock')), caller, () => caller.destroy());
  });

  get environment() {
    return { HOME: this.directory, KUBECONFIG: join(this.directory, 'outside.kubeconfig'), PATH: process.env.PATH };
  }

  async start() {
    const toolchain = toolchainFromEnvironment();
    this.programs = await findPrograms(toolchain);
    const folders = [await installedPackage('kubernetes-server', toolchain), dirname(this.programs.etcd)];
    this.binaries = [...folders, dirname(process.execPath)].join(delimiter);
    await this.powerOn(['etcd', 'apiserver', 'containerd']);
    await this.openDoor();

    await waitFor('containerd', async () => (await this.tryScript('ctr', 'version')).code === 0, PATIENCE_MS);
    for (const image of ['pause', 'busybox', 'zonewarden'])
      await this.script('ctr', 'images', 'import', join(IMAGES_FOLDER, `${image}.tar`));
    await waitFor(
      'the API server',
      async () => (await this.tryKubectl(['get', '--raw=/readyz'])).code === 0,
      PATIENCE_MS,
    );
    await this.script('start', 'kcm', 'scheduler', 'kubelet', 'proxy');
    await waitFor('the node', () => this.client.find(pathOf(NODES, '', NODE)), PATIENCE_MS);
    await this.kubectl(['wait', '--for=condition=Ready', `node/${NODE}`, '--timeout=3m']);
    await this.kubectl(['label', 'node', NODE, `${ZONE_LABEL}=a`]);
  }

  /** Boots the node with these of rig.sh's programs running. */
  async powerOn(programs: string[]) {
    await this.script('boot');
    this.callOffReaping = reapOnExit(Number(readFileSync(join(this.directory, 'group.pid'), 'utf8')));
    await this.script('start', 'door', ...programs);
  }

  /** Every process dies at once, and what was only in memory is lost. */
  async powerOff() {
    await this.script('down');
    this.callOffReaping();
  }

  async stop() {
    this.client?.close();
    this.door.close();
    await this.powerOff();
    rmSync(this.directory, { recursive: true, force: true, maxRetries: 5 });
  }

  script(...args: string[]) {
    return runOrThrow(...this.scriptCall(args));
  }

  tryScript(...args: string[]) {
    return run(...this.scriptCall(args));
  }

  kubectl(args: string[], input?: string) {
    return runOrThrow(this.programs.kubectl, args, { env: this.environment, input });
  }

  tryKubectl(args: string[], input?: string) {
    return run(this.programs.kubectl, args, { env: this.environment, input });
  }

  helm(args: string[], input?: string) {
    return runOrThrow(this.programs.helm, args, { env: this.environment, input });
  }

  /** Installs or upgrades the chart with these values alone, and waits until it runs. */
  install(values = {}) {
    const flags = ['--install', '--namespace=zonewarden-system', '--create-namespace', '--wait', '--values=-'];
    return this.helm(['upgrade', 'zonewarden', CHART, ...flags], JSON.stringify({ image: IMAGE, ...values }));
  }

  async addNamespace(name: string, labels = {}) {
    await this.client.create(pathOf(NAMESPACES), { metadata: { name, labels } });
    await waitFor(`the ServiceAccount of ${name}`, () => this.client.find(pathOf(SERVICE_ACCOUNTS, name, 'default')));
  }

  private scriptCall(args: string[]): Parameters<typeof run> {
    const env = { PATH: process.env.PATH, RIG_STATE: this.directory, K8S_BIN: this.binaries };
    return ['bash', [packagePath('test/node/support/rig.sh'), ...args], { env, cwd: this.directory }];
  }

  private async openDoor() {
    const port = await freePort();
    await once(this.door.listen(port, LOOPBACK), 'listening');
    const inside = readFileSync(join(this.directory, 'admin.kubeconfig'), 'utf8');
    writeFileSync(this.environment.KUBECONFIG, inside.replace(':6443', `:${port}`), { mode: 0o600 });
    this.client = KubeClient.fromFile(this.environment.KUBECONFIG);
  }
}

/** One node for the tests of a file. */
export function useRig() {
  const rig = new Rig();
  beforeAll(() => rig.start());
  afterAll(() => rig.stop());
  return rig;
}
