import {
  BUILT_IN_BUDGETS,
  DEPLOYMENTS,
  NAMESPACES,
  NODES,
  PODS,
  REPLICA_SETS,
  STATEFUL_SETS,
} from '../kube/resources.js';
import type { WatchSet } from '../kube/watch-set.js';
import { trimBuiltInBudget } from './built-in-budget.js';
import { trimNamespace } from './namespace.js';
import { trimNode } from './node.js';
import type { Topology } from './topology.js';
import { trimWorkload } from './workload.js';

/** What every feature needs. */
export function watchNodesAndNamespaces(watches: WatchSet, topology: Topology): void {
  watches.add({ resource: NODES, into: topology.nodes, trim: trimNode });
  watches.add({ resource: NAMESPACES, into: topology.namespaces, trim: trimNamespace });
}

export function watchPods(watches: WatchSet, topology: Topology): void {
  watches.add({ resource: PODS, into: topology.pods, trim: topology.trimPod.bind(topology) });
}

/** What it takes to tell which pods are missing, and whether Kubernetes would evict one. */
export function watchOwners(watches: WatchSet, topology: Topology): void {
  watches.add({ resource: STATEFUL_SETS, into: topology.statefulSets, trim: trimWorkload });
  watches.add({ resource: DEPLOYMENTS, into: topology.deployments, trim: trimWorkload });
  watches.add({ resource: REPLICA_SETS, into: topology.replicaSets, trim: trimWorkload });
  watches.add({ resource: BUILT_IN_BUDGETS, into: topology.builtInBudgets, trim: trimBuiltInBudget });
}
