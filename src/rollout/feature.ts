import { STALE_AFTER_MS, type BudgetState } from '../budget/state.js';
import { STATEFUL_SETS, ZONE_ROLLOUTS } from '../kube/resources.js';
import { systemClock } from '../runtime/clock.js';
import type { Feature, FeatureContext } from '../runtime/feature.js';
import { repeat } from '../runtime/repeat.js';
import { Stopwatches } from '../runtime/stopwatches.js';
import type { Departures } from '../topology/departures.js';
import { RolloutApi } from './api.js';
import { Controller } from './controller.js';
import { registerRolloutMetrics } from './metrics.js';
import { trimRollout } from './schema.js';
import { RolloutState } from './state.js';
import { trimStatefulSet } from './stateful-set.js';
import { TemplateChangeWebhook } from './webhook.js';

const SWEEP_INTERVAL_MS = 60_000;
const FORGET_DEPARTURE_MS = 10 * 60_000;

function forgetOld(departures: Departures, stopwatches: Stopwatches): void {
  for (const namespace of departures.namespaces()) {
    for (const { uid } of departures.in(namespace)) {
      if (stopwatches.read(uid) >= FORGET_DEPARTURE_MS) departures.forget(namespace, uid);
    }
  }
  stopwatches.dropUnread();
}

/** Wires up zone rollouts. `budgetState` is undefined where budgets are switched off. */
export function rolloutFeature(context: FeatureContext, budgetState: BudgetState | undefined): Feature {
  const { connection, topology, watches, events, isLeader } = context;
  const state = new RolloutState(topology, budgetState);
  const api = new RolloutApi(connection.client);
  watches.add({ resource: ZONE_ROLLOUTS, into: state.rollouts, trim: trimRollout });
  watches.add({ resource: STATEFUL_SETS, into: state.statefulSets, trim: trimStatefulSet });

  const countEviction = registerRolloutMetrics(context.metrics, state.rollouts);
  const isStale = (): boolean => watches.age() > STALE_AFTER_MS;
  const controller = new Controller(connection, { state, api, events, isLeader, isStale, countEviction });
  return {
    webhooks: { templateChange: new TemplateChangeWebhook(state, api) },
    start() {
      controller.start();
      // Where budgets run, their upkeep does this.
      if (budgetState) return;
      const stopwatches = new Stopwatches(systemClock);
      void repeat({ ...connection, task: 'departures', intervalMs: SWEEP_INTERVAL_MS }, () =>
        forgetOld(topology.departures, stopwatches),
      );
    },
  };
}
