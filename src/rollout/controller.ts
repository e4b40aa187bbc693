import type { Connection } from '../kube/informer.js';
import { pause } from '../runtime/clock.js';
import { repeat } from '../runtime/repeat.js';
import { Wakeup } from '../runtime/wakeup.js';
import { Reconciler, type Tools } from './reconciler.js';
import type { Rollout } from './schema.js';

// For what no watch announces: timers, and a change of leader.
const TICK_MS = 250;
// The pod events of this long share one step.
const REST_MS = 15;

/** Runs one loop for each rollout, so that a slow eviction holds up no other. */
export class Controller {
  private readonly loops = new Map<string, { nudge(): void; stop(): void }>();

  constructor(
    private readonly connection: Connection,
    private readonly tools: Tools,
  ) {}

  start(): void {
    const { state } = this.tools;
    for (const rollout of state.rollouts.all()) this.launch(rollout);
    state.rollouts.onChange((previous, next) => {
      if (next && !previous) this.launch(next);
      if (previous && !next) this.loops.get(previous.uid)?.stop();
    });
    state.onChange((namespace) => {
      for (const { uid } of state.rollouts.in(namespace).values()) this.loops.get(uid)?.nudge();
    });
    this.connection.signal.addEventListener('abort', () => this.loops.forEach((loop) => loop.stop()));
  }

  private launch({ namespace, name, uid }: Rollout): void {
    if (this.connection.signal.aborted) return;
    const { state, isLeader } = this.tools;
    const reconciler = new Reconciler(this.tools);
    const stopper = new AbortController();
    const { signal } = stopper;
    const wakeup = new Wakeup();
    let hasNews = true;
    this.loops.set(uid, {
      nudge() {
        hasNews = true;
        wakeup.ring();
      },
      stop: () => {
        stopper.abort();
        this.loops.delete(uid);
      },
    });

    const task = `rollout ${namespace}/${name}`;
    void repeat(
      { task, intervalMs: TICK_MS, wakeup, signal, log: this.connection.log, clock: this.tools.clock },
      async () => {
        const rollout = state.rollouts.get(namespace, name);
        if (rollout?.uid !== uid || !(hasNews || (reconciler.isPending && isLeader()))) return;
        hasNews = false;
        await reconciler.step(rollout).finally(() => pause(this.tools.clock, REST_MS, signal));
      },
    );
  }
}
