import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { ignoring } from '../../src/kube/client.js';
import { pathOf, PODS } from '../../src/kube/resources.js';
import type { TestNamespace } from './cluster.js';

export interface Running {
  /** The readiness probe. Without one, a pod is Ready once it has started. */
  isReady?(): Promise<unknown>;
  stop(): unknown;
}

/** Plays the kubelet for a StatefulSet whose pods are real servers, each on a loopback address of its own. */
export class PodProcesses {
  /** The ordinals whose server is up. */
  readonly running = new Set<number>();
  /** Those that were told to stop, and may still be serving. */
  readonly stopping = new Set<number>();
  /** While set, new pods stay unstarted. */
  isHeld = false;
  /** What a new pod waits for before it starts. */
  beforeStart?: () => Promise<unknown>;
  /** The longest chain of pods in which each left only after the one before it was Ready again. */
  waves = 0;
  private readonly waveOf = new Map<number, number>();
  private readonly network = `127.${randomInt(1, 250)}.${randomInt(0, 250)}`;
  private readonly lives = new Map<string, Promise<void>>();
  private pods = [];
  private isClosed = false;

  constructor(
    private readonly ns: TestNamespace,
    private readonly launch: (ordinal: number, address: string) => Promise<Running> | Running,
    private readonly periodMs = 50,
  ) {
    ns.behave(() => ({ startMs: Infinity, stopMs: Infinity }));
    ns.cluster.sandbox.onStop(() => this.close());
    void this.follow();
  }

  addressOf(ordinal: number) {
    return `${this.network}.${ordinal + 1}`;
  }

  async close() {
    this.isClosed = true;
    await Promise.allSettled(this.lives.values());
  }

  private async follow() {
    for (; !this.isClosed; await sleep(3 * this.periodMs)) {
      this.pods = await this.ns.pods().catch(() => this.pods);
      for (const pod of this.pods.filter(({ uid, phase }) => phase === 'Running' && !this.lives.has(uid))) {
        this.lives.set(pod.uid, this.live(pod));
      }
    }
  }

  private async live(pod) {
    const { kubelets, signal } = this.ns.cluster.sandbox;
    const ordinal = Number(pod.name.split('-').at(-1));
    const isWanted = () =>
      !this.isClosed && !signal.aborted && this.pods.some((each) => each.uid === pod.uid && !each.terminatingSince);
    while (this.isHeld && isWanted()) await sleep(50);
    await this.beforeStart?.();
    const podIP = this.addressOf(ordinal);
    await this.ns.client
      .mergePatch(pathOf(PODS, this.ns.name, pod.name, 'status'), { status: { podIP, podIPs: [{ ip: podIP }] } })
      .catch(ignoring(404));
    const server = await this.launch(ordinal, podIP);
    this.running.add(ordinal);
    for (let isReady = false; isWanted(); await sleep(this.periodMs)) {
      if (isReady || !(await (server.isReady?.().catch(() => false) ?? true))) continue;
      this.waves = Math.max(this.waves, this.waveOf.get(ordinal) ?? 0);
      await kubelets.setReady(pod, (isReady = true));
    }
    this.waveOf.set(ordinal, this.waves + 1);
    this.running.delete(ordinal);
    this.stopping.add(ordinal);
    await server.stop();
    this.stopping.delete(ordinal);
    if (!this.isClosed && !signal.aborted) await kubelets.exit(pod, 0).catch(ignoring(404));
  }
}

export async function serve(address: string, port: number, handler: http.RequestListener, tls?: object) {
  const server = tls ? https.createServer(tls, handler) : http.createServer(handler);
  await once(server.listen(port, address), 'listening');
  return { stop: () => server.close().closeAllConnections() };
}
