import type { BudgetState } from '../budget/index.js';
import type { Feature, FeatureContext } from '../feature/feature.js';
import { ZONE_ROLLOUTS } from '../kube/resources.js';
import { RolloutClient } from './client.js';
import { rolloutControllers } from './controller.js';
import { registerRolloutMetrics } from './metrics.js';
import { trimRollout } from './schema.js';
import { RolloutState } from './state.js';
import { TemplateChangeWebhook } from './webhook.js';

/** Wires up zone rollouts. `budgetState` is undefined where budgets are switched off. */
export function rolloutFeature(context: FeatureContext, budgetState: BudgetState | undefined): Feature {
  const { connection, topology, watches, events, mayAct } = context;
  const { clock } = connection;
  context.reads('nodes', 'pods', 'owners');
  if (budgetState) watches.include(budgetState.watches);
  const state = new RolloutState(topology, budgetState);
  const api = new RolloutClient(connection.client);
  watches.add({ resource: ZONE_ROLLOUTS, into: state.rollouts, trim: trimRollout });

  const countEviction = registerRolloutMetrics(context.metrics, state.rollouts);
  return {
    webhooks: { templateChange: new TemplateChangeWebhook(state, api, clock) },
    controllers: [rolloutControllers({ clock, state, api, events, mayAct, countEviction })],
  };
}
