import type { Connection } from '../../kube/informer.js';
import { ZONE_BUDGETS, ZONE_LEDGERS, ZONE_POLICIES } from '../../kube/resources.js';
import { LEDGER_NAME, trimLedger } from '../ledger.js';
import { trimBudget } from '../schema.js';
import { trimZonePolicy } from '../zone-policy.js';
import { budgetClient } from './client.js';
import { BudgetState, type BudgetStateOptions } from './state.js';

interface Options extends Omit<BudgetStateOptions, 'api' | 'clock'> {
  connection: Connection;
  /** All of them, if not given. */
  namespace?: string;
}

/** Adds budgets and ledgers to a view. The server and the commands both judge from this. */
export function watchBudgets({ connection, topology, watches, namespace, ...options }: Options): {
  state: BudgetState;
  knowsBudgets: () => boolean;
} {
  const api = budgetClient(connection.client);
  const state = new BudgetState({ topology, api, clock: connection.clock, watches, ...options });
  const budgets = watches.add({ resource: ZONE_BUDGETS, namespace, into: state.budgets, trim: trimBudget });
  watches.add({
    resource: ZONE_LEDGERS,
    namespace,
    name: LEDGER_NAME,
    into: state.ledgers.watched,
    trim: trimLedger,
    onList: () => state.ledgers.adoptWatched(),
  });
  // A command's user may have no right to them.
  const absentOn = options.checks ? [404] : [403, 404];
  const policies = watches.add({ resource: ZONE_POLICIES, into: state.policies, trim: trimZonePolicy, absentOn });
  // Without their CRD there can be none.
  return {
    state,
    knowsBudgets: () =>
      policies.confirmedAt !== undefined &&
      (budgets.confirmedAt !== undefined || budgets.failure?.isNotServed === true),
  };
}
