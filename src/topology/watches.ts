import type { InformerSet } from '../kube/informer-set.js';
import {
  BUILT_IN_BUDGETS,
  DEPLOYMENTS,
  NAMESPACES,
  NODES,
  PODS,
  REPLICA_SETS,
  STATEFUL_SETS,
} from '../kube/resources.js';
import { trimBuiltInBudget } from './built-in-budget.js';
import { trimNamespace } from './namespace.js';
import { trimNode } from './node.js';
import { trimStatefulSet } from './stateful-set.js';
import type { Topology } from './topology.js';
import { trimWorkload } from './workload.js';

function watchNodes(watches: InformerSet, topology: Topology): void {
  watches.add({ resource: NODES, into: topology.nodes, trim: trimNode });
}

function watchNamespaces(watches: InformerSet, topology: Topology): void {
  watches.add({ resource: NAMESPACES, into: topology.namespaces, trim: trimNamespace });
}

function watchPods(watches: InformerSet, topology: Topology, namespace?: string): void {
  watches.add({ resource: PODS, namespace, into: topology.pods, trim: topology.trimPod.bind(topology) });
}

/** What it takes to tell which pods are missing, and whether Kubernetes would evict one. */
function watchOwners(watches: InformerSet, topology: Topology, namespace?: string): void {
  watches.add({ resource: STATEFUL_SETS, namespace, into: topology.statefulSets, trim: trimStatefulSet });
  watches.add({ resource: DEPLOYMENTS, namespace, into: topology.deployments, trim: trimWorkload });
  watches.add({ resource: REPLICA_SETS, namespace, into: topology.replicaSets, trim: trimWorkload });
  watches.add({ resource: BUILT_IN_BUDGETS, namespace, into: topology.builtInBudgets, trim: trimBuiltInBudget });
}

export const TOPOLOGY_WATCHES = {
  nodes: watchNodes,
  namespaces: watchNamespaces,
  pods: watchPods,
  owners: watchOwners,
};

export type TopologyPart = keyof typeof TOPOLOGY_WATCHES;
