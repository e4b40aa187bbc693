import { hasCode } from '../kube/client.js';
import { Collection } from '../kube/collection.js';
import { Informer, type Connection } from '../kube/informer.js';
import { pathOf, PODS } from '../kube/resources.js';
import { pause, systemClock } from '../runtime/clock.js';
import { isFinished, isTerminating, trimPod, type Pod, type RawPod } from '../topology/pod.js';

export type SimulatedPod = Pod & { images: string[] };

/** How long a pod takes to turn Ready, to exit, and then to go. `Infinity` holds it until the behaviour is changed. */
export type Behaviour = (pod: SimulatedPod) => {
  startMs?: number;
  stopMs?: number;
  removeMs?: number;
  exitCode?: number;
  podIP?: string;
  /** It stays Pending until someone calls `setReady`. */
  awaitsVolume?: boolean;
};

const RETRY_MS = 200;

/** Stands in for every node's kubelet: marks bound pods Running and Ready, and ends and removes deleted ones. */
export class Kubelets {
  private readonly pods = new Collection<SimulatedPod>();
  private readonly behaviours = new Map<string, Behaviour>();
  /** The steps begun for each pod, so that none is taken twice. */
  private readonly begun = new Map<string, Set<string>>();

  private readonly stopper = new AbortController();

  constructor(private readonly connection: Connection) {
    this.pods.onChange((previous, next) => {
      if (next) this.tend(next);
      else if (previous) this.begun.delete(previous.uid);
    });
    const trim = (raw: RawPod, previous?: SimulatedPod): SimulatedPod => ({
      ...trimPod(raw, previous),
      images: raw.spec?.containers.map(({ image }) => image ?? '') ?? [],
    });
    const signal = AbortSignal.any([connection.signal, this.stopper.signal]);
    new Informer({ ...connection, signal }, { resource: PODS, into: this.pods, trim }).start();
  }

  /** Stops tending pods. `setReady` still works. */
  stop(): void {
    this.stopper.abort();
  }

  /** Sets how the pods of a namespace behave from now on. By default they start and stop at once. */
  behave(namespace: string, behaviour: Behaviour): void {
    this.behaviours.set(namespace, behaviour);
    for (const pod of this.pods.in(namespace).values()) this.tend(pod);
  }

  /** A pod that has been Ready stays as this leaves it. */
  async setReady(
    { namespace, name, uid }: Pick<Pod, 'namespace' | 'name'> & { uid?: string },
    isReady: boolean,
    podIP?: string,
  ): Promise<void> {
    const lastTransitionTime = new Date().toISOString();
    const conditions = [{ type: 'Ready', status: isReady ? 'True' : 'False', lastTransitionTime }];
    const patch = { metadata: { uid }, status: { phase: 'Running', conditions, podIP } };
    await this.connection.client.strategicPatch(pathOf(PODS, namespace, name, 'status'), patch);
  }

  async exit({ namespace, name, uid }: Pick<Pod, 'namespace' | 'name' | 'uid'>, code: number): Promise<void> {
    const conditions = [{ type: 'Ready', status: 'False', lastTransitionTime: new Date().toISOString() }];
    const patch = { metadata: { uid }, status: { phase: code === 0 ? 'Succeeded' : 'Failed', conditions } };
    await this.connection.client.strategicPatch(pathOf(PODS, namespace, name, 'status'), patch);
  }

  private tend(pod: SimulatedPod): void {
    if (pod.node === undefined) return;
    const {
      startMs = 0,
      stopMs = 0,
      removeMs = 0,
      exitCode = 0,
      awaitsVolume,
      podIP,
    } = this.behaviours.get(pod.namespace)?.(pod) ?? {};
    if (awaitsVolume && !isTerminating(pod)) return;
    if (isTerminating(pod)) {
      const options = { gracePeriodSeconds: 0, preconditions: { uid: pod.uid } };
      // A kubelet reports how the containers ended before it removes the pod.
      if (!isFinished(pod)) return this.once(pod, 'stop', stopMs, () => this.exit(pod, exitCode));
      this.once(pod, 'remove', removeMs, () =>
        this.connection.client.delete(pathOf(PODS, pod.namespace, pod.name), options),
      );
    } else if (pod.phase === 'Pending' && startMs === Infinity) {
      this.once(pod, 'run', 0, () => this.setReady(pod, false));
    } else if (!pod.hasBeenReady && (pod.phase === 'Pending' || pod.phase === 'Running')) {
      // A pod that was held must be seen Running first, or the two writes could cross.
      if (pod.phase === 'Pending' && this.begun.get(pod.uid)?.has('run')) return;
      this.once(pod, 'start', startMs, () => this.setReady(pod, true, podIP));
    }
  }

  private once(pod: Pod, step: string, delayMs: number, act: () => Promise<unknown>): void {
    const steps = this.begun.get(pod.uid) ?? new Set();
    if (delayMs === Infinity || steps.has(step)) return;
    this.begun.set(pod.uid, steps.add(step));
    const { signal } = this.connection;
    const attempt = async (): Promise<void> => {
      if (delayMs > 0) await pause(systemClock, delayMs, signal);
      while (
        !signal.aborted &&
        this.begun.has(pod.uid) &&
        (step === 'stop' || step === 'remove' || !steps.has('stop'))
      ) {
        try {
          await act();
          return;
        } catch (error) {
          if (hasCode(error, 404, 422)) return;
          await pause(systemClock, RETRY_MS, signal);
        }
      }
    };
    void attempt();
  }
}
