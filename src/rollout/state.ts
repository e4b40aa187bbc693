import { emptyLedger, type Budget, type BudgetState, type View } from '../budget/index.js';
import { Collection } from '../kube/collection.js';
import { excessAmong } from '../kube/limits.js';
import { ZONE_ROLLOUTS } from '../kube/resources.js';
import { matches } from '../kube/selector.js';
import type { StatefulSet } from '../topology/stateful-set.js';
import type { Topology } from '../topology/topology.js';
import type { Rollout } from './schema.js';
import { blockedBy, snapshotOf, type RolloutSnapshot } from './snapshot.js';
import { selectedBy } from './stateful-set.js';

const MOST_SETS = 100;

/** What one replica knows about rollouts. */
export class RolloutState {
  readonly rollouts = new Collection<Rollout>();
  private readonly excesses = new Map<string, string>();
  private readonly view: View;

  constructor(
    readonly topology: Topology,
    private readonly budgetState: BudgetState | undefined,
  ) {
    // Only StatefulSets' pods matter here, so no other owner is worth a look-up.
    const scales = { of: () => 'unscalable' as const };
    this.view = { topology, budgets: budgetState?.budgets ?? new Collection<Budget>(), scales };
  }

  /** Hears of each rollout that a change could move. Those that are under way look again by themselves too. */
  onChange(listener: (rollout: Rollout) => void): void {
    const { topology, rollouts } = this;
    const tellOf = (set: StatefulSet | undefined): void => {
      if (!set || this.excessIn(set.namespace)) return;
      for (const rollout of rollouts.in(set.namespace).values())
        if (matches(rollout.spec.selector, set.labels)) listener(rollout);
    };
    topology.statefulSets.onChange((previous, next) => [previous, next].forEach(tellOf));
    topology.pods.onChange((previous, next) => {
      const owned = [next, previous].find((pod) => pod?.owner?.kind === 'StatefulSet');
      if (owned?.owner) tellOf(topology.statefulSets.get(owned.namespace, owned.owner.name));
    });
    rollouts.onChange((previous, next) => {
      if (next) listener(next);
      if (previous?.generation === next?.generation && previous?.isDeleted === next?.isDeleted) return;
      const { namespace = '' } = next ?? previous ?? {};
      const [before, excess] = [this.excessIn(namespace), excessAmong(ZONE_ROLLOUTS, rollouts.in(namespace))];
      if (excess) this.excesses.set(namespace, excess);
      else this.excesses.delete(namespace);
      if (excess !== before) return rollouts.in(namespace).forEach((rollout) => listener(rollout));
      // Its rivals.
      const sets = [previous, next].flatMap((rollout) => (rollout ? this.selectedBy(rollout) : []));
      sets.slice(0, MOST_SETS).forEach(tellOf);
    });
    this.budgetState?.ledgers.watched.onChange((previous, next) => {
      const { namespace = '' } = next ?? previous ?? {};
      for (const rollout of this.excessIn(namespace) ? [] : rollouts.in(namespace).values())
        if (rollout.status.batch) listener(rollout);
    });
  }

  excessIn(namespace: string): string | undefined {
    return this.excesses.get(namespace);
  }

  /** Changes whenever a refusal may have ended. */
  revision(namespace: string): string {
    return `${this.topology.revision(namespace)} ${this.budgetState?.ledgers.of(namespace).resourceVersion}`;
  }

  selectedBy(rollout: Rollout): StatefulSet[] {
    const { namespace } = rollout;
    return this.excessIn(namespace) ? [] : selectedBy(rollout, this.topology.statefulSets.in(namespace).values());
  }

  snapshotOf(rollout: Rollout): RolloutSnapshot {
    const { namespace } = rollout;
    const selected = this.selectedBy(rollout);
    const tooMany = selected.length > MOST_SETS && `the selector is past the limit of ${MOST_SETS} StatefulSets`;
    const excess = this.excessIn(namespace) ?? tooMany;
    if (excess) return blockedBy(excess);
    const ledger = this.budgetState?.ledgers.of(namespace) ?? emptyLedger(namespace);
    const neighbours = [...this.rollouts.in(namespace).values()];
    return snapshotOf(rollout, { view: this.view, ledger, selected, neighbours });
  }
}
