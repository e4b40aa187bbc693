import { REPLICA_SETS, STATEFUL_SETS } from '../../kube/resources.js';
import { matches } from '../../kube/selector.js';
import type { Fleet, Fleets } from '../../topology/fleet.js';
import type { Topology } from '../../topology/topology.js';
import type { Budget } from '../schema.js';
import { InterchangeablePods } from './interchangeable-pods.js';

/** The owners that a budget is about. */
export interface Scope {
  budget: Budget;
  fleets: Set<Fleet>;
  /** With `expectedPods`: the selected pods whose owners give no count, taken together. */
  group: InterchangeablePods | undefined;
}

/** `formerFleets` are those of the selected pods that have left, since an owner may have no pod at all just now. */
export function scopeOf(budget: Budget, topology: Topology, all: Fleets, formerFleets: readonly Fleet[]): Scope {
  const { selector, expectedPods } = budget.spec;
  const fleets = new Set(formerFleets);
  for (const group of topology.podGroups(budget.namespace)) {
    if (group.hasPodMatching(selector)) fleets.add(all.of(group.owner));
  }
  for (const [{ apiVersion, kind }, workloads] of [
    [STATEFUL_SETS, topology.statefulSets],
    [REPLICA_SETS, topology.replicaSets],
  ] as const) {
    for (const { name, uid, wanted, templateLabels } of workloads.in(budget.namespace).values()) {
      if (wanted > 0 && matches(selector, templateLabels)) fleets.add(all.of({ apiVersion, kind, name, uid }));
    }
  }
  if (expectedPods === undefined) return { budget, fleets, group: undefined };

  const counted = [...fleets].reduce((sum, fleet) => sum + ('wanted' in fleet ? fleet.wanted : 0), 0);
  const pods = [...fleets]
    .flatMap((fleet) => (fleet.kind === 'uncounted' ? fleet.pods : []))
    .filter((pod) => matches(selector, pod.labels));
  return { budget, fleets, group: new InterchangeablePods('expectedPods', pods, Math.max(0, expectedPods - counted)) };
}
