// The one answer to "is this pod available", for budgets, rollouts, drains and hints.
import { isFinished, isTerminating, type Pod } from './pod.js';
import type { Topology } from './topology.js';

export interface Outage {
  cause: 'NotReady' | 'Unscheduled' | 'Terminating' | 'NodeLost';
  /** On the cluster's clock. */
  since?: number;
}

/** Why the pod is not available, if it is not. */
export function outageOf({ nodes }: Topology, pod: Pod): Outage | undefined {
  if (isTerminating(pod)) return { cause: 'Terminating', since: pod.terminatingSince };
  if (pod.node === undefined) return { cause: 'Unscheduled', since: pod.createdAt };
  if (!pod.ready || isFinished(pod)) return { cause: 'NotReady', since: pod.readyChangedAt };
  // A pod keeps its last status for a while after its node has gone.
  const node = nodes.named(pod.node);
  return !node || node.isDown ? { cause: 'NodeLost' } : undefined;
}

export function isAvailable(topology: Topology, pod: Pod): boolean {
  return outageOf(topology, pod) === undefined;
}
