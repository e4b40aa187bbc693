import type { KubeClient } from '../../kube/client.js';
import { ZONE_BUDGETS } from '../../kube/resources.js';
import { writeStatus } from '../../kube/status.js';
import { Passes } from '../../runtime/concurrency.js';
import { ledgerCondition, reportsLedgerFailure, withProblem } from '../report/health.js';
import type { BudgetState } from '../state/state.js';

/** Finds out when a ledger can be written again. A replica that does not lead tells the leader through a budget's status. */
export class LedgerProbe {
  private readonly passes: Passes;

  constructor(
    private readonly state: BudgetState,
    private readonly client: KubeClient,
    private readonly isLeader: () => boolean,
  ) {
    this.passes = new Passes(state.clock);
    const { failures } = state.ledgers;
    state.budgets.onChange((previous, next) => {
      const isNews = next && reportsLedgerFailure(next) && !(previous && reportsLedgerFailure(previous));
      if (isNews && !failures.has(next.namespace)) failures.set(next.namespace, 'another replica has failed to');
    });
  }

  run(): Promise<void> {
    return this.passes.over(this.state.ledgers.failures.keys(), (namespace) => this.probe(namespace));
  }

  private async probe(namespace: string): Promise<void> {
    const { ledgers, budgets, clock } = this.state;
    if (budgets.in(namespace).size === 0) return void ledgers.failures.delete(namespace);
    await ledgers.probe(namespace);
    const failure = ledgers.failures.get(namespace);
    const all = [...budgets.in(namespace).values()];
    if (!failure || !all[0] || this.isLeader() || all.some(reportsLedgerFailure)) return;
    const status = withProblem(all[0], ledgerCondition(failure), new Date(clock.wallTime()));
    await writeStatus(this.client, ZONE_BUDGETS, all[0], status);
  }
}
