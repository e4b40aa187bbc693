import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../../kube/client.js';
import type { EventRecorder } from '../../kube/events.js';
import { ZONE_BUDGETS } from '../../kube/resources.js';
import { writeStatus } from '../../kube/status.js';
import type { WebhookEntry } from '../../kube/webhook-configuration.js';
import { forEachSettled, ownIteration, Passes } from '../../runtime/concurrency.js';
import { entryOf, groupBy } from '../../runtime/maps.js';
import { listSome } from '../../runtime/text.js';
import { CHECKS_PASSING } from '../check.js';
import { COPIES_KNOWN } from '../copies.js';
import type { Scope } from '../count/scope.js';
import type { Snapshot } from '../count/snapshot.js';
import type { Census } from '../count/census.js';
import { Ahead } from '../policy/ahead.js';
import { planBackstops } from '../policy/backstop.js';
import { describeLoss } from '../policy/messages.js';
import { backstopCondition } from '../report/backstop.js';
import { conditionsOf } from '../report/conditions.js';
import { ledgerCondition, limitsCondition, NOT_RUNNING, withdrawnStatus } from '../report/health.js';
import { nextHistory } from '../report/history.js';
import { zonesLostTogether } from '../report/lost-zones.js';
import { nextRoster } from '../report/roster.js';
import { statusOf } from '../report/status.js';
import { referenceTo, type Budget, type BudgetStatus } from '../schema.js';
import type { BudgetState } from '../state/state.js';
import type { HistoryRecorder } from './history-recorder.js';

// For one namespace in one pass.
const MOST_WRITES = 50;
const MOST_MS = 25;
const SAMPLED = [CHECKS_PASSING, COPIES_KNOWN];
const QUIET_MS = 10_000;
const WRITES_AT_ONCE = 4;

/** The status without what may change at every sample. */
function gistOf({ conditions = [], copies = [], ...status }: BudgetStatus = {}): unknown {
  const steady = conditions.map((each) => (SAMPLED.includes(each.type) ? { ...each, message: '' } : each));
  return [status, steady, copies.map(({ pods }) => pods.map(({ name, state }) => [name, state]))];
}

/** Keeps each budget's status equal to its census. */
export class StatusController {
  /** The snapshots and scopes that are fully reported, each with whatever else its report rested on. */
  private readonly reported = new WeakMap<Snapshot | Scope, readonly unknown[]>();
  /** When each stored status was first seen. */
  private readonly seenAt = new WeakMap<Budget, number>();
  private readonly passes: Passes;
  private hadWebhooks = false;

  constructor(
    private readonly state: BudgetState,
    private readonly client: KubeClient,
    private readonly webhooks: () => readonly WebhookEntry[],
    private readonly events: EventRecorder,
    private readonly history: HistoryRecorder,
    private readonly backstopFailure: (budget: Budget) => string | undefined,
  ) {
    this.passes = new Passes(state.clock);
  }

  run(): Promise<void> {
    const stamp = this.state.rulesStamp();
    return this.passes.over(this.state.budgets.namespaces(), async (namespace) => {
      // Most reports write nothing, and so would otherwise follow each other with no pause for requests.
      await ownIteration();
      const due = this.state.inBackground(namespace, () => this.dueIn(namespace, stamp)) ?? [];
      await forEachSettled(due, WRITES_AT_ONCE, async ([budget, status]) => {
        if (await writeStatus(this.client, ZONE_BUDGETS, budget, status)) this.history.announce(budget, status);
      });
    });
  }

  private dueIn(namespace: string, stamp: string): [Budget, BudgetStatus][] {
    const { state } = this;
    const ahead = new Ahead(state);
    const snapshot = ahead.snapshot(namespace);
    const settings = [this.webhooks(), stamp, state.overlaps, state.ledgers.failures.get(namespace)];
    if (this.isReported(snapshot, settings)) return [];
    const due: [Budget, BudgetStatus][] = [];
    let isDone = !snapshot.excess;
    const stopAt = state.clock.now() + MOST_MS;
    for (const [budget, status] of this.statusesIn(snapshot, ahead, settings)) {
      const isSame = isDeepStrictEqual(status, budget.status);
      const age = state.clock.now() - entryOf(this.seenAt, budget, () => state.clock.now());
      if (!isSame && (age >= QUIET_MS || !isDeepStrictEqual(gistOf(status), gistOf(budget.status))))
        due.push([budget, status]);
      isDone &&= isSame;
      if (due.length >= MOST_WRITES || (state.clock.now() > stopAt && !snapshot.excess)) return due;
    }
    if (isDone) this.reported.set(snapshot, settings);
    return due;
  }

  private *statusesIn(
    snapshot: Snapshot,
    ahead: Ahead,
    settings: readonly unknown[],
  ): Generator<[Budget, BudgetStatus]> {
    const { state } = this;
    const { topology } = state;
    const { namespace, spec } = snapshot.ledger;
    const now = new Date(state.clock.wallTime());
    // An uninstall deletes the webhooks first, and the status that it withdraws must stay so.
    this.hadWebhooks ||= this.webhooks().length > 0;
    const isUnhooked = this.hadWebhooks && this.webhooks().length === 0;
    if (isUnhooked || snapshot.excess) {
      for (const budget of state.budgets.in(namespace).values()) {
        const status = withdrawnStatus(budget, isUnhooked ? NOT_RUNNING : limitsCondition(snapshot.excess), now);
        if (!isDeepStrictEqual(status, budget.status)) yield [budget, status];
      }
      return;
    }
    const plans = planBackstops(topology, snapshot);
    const theirs = [...topology.builtInBudgets.in(namespace).values()].filter(
      ({ backstop }) => !backstop || !state.releases(),
    );
    const shared = [
      ...settings,
      topology.namespaces.named(namespace),
      theirs.map(({ resourceVersion }) => resourceVersion).join(),
      JSON.stringify(spec.turns),
    ];
    const health = [limitsCondition(), ledgerCondition(state.ledgers.failures.get(namespace))];
    const approvals = this.history.approvalsIn(namespace);
    // What may go depends on the other budgets over the same pods too.
    const byOwner = groupBy(
      snapshot.scopes.flatMap(({ census, fleets }) => [...fleets].map(({ owner }) => ({ census, owner }))),
      ({ owner }) => owner?.uid,
    );
    for (const scope of snapshot.scopes) {
      const { census } = scope;
      const { budget } = census;
      const plan = plans.find((each) => each.budget === budget);
      const backstop = plan && backstopCondition(state, plan, plans, this.backstopFailure(budget));
      const others = [...scope.fleets].flatMap(({ owner }) => byOwner.get(owner?.uid) ?? []).map((each) => each.census);
      const basis = [...shared, backstop?.message, others.length, ...others];
      if (this.isReported(scope, basis)) continue;
      const overlaps = state.overlaps.get(budget.uid);
      const conditions = [...conditionsOf(census, topology, this.webhooks(), backstop, overlaps), ...health];
      const lost = zonesLostTogether(census, snapshot);
      const status = {
        ...statusOf(state, ahead, census, conditions, now),
        ...(overlaps && { ordinaryDeployments: [...overlaps.keys()] }),
        ...(lost.length > 0 && { zonesLostTogether: lost }),
        ...nextHistory(census, topology, approvals, now),
        roster: nextRoster(scope, snapshot),
      };
      if (status.disruptedZones !== budget.status?.disruptedZones || status.healthyPods !== budget.status?.healthyPods)
        this.reportLostZones(census, lost);
      if (isDeepStrictEqual(status, budget.status)) this.reported.set(scope, basis);
      yield [budget, status];
    }
  }

  private isReported(subject: Snapshot | Scope, basis: readonly unknown[]): boolean {
    return this.reported.get(subject)?.every((part, index) => part === basis[index]) ?? false;
  }

  private reportLostZones(census: Census, zones: readonly string[]): void {
    if (zones.length === 0) return;
    const described = (zone: string): string[] => census.losses([zone]).map((loss) => describeLoss(loss));
    const losses = zones.map((zone) => `${zone} (${listSome(described(zone), 3)})`);
    const message = `zones ${listSome(losses, 3)} are down together, and the budget allows ${census.budget.spec.maxDisruptedZones}`;
    this.events.record({ about: referenceTo(census.budget), type: 'Warning', reason: 'ZonesLostTogether', message });
  }
}
