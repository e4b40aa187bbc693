// Which pods are replaced before they go, and when that has been done. `src/replace` does it.
import { DEPLOYMENTS, REPLICA_SETS } from '../../kube/resources.js';
import { groupBy } from '../../runtime/maps.js';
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

/** Why the ordinary rule has taken over. It then does so for the pods that have not begun too, which would only queue. */
export function whyStuck(topology: Topology, pod: Pod): string | undefined {
  const deployment = pod.replacement && !isBeingReplaced(pod) ? deploymentOf(topology, pod) : undefined;
  const peers = deployment ? podsOfDeployment(topology, deployment) : [];
  return [pod, ...peers].find(({ replacement }) => replacement?.stuck)?.replacement?.stuck;
}

/** Hints and commands have no `canOverlap`, and go by the budget's status. */
export function replacesFirst(topology: Topology, budget: Budget, pod: Pod, canOverlap?: boolean): boolean {
  const deployment = asksToReplaceFirst(budget) ? deploymentOf(topology, pod) : undefined;
  if (!deployment?.surge?.pods) return false;
  return (
    isBeingReplaced(pod) || (canOverlap ?? budget.status?.ordinaryDeployments?.includes(deployment.name) === false)
  );
}

/** Whether its own replacement is available, and whether the Deployment then has all that it wants. */
export function replacementOf(topology: Topology, pod: Pod, now: number): 'awaited' | 'available' | 'spare' {
  const deployment = deploymentOf(topology, pod);
  if (!deployment || !isBeingReplaced(pod)) return isBeingReplaced(pod) ? 'spare' : 'awaited';
  const minReadyMs = deployment.surge?.minReadyMs ?? 0;
  const available = podsOfDeployment(topology, deployment).filter(
    (each) => isAvailable(topology, each) && (minReadyMs === 0 || now >= each.readyChangedAt + minReadyMs),
  );
  // The view may not show yet that this very pod has been let out.
  const isLetOut = (each: Pod): boolean => each.uid === pod.uid || isBeingReplaced(each);
  const owned = groupBy(available, (each) => !isLetOut(each) && each.owner?.uid);
  // A ReplicaSet is about to delete the pods that it does not want.
  const staying = topology
    .replicaSetsOf(deployment.uid)
    .flatMap((set) => owned.get(set.uid)?.slice(0, set.wanted) ?? []);
  if (staying.length >= deployment.wanted) return 'spare';
  if (!staying.some(({ name }) => name === pod.replacement?.name)) return 'awaited';
  return staying.length + available.filter(isLetOut).length > deployment.wanted ? 'spare' : 'available';
}

export function isSpare({ topology, clock }: JudgeView, pod: Pod): boolean {
  return replacementOf(topology, pod, clock.wallTime()) !== 'awaited';
}

/** That the replacement is awaited. A forecast has as many under way as the surge allows. */
export function byReplacement({ view, pod, ahead }: Case): number | Cause {
  const deployment = deploymentOf(view.topology, pod);
  const underWay = (): number => ahead.pods.filter((other) => deploymentOf(view.topology, other) === deployment).length;
  const room = ahead.isRecovered ? (deployment?.surge?.pods ?? 1) - underWay() : Number(isSpare(view, pod));
  return room > 0 ? room : { reason: 'ReplacingFirst' };
}
