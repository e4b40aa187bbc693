import { pathOf, PODS } from '../../../src/kube/resources.js';
import { waitFor } from '../../../src/runtime/clock.js';
import type { TestNamespace } from '../../support/cluster.js';

export const REQUEST = { requests: { memory: '64Mi' } };

export function backoffAnnotations(values: Record<string, string | number>) {
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [`zonewarden.io/backoff-${key}`, `${value}`]));
}

export function container(more = {}) {
  return { name: 'main', image: 'example.com/app:1', resources: REQUEST, ...more };
}

/** Plays the kubelet for one container: the test says when it exits and when it runs again. */
export class CrashingPod {
  private restartCount = 0;
  private terminated: object | undefined;
  private memoryAtExit: string | undefined;
  private exitedAt = 0;

  constructor(
    private readonly namespace: TestNamespace,
    readonly name: string,
    private readonly isInit = false,
  ) {}

  static async create(namespace: TestNamespace, name: string, spec = {}, metadata = {}) {
    await namespace.create(PODS, name, { spec: { containers: [container()], ...spec } }, metadata);
    await waitFor(`${name} to be Ready`, async () => (await namespace.pod(name))?.ready);
    return new CrashingPod(namespace, name, 'initContainers' in spec);
  }

  get() {
    return this.namespace.get(PODS, this.name);
  }

  async resources() {
    const { spec } = await this.get();
    return (this.isInit ? spec.initContainers : spec.containers)[0].resources;
  }

  async isResized() {
    return (await this.resources()).requests?.memory !== this.memoryAtExit;
  }

  /** Ends the run. A container that is down is restarted first. */
  async exit({ exitCode = 1, ranSeconds = 1, skewSeconds = 0, shows = 'CrashLoopBackOff' } = {}) {
    if (this.terminated) this.restartCount++;
    this.memoryAtExit = (await this.resources()).requests?.memory;
    const finishedAt = Date.now() + skewSeconds * 1000;
    const startedAt = new Date(finishedAt - ranSeconds * 1000);
    this.terminated = { exitCode, startedAt, finishedAt: new Date(finishedAt) };
    const last = { terminated: this.terminated };
    this.exitedAt = performance.now();
    await this.report(
      shows === 'terminated' ? { state: last } : { state: { waiting: { reason: shows } }, lastState: last },
    );
  }

  async run() {
    this.restartCount++;
    const lastState = { terminated: this.terminated };
    this.terminated = undefined;
    await this.report({ state: { running: { startedAt: new Date() } }, lastState, resources: await this.resources() });
  }

  /** Gives the seconds from the exit to when the resize was seen. */
  async untilResized() {
    await waitFor(`${this.name} to be resized`, () => this.isResized());
    return (performance.now() - this.exitedAt) / 1000;
  }

  /** The failures that the latest resize has on record. */
  async failures() {
    const managers = (await this.get()).metadata.managedFields.map(({ manager }) => manager);
    return managers.flatMap((manager) => /^zonewarden-backoff:.*failures=(\d+)$/.exec(manager)?.[1] ?? []).map(Number);
  }

  private report(fields: object) {
    const status = { name: 'main', image: 'example.com/app:1', imageID: '', ready: false, ...fields };
    const list = this.isInit ? 'initContainerStatuses' : 'containerStatuses';
    const patch = { status: { [list]: [{ ...status, restartCount: this.restartCount }] } };
    return this.namespace.client.mergePatch(pathOf(PODS, this.namespace.name, this.name, 'status'), patch);
  }
}
