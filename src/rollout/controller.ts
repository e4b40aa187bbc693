import type { ControllerPerObject } from '../feature/controller.js';
import { pause } from '../runtime/clock.js';
import { Wakeup } from '../runtime/wakeup.js';
import { Reconciler, type Tools } from './reconciler.js';

// For what no watch announces: timers, and a change of leader.
const TICK_MS = 250;
// The pod events of this long share one step.
const REST_MS = 15;

/** They run on every replica, since any may withdraw a Complete that is out of date. Only the leader evicts. */
export function rolloutControllers(tools: Tools): ControllerPerObject {
  const { state, clock, mayAct } = tools;
  const nudges = new Map<string, () => void>();
  state.onChange((namespace) => {
    for (const { uid } of state.rollouts.in(namespace).values()) nudges.get(uid)?.();
  });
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
        wakeup,
        isDue: () => hasNews || (reconciler.isPending && mayAct()),
        async run() {
          hasNews = false;
          const rollout = state.rollouts.get(namespace, name);
          if (rollout?.uid === uid) await reconciler.step(rollout).finally(() => pause(clock, REST_MS, signal));
        },
      };
    },
  };
}
