import { REPLICA_SETS, STATEFUL_SETS } from '../../kube/resources.js';
import type { Labels } from '../../kube/selector.js';
import type { OwnerRef } from '../../topology/pod.js';
import type { Topology } from '../../topology/topology.js';
import { labelsOfMember } from '../../topology/workload.js';
import { isUnknown } from '../../topology/zone.js';
import type { Budget } from '../schema.js';
import type { BudgetState } from './state.js';

/** The owner and labels of a pod that is gone, from its name. */
function originOf(topology: Topology, budget: Budget, podName: string): { owner?: OwnerRef; labels: Labels } {
  const name = podName.slice(0, podName.lastIndexOf('-'));
  const set = topology.statefulSets.get(budget.namespace, name);
  const workload = set ?? topology.replicaSets.get(budget.namespace, name);
  if (!workload) return { labels: budget.spec.selector.matchLabels ?? {} };
  const { apiVersion, kind } = set ? STATEFUL_SETS : REPLICA_SETS;
  const labels = set ? labelsOfMember(set, podName) : workload.templateLabels;
  return { owner: { apiVersion, kind, name, uid: workload.uid }, labels };
}

/**
 * The server remembers the zones of pods that it saw leave, and a command that has just started does not. The
 * budget's status names them, so a command can come to the server's verdict.
 */
export function departuresFromStatus({ topology, ledgers, clock }: BudgetState, budget: Budget): void {
  const { namespace, spec, status, generation } = budget;
  if (status?.observedGeneration !== generation) return;
  const reserved = new Set(ledgers.of(namespace).spec.reservations.map(({ name }) => name));
  const recalled = new Map([...topology.departures.in(namespace)].map((departure) => [departure.uid, departure]));
  for (const { name: zone, unavailable = [] } of status.zones ?? []) {
    for (const name of isUnknown(zone) ? [] : unavailable) {
      const pod = topology.pods.get(namespace, name);
      if (pod?.node !== undefined || reserved.has(name)) continue;
      const uid = `recalled:${name}`;
      const zones = { ...recalled.get(uid)?.zones, [spec.topologyKey]: zone };
      const { owner, labels } = pod ?? originOf(topology, budget, name);
      const starting = [...topology.podsOf(namespace, owner?.uid)].filter(({ hasBeenReady }) => !hasBeenReady);
      const leftAt = Math.min(clock.wallTime(), ...starting.map(({ createdAt }) => createdAt));
      topology.departures.add(namespace, {
        name,
        uid,
        owner,
        labels,
        zones,
        node: undefined,
        hadBeenReady: true,
        leftAt,
      });
    }
  }
  topology.touch(namespace);
}
