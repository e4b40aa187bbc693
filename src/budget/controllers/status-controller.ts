import { setImmediate as nextTurn } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../../kube/client.js';
import { ZONE_BUDGETS } from '../../kube/resources.js';
import { writeStatus } from '../../kube/status.js';
import type { WebhookEntry } from '../../kube/webhook-configuration.js';
import { forEachSettled } from '../../runtime/concurrency.js';
import type { Snapshot } from '../count/snapshot.js';
import { conditionsOf } from '../report/conditions.js';
import { nextRoster } from '../report/roster.js';
import { statusOf } from '../report/status.js';
import type { BudgetState } from '../state/state.js';

const WRITES_AT_ONCE = 4;

/** Keeps each budget's status equal to its census. */
export class StatusController {
  /** The snapshots that are fully reported, each with the webhooks of the time. */
  private readonly reported = new WeakMap<Snapshot, readonly WebhookEntry[]>();

  constructor(
    private readonly state: BudgetState,
    private readonly client: KubeClient,
    private readonly webhooks: () => readonly WebhookEntry[],
  ) {}

  async run(): Promise<void> {
    await forEachSettled(this.state.budgets.namespaces(), WRITES_AT_ONCE, (namespace) => this.report(namespace));
  }

  private async report(namespace: string): Promise<void> {
    // Most reports write nothing, and so would otherwise follow each other with no pause for requests.
    await nextTurn();
    const snapshot = this.state.snapshot(namespace);
    const webhooks = this.webhooks();
    if (this.reported.get(snapshot) === webhooks) return;
    await forEachSettled(snapshot.scopes, 1, async (scope) => {
      const { census } = scope;
      const conditions = conditionsOf(census, this.state.topology, webhooks);
      const report = statusOf(census, snapshot.ledger.spec.turns, conditions, new Date(this.state.clock.wallTime()));
      const status = { ...report, roster: nextRoster(scope, snapshot) };
      if (isDeepStrictEqual(status, census.budget.status)) return;
      await writeStatus(this.client, ZONE_BUDGETS, census.budget, status);
    });
    this.reported.set(snapshot, webhooks);
  }
}
