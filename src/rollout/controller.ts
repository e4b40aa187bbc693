import { setImmediate as nextIteration } from 'node:timers/promises';
import type { ControllerPerObject } from '../feature/controller.js';
import { pause } from '../runtime/clock.js';
import { KeyedLimit } from '../runtime/concurrency.js';
import { FairShare } from '../runtime/fair-share.js';
import { Wakeup } from '../runtime/wakeup.js';
import { Reconciler, type Tools } from './reconciler.js';

// For what no watch announces: timers, and a change of leader.
const TICK_MS = 250;
// The pod events of this long share one step.
const REST_MS = 15;
// With nothing to do, only a change of leader is worth a look.
const IDLE_MS = 2000;
// Of the event loop's time, for all of one namespace's rollouts.
const SHARE = 0.15;

/** They run on every replica, since any may withdraw a Complete that is out of date. Only the leader evicts. */
export function rolloutControllers(tools: Tools): ControllerPerObject {
  const { state, clock, mayAct } = tools;
  const nudges = new Map<string, () => void>();
  const share = new FairShare(clock, SHARE);
  // One step at a time in a namespace that has had its share, so that they do not all wake together.
  const queue = new KeyedLimit(1);
  const withinShare = async <T>(namespace: string, work: () => Promise<T>): Promise<T> => {
    const { started } = await queue.run(namespace, async () => {
      const restMs = share.restMs(namespace);
      await (restMs > 0 ? pause(clock, restMs) : nextIteration());
      return { started: share.spend(namespace, work) };
    });
    return started;
  };
  state.onChange(({ uid }) => nudges.get(uid)?.());
  return {
    objects: state.rollouts,
    create({ namespace, name, uid }, signal) {
      const reconciler = new Reconciler(tools);
      const wakeup = new Wakeup();
      let hasNews = true;
      nudges.set(uid, () => {
        hasNews = true;
        wakeup.ring();
      });
      signal.addEventListener('abort', () => nudges.delete(uid));
      return {
        task: 'rollout',
        runsOn: 'everyReplica',
        intervalMs: TICK_MS,
        idleMs: () => (reconciler.isPending && mayAct() ? 0 : IDLE_MS),
        wakeup,
        isDue: () => hasNews || (reconciler.isPending && mayAct()),
        async run() {
          await withinShare(namespace, async () => {
            hasNews = false;
            const rollout = state.rollouts.get(namespace, name);
            if (rollout?.uid === uid && !signal.aborted) await reconciler.step(rollout);
          }).finally(() => pause(clock, REST_MS, signal));
        },
      };
    },
  };
}
