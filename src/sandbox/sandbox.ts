import { setMaxListeners } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import type { KubeClient } from '../kube/client.js';
import { NAMESPACES, NODES, pathOf, SERVICE_ACCOUNTS } from '../kube/resources.js';
import type { Labels } from '../kube/selector.js';
import { systemClock, waitFor } from '../runtime/clock.js';
import { ControlPlane } from './control-plane.js';
import { Kubelets } from './kubelets.js';
import { run, runOrThrow, type Result } from './processes.js';
import type { Programs } from './programs.js';
import { reapOnExit } from './reaper.js';

/** A throwaway cluster: a real control plane, simulated kubelets, and clients that can reach only it. */
export class Sandbox {
  readonly kubelets: Kubelets;
  private readonly stopper = new AbortController();
  private readonly cleanUps: (() => unknown)[] = [];

  private constructor(
    readonly programs: Programs,
    readonly directory: string,
    readonly controlPlane: ControlPlane,
    readonly client: KubeClient,
  ) {
    setMaxListeners(0, this.signal);
    this.kubelets = new Kubelets({ client, log: pino({ enabled: false }), clock: systemClock, signal: this.signal });
  }

  /** `env` is added to the environment of the control plane's programs. */
  static async start(programs: Programs, interruption?: AbortSignal, env?: NodeJS.ProcessEnv): Promise<Sandbox> {
    interruption?.throwIfAborted();
    const directory = mkdtempSync(join(tmpdir(), 'zonewarden-'));
    const callOffReaping = reapOnExit(directory);
    const controlPlane = new ControlPlane(programs, directory, env);
    const dispose = async (): Promise<void> => {
      await controlPlane.stop();
      rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
      callOffReaping();
    };
    // Killing the daemons makes the start fail at once.
    const giveUp = (): void => void controlPlane.stop();
    interruption?.addEventListener('abort', giveUp);
    try {
      const sandbox = new Sandbox(programs, directory, controlPlane, await controlPlane.start());
      sandbox.onStop(dispose);
      return sandbox;
    } catch (error) {
      await dispose();
      throw error;
    } finally {
      interruption?.removeEventListener('abort', giveUp);
    }
  }

  get signal(): AbortSignal {
    return this.stopper.signal;
  }

  /** For child programs. It holds nothing of the user's: no kubeconfig, no Helm settings, no proxy. */
  get environment(): NodeJS.ProcessEnv {
    return { HOME: this.directory, KUBECONFIG: this.controlPlane.kubeconfig, PATH: '/usr/bin:/bin' };
  }

  /** Runs kubectl and gives its output. Throws if it fails. */
  kubectl(args: readonly string[], input?: string): Promise<string> {
    return runOrThrow(this.programs.kubectl, args, { env: this.environment, input });
  }

  tryKubectl(args: readonly string[], input?: string): Promise<Result> {
    return run(this.programs.kubectl, args, { env: this.environment, input });
  }

  helm(args: readonly string[], input?: string): Promise<string> {
    return runOrThrow(this.programs.helm, args, { env: this.environment, input });
  }

  async addNode(name: string, labels: Labels, spec: object = {}): Promise<void> {
    const capacity = { cpu: '1000', memory: '4Ti', pods: '2000' };
    await this.client.create(pathOf(NODES), {
      metadata: { name, labels: { 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux', ...labels } },
      spec,
      status: { capacity, allocatable: capacity, conditions: [{ type: 'Ready', status: 'True' }] },
    });
  }

  /** Resolves when pods can be created in it. */
  async addNamespace(name: string, labels: Labels = {}): Promise<void> {
    await this.client.create(pathOf(NAMESPACES), { metadata: { name, labels } });
    await waitFor(`the ServiceAccount of ${name}`, () => this.client.find(pathOf(SERVICE_ACCOUNTS, name, 'default')));
  }

  /** Clean-ups run in reverse order. */
  onStop(cleanUp: () => unknown): void {
    this.cleanUps.unshift(cleanUp);
  }

  async stop(): Promise<void> {
    this.stopper.abort();
    this.client.close();
    for (const cleanUp of this.cleanUps.splice(0)) await cleanUp();
  }
}
