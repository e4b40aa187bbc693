// Which pods are replaced before they go, and when that has been done. `src/replace` does it.
import { DEPLOYMENTS, REPLICA_SETS } from '../../kube/resources.js';
import { isAvailable } from '../../topology/availability.js';
import { isKind } from '../../topology/owner-reader.js';
import { isLeaving, REPLACING, type Pod } from '../../topology/pod.js';
import type { Topology } from '../../topology/topology.js';
import type { Workload } from '../../topology/workload.js';
import type { Budget } from '../schema.js';
import type { JudgeView } from './ahead.js';
import type { Case } from './eviction.js';
import type { Cause } from './verdict.js';

export function isBeingReplaced({ labels }: Pod): boolean {
  return REPLACING in labels;
}

export function deploymentOf(topology: Topology, { namespace, owner }: Pod): Workload | undefined {
  if (!owner || !isKind(owner, REPLICA_SETS)) return undefined;
  const set = topology.replicaSets.get(namespace, owner.name);
  // A rollout may have removed the ReplicaSet that a pod was let out of.
  if (!set) return topology.deployments.get(namespace, owner.name.slice(0, owner.name.lastIndexOf('-')));
  return set.owner && isKind(set.owner, DEPLOYMENTS) ? topology.deployments.get(namespace, set.owner.name) : undefined;
}

export function podsOfDeployment(topology: Topology, { namespace, uid }: Workload): Pod[] {
  return topology
    .replicaSetsOf(uid)
    .flatMap((set) => [...topology.podsOf(namespace, set.uid)].filter((pod) => !isLeaving(pod)));
}

export function asksToReplaceFirst({ spec }: Budget): boolean {
  return spec.replaceFirst === true && spec.enforcement === 'Enforce';
}

/** Hints and commands have no `canOverlap`, and go by the budget's status. */
export function replacesFirst(topology: Topology, budget: Budget, pod: Pod, canOverlap?: boolean): boolean {
  const deployment = asksToReplaceFirst(budget) ? deploymentOf(topology, pod) : undefined;
  if (!deployment?.surge?.pods) return false;
  return (
    isBeingReplaced(pod) || (canOverlap ?? budget.status?.ordinaryDeployments?.includes(deployment.name) === false)
  );
}

/** Whether the Deployment has, without the pods being replaced, as many available as it had with this one. */
export function isReplaced(topology: Topology, pod: Pod, now: number): boolean {
  const deployment = deploymentOf(topology, pod);
  if (!deployment || !isBeingReplaced(pod)) return isBeingReplaced(pod);
  const before = Number(pod.labels[REPLACING]?.split('.')[1]) || Infinity;
  const minReadyMs = deployment.surge?.minReadyMs ?? 0;
  const available = podsOfDeployment(topology, deployment).filter(
    (each) =>
      !isBeingReplaced(each) &&
      isAvailable(topology, each) &&
      (minReadyMs === 0 || now >= each.readyChangedAt + minReadyMs),
  );
  return available.length >= Math.min(before, deployment.wanted);
}

export function isSpare({ topology, clock }: JudgeView, pod: Pod): boolean {
  return isBeingReplaced(pod) && isReplaced(topology, pod, clock.wallTime());
}

/** That the replacement is awaited. A forecast has as many under way as the surge allows. */
export function byReplacement({ view, pod, ahead }: Case): number | Cause {
  const deployment = deploymentOf(view.topology, pod);
  const underWay = (): number => ahead.pods.filter((other) => deploymentOf(view.topology, other) === deployment).length;
  const room = ahead.isRecovered ? (deployment?.surge?.pods ?? 1) - underWay() : Number(isSpare(view, pod));
  return room > 0 ? room : { reason: 'ReplacingFirst' };
}
