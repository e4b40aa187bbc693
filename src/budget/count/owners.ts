import { REPLICA_SETS, STATEFUL_SETS } from '../../kube/resources.js';
import { labelValue, matches, type Labels } from '../../kube/selector.js';
import type { Fleet, Fleets } from '../../topology/fleet.js';
import { isLeaving, type OwnerRef, type Pod } from '../../topology/pod.js';
import type { Topology } from '../../topology/topology.js';
import type { Budget } from '../schema.js';
import type { Vacancy } from './vacancy.js';

/** The owners that a budget is about. `former` are those that had selected pods, since an owner may have none just now. */
export function fleetsOf(budget: Budget, topology: Topology, all: Fleets, former: readonly Fleet[]): Set<Fleet> {
  const { selector } = budget.spec;
  const fleets = new Set(former);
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
  return fleets;
}

/** For `expectedPods`: how many selected pods the owners account for, and the selected pods of those that give no count. */
export function splitByCount({ spec }: Budget, fleets: Iterable<Fleet>): { counted: number; uncounted: Pod[] } {
  const split = { counted: 0, uncounted: [] as Pod[] };
  for (const fleet of fleets) {
    const live = fleet.pods.filter((pod) => !isLeaving(pod));
    const selected = live.filter((pod) => matches(spec.selector, pod.labels));
    if (fleet.kind === 'uncounted') split.uncounted = split.uncounted.concat(selected);
    else split.counted += 'wanted' in fleet && selected.length === live.length ? fleet.wanted : selected.length;
  }
  return split;
}

/**
 * The fleet that would replace a pod that has left. Deleting an owner with `--cascade=orphan` leaves its pods to a
 * ReplicaSet, or to the StatefulSet that is made next.
 */
export function fleetAfter(
  topology: Topology,
  fleets: Fleets,
  namespace: string,
  { name, labels, controllerUid }: Pick<Vacancy, 'name' | 'labels' | 'controllerUid'>,
  owner: OwnerRef | undefined,
): Fleet {
  const fleet = fleets.of(owner);
  if (owner && !(fleet.kind === 'unknown' && fleet.cause === 'absent')) return fleet;
  const stem = name.slice(0, name.lastIndexOf('-'));
  const set = wasInStatefulSet(labels) ? topology.statefulSets.get(namespace, stem) : undefined;
  const replicaSet = topology.replicaSets.get(namespace, stem);
  const workload = set ?? (replicaSet?.uid === controllerUid ? replicaSet : undefined);
  const { apiVersion, kind } = set ? STATEFUL_SETS : REPLICA_SETS;
  return workload ? fleets.of({ apiVersion, kind, name: stem, uid: workload.uid }) : fleet;
}

export function wasInStatefulSet(labels: Labels): boolean {
  return labelValue(labels, 'statefulset.kubernetes.io/pod-name') !== undefined;
}
