import type { Feature, FeatureContext } from '../runtime/feature.js';
import { repeat } from '../runtime/repeat.js';
import { Gate } from './gate.js';
import { registerBudgetMetrics } from './metrics.js';
import { watchBudgets } from './sources.js';
import type { BudgetState } from './state.js';
import { StatusWriter } from './status-writer.js';
import { Turns } from './turns.js';
import { Upkeep } from './upkeep.js';
import { EvictionWebhook } from './webhook.js';

const UPKEEP_INTERVAL_MS = 200;
const STATUS_INTERVAL_MS = 500;
const SCALE_INTERVAL_MS = 5000;

/** Wires up zone budgets: their watches, the eviction webhook and the background work. */
export function budgetFeature(context: FeatureContext): Feature & { state: BudgetState } {
  const { connection, topology, watches, settings } = context;
  const state = watchBudgets({ connection, topology, watches, passTaints: () => settings().budgets.passTaints });

  const turns = new Turns(state, () => settings().budgets.turnSeconds * 1000);
  const upkeep = new Upkeep(state, turns, () => settings().budgets.reservationSeconds * 1000);
  const statusWriter = new StatusWriter(state, connection.client, context.validatingWebhooks);
  registerBudgetMetrics(context.metrics, state, turns);

  const refreshScales = async (): Promise<void> => {
    for await (const { ledger, fleets } of state.everySurvey()) {
      for (const owner of fleets.scaled) state.scales.refresh(ledger.namespace, owner);
    }
  };
  return {
    state,
    webhooks: { eviction: new EvictionWebhook(state, new Gate(state), turns, context.events) },
    start() {
      void repeat({ ...connection, task: 'ledger upkeep', intervalMs: UPKEEP_INTERVAL_MS }, () => upkeep.run());
      void repeat({ ...connection, task: 'scale look-ups', intervalMs: SCALE_INTERVAL_MS }, refreshScales);
      void repeat({ ...connection, task: 'budget status', intervalMs: STATUS_INTERVAL_MS }, async () => {
        if (context.isLeader()) await statusWriter.run();
      });
    },
  };
}
