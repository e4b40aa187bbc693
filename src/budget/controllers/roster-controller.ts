import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../../kube/client.js';
import { isAtLeast } from '../../kube/identity.js';
import { ZONE_BUDGETS } from '../../kube/resources.js';
import { writeStatus } from '../../kube/status.js';
import { forEachSettled } from '../../runtime/concurrency.js';
import type { Scope } from '../count/scope.js';
import { nextRoster } from '../report/roster.js';
import { rosterOf } from '../schema.js';
import type { BudgetState } from '../state/state.js';

/** Stores the changes to a roster that no leader has, as in the 15 s after a leader is killed. */
export class RosterController {
  /** By the budget's UID: the roster's content at the last pass, and the version of pods at which it became so. */
  private seen = new Map<string, { fleets: unknown; since: string }>();
  private readonly done = new WeakSet<Scope>();

  constructor(
    private readonly state: BudgetState,
    private readonly client: KubeClient,
  ) {}

  async run(): Promise<void> {
    const earlier = this.seen;
    const seen = new Map<string, { fleets: unknown; since: string }>();
    const due: (() => Promise<unknown>)[] = [];
    for await (const snapshot of this.state.everySnapshot()) {
      for (const scope of snapshot.scopes) {
        const { budget } = scope.census;
        const before = earlier.get(budget.uid);
        if (before && this.done.has(scope)) {
          seen.set(budget.uid, before);
          continue;
        }
        const roster = nextRoster(scope, snapshot);
        const stored = rosterOf(budget);
        const isSame = before && isDeepStrictEqual(before.fleets, roster.fleets);
        const now = isSame ? before : { fleets: roster.fleets, since: snapshot.podsVersion };
        seen.set(budget.uid, roster === stored ? { ...now, since: '' } : now);
        if (roster === stored) {
          this.done.add(scope);
          continue;
        }
        // A leader has had a whole pass in which to store something at least as new.
        if (before && !isAtLeast(stored?.podsVersion ?? '', before.since)) {
          due.push(() => writeStatus(this.client, ZONE_BUDGETS, budget, { ...budget.status, roster }));
        }
      }
    }
    this.seen = seen;
    await forEachSettled(due, 4, (write) => write());
  }
}
