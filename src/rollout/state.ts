import { emptyLedger, type Budget, type BudgetState, type View } from '../budget/index.js';
import { Collection } from '../kube/collection.js';
import type { Topology } from '../topology/topology.js';
import type { Rollout } from './schema.js';
import { snapshotOf, type RolloutSnapshot } from './snapshot.js';
import { selectedBy, type StatefulSet } from './stateful-set.js';

/** What one replica knows about rollouts. */
export class RolloutState {
  readonly rollouts = new Collection<Rollout>();
  readonly statefulSets = new Collection<StatefulSet>();
  private readonly view: View;

  constructor(
    readonly topology: Topology,
    private readonly budgetState: BudgetState | undefined,
  ) {
    // Only StatefulSets' pods matter here, so no other owner is worth a look-up.
    const scales = { of: () => 'unscalable' as const };
    this.view = { topology, budgets: budgetState?.budgets ?? new Collection<Budget>(), scales };
  }

  /** Hears the namespace of each change that could let a rollout move. */
  onChange(listener: (namespace: string) => void): void {
    const { topology, budgetState } = this;
    const tell = (previous?: { namespace: string }, next?: { namespace: string }): void =>
      listener((next ?? previous)?.namespace ?? '');
    const sources = [this.rollouts, this.statefulSets, topology.statefulSets, topology.builtInBudgets];
    for (const source of [...sources, budgetState?.budgets, budgetState?.ledgers.watched]) source?.onChange(tell);
    topology.pods.onChange((previous, next) => {
      if ([previous, next].some((pod) => pod?.owner?.kind === 'StatefulSet')) tell(previous, next);
    });
  }

  /** Changes whenever a refusal may have ended. */
  revision(namespace: string): string {
    return `${this.topology.revision(namespace)} ${this.budgetState?.ledgers.of(namespace).resourceVersion}`;
  }

  selectedBy(rollout: Rollout): StatefulSet[] {
    return selectedBy(rollout, this.statefulSets.in(rollout.namespace).values());
  }

  /** Gives `undefined` while the two watches of StatefulSets disagree, since pods are counted from the other one. */
  snapshotOf(rollout: Rollout): RolloutSnapshot | undefined {
    const { namespace } = rollout;
    const selected = this.selectedBy(rollout);
    const isShared = ({ name, uid, generation }: StatefulSet): boolean => {
      const counted = this.topology.statefulSets.get(namespace, name);
      return counted?.uid === uid && counted.generation === generation;
    };
    if (!selected.every(isShared)) return undefined;
    const ledger = this.budgetState?.ledgers.of(namespace) ?? emptyLedger(namespace);
    const neighbours = [...this.rollouts.in(namespace).values()];
    return snapshotOf(rollout, { view: this.view, ledger, selected, neighbours });
  }
}
