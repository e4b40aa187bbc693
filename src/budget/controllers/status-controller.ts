import { setImmediate as nextTurn } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../../kube/client.js';
import type { EventRecorder } from '../../kube/events.js';
import { ZONE_BUDGETS } from '../../kube/resources.js';
import { writeStatus } from '../../kube/status.js';
import type { WebhookEntry } from '../../kube/webhook-configuration.js';
import { forEachSettled } from '../../runtime/concurrency.js';
import { listSome } from '../../runtime/text.js';
import type { Snapshot } from '../count/snapshot.js';
import type { Census } from '../count/census.js';
import { planBackstops } from '../policy/backstop.js';
import { describeLoss } from '../policy/messages.js';
import { backstopCondition } from '../report/backstop.js';
import { conditionsOf } from '../report/conditions.js';
import { zonesLostTogether } from '../report/lost-zones.js';
import { nextRoster } from '../report/roster.js';
import { statusOf } from '../report/status.js';
import { referenceTo, type Budget } from '../schema.js';
import type { BudgetState } from '../state/state.js';

const WRITES_AT_ONCE = 4;

/** Keeps each budget's status equal to its census. */
export class StatusController {
  /** The snapshots that are fully reported, each with the configuration of the time. */
  private readonly reported = new WeakMap<Snapshot, { webhooks: readonly WebhookEntry[]; releases: boolean }>();

  constructor(
    private readonly state: BudgetState,
    private readonly client: KubeClient,
    private readonly webhooks: () => readonly WebhookEntry[],
    private readonly events: EventRecorder,
    private readonly backstopFailure: (budget: Budget) => string | undefined,
  ) {}

  async run(): Promise<void> {
    await forEachSettled(this.state.budgets.namespaces(), WRITES_AT_ONCE, (namespace) => this.report(namespace));
  }

  private async report(namespace: string): Promise<void> {
    // Most reports write nothing, and so would otherwise follow each other with no pause for requests.
    await nextTurn();
    const snapshot = this.state.snapshot(namespace);
    const webhooks = this.webhooks();
    const releases = this.state.releases();
    const before = this.reported.get(snapshot);
    if (before?.webhooks === webhooks && before.releases === releases) return;
    const plans = planBackstops(this.state.topology, snapshot);
    await forEachSettled(snapshot.scopes, 1, async (scope) => {
      const { census } = scope;
      const plan = plans.find(({ budget }) => budget === census.budget);
      const backstop = plan && backstopCondition(this.state, plan, plans, this.backstopFailure(plan.budget));
      const conditions = conditionsOf(census, this.state.topology, webhooks, backstop);
      const report = statusOf(census, snapshot.ledger.spec.turns, conditions, new Date(this.state.clock.wallTime()));
      const status = { ...report, roster: nextRoster(scope, snapshot) };
      if (isDeepStrictEqual(status, census.budget.status)) return;
      if (
        status.disruptedZones !== census.budget.status?.disruptedZones ||
        status.healthyPods !== census.budget.status?.healthyPods
      )
        this.reportLostZones(census, snapshot);
      await writeStatus(this.client, ZONE_BUDGETS, census.budget, status);
    });
    this.reported.set(snapshot, { webhooks, releases });
  }

  private reportLostZones(census: Census, snapshot: Snapshot): void {
    const zones = zonesLostTogether(census, snapshot);
    if (zones.length === 0) return;
    const losses = zones.map(
      (zone) =>
        `${zone} (${listSome(
          [...census.lossesIn(zone).values()].map((loss) => describeLoss(loss)),
          3,
        )})`,
    );
    const message = `zones ${listSome(losses, 3)} are down together, and the budget allows ${census.budget.spec.maxDisruptedZones}`;
    this.events.record({ about: referenceTo(census.budget), type: 'Warning', reason: 'ZonesLostTogether', message });
  }
}
