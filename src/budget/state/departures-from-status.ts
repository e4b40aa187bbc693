// A process remembers the pods that it saw leave, and one that has just started does not. The budget's status names them.
import { REPLICA_SETS, STATEFUL_SETS } from '../../kube/resources.js';
import type { Labels } from '../../kube/selector.js';
import { isFinished, type OwnerRef } from '../../topology/pod.js';
import type { Topology } from '../../topology/topology.js';
import { labelsOfMember } from '../../topology/workload.js';
import { isUnknown, zoneBy } from '../../topology/zone.js';
import type { Ledger } from '../ledger.js';
import { namesIn } from '../roster.js';
import { rosterOf, type Budget } from '../schema.js';

interface Mention {
  pod: string;
  zone: string;
  labels: Labels;
  owner?: OwnerRef;
  replicaSet?: string;
  uid?: string;
  since?: string;
  /** It had not left when the status was written. */
  wasThere?: boolean;
}

function mentionsIn(budget: Budget): Mention[] {
  const { spec, status, generation } = budget;
  const roster = rosterOf(budget);
  if (roster) {
    return roster.fleets.flatMap(({ owner, served, vacancies }) => [
      ...vacancies.map((vacancy) => ({ ...vacancy, owner })),
      ...served.flatMap(({ pods, ...location }) =>
        namesIn(pods).map((pod) => ({ ...location, pod, owner, wasThere: true })),
      ),
    ]);
  }
  // A status from before rosters still names the unavailable pods.
  const zones = status?.observedGeneration === generation ? (status.zones ?? []) : [];
  const labels = spec.selector.matchLabels ?? {};
  return zones.flatMap(({ name: zone, unavailable = [] }) =>
    unavailable.map((pod) => ({ pod, zone, labels, wasThere: true })),
  );
}

/** The controller and labels of a pod that is gone, from its name. */
function originOf(
  topology: Topology,
  namespace: string,
  podName: string,
  replicaSet?: string,
): { owner?: OwnerRef; labels?: Labels } {
  const name = replicaSet ?? podName.slice(0, podName.lastIndexOf('-'));
  const set = replicaSet ? undefined : topology.statefulSets.get(namespace, name);
  const workload = set ?? topology.replicaSets.get(namespace, name);
  if (!workload) return {};
  const { apiVersion, kind } = set ? STATEFUL_SETS : REPLICA_SETS;
  const labels = set ? labelsOfMember(set, podName) : workload.templateLabels;
  return { owner: { apiVersion, kind, name, uid: workload.uid }, labels };
}

/** Tells the topology what the status knows and it does not: which pods have left, and which unready ones were Ready once. */
export function departuresFromStatus(topology: Topology, ledger: Ledger, budget: Budget): void {
  const { namespace, spec } = budget;
  const reserved = new Map(ledger.spec.reservations.map(({ name, uid }) => [name, uid]));
  const departed = new Map([...topology.departures.in(namespace)].map((departure) => [departure.name, departure]));
  const hasRoster = rosterOf(budget) !== undefined;
  for (const { pod: name, zone, since = '', wasThere, ...mention } of mentionsIn(budget)) {
    const pod = topology.pods.get(namespace, name);
    const earlier = departed.get(name);
    if (isUnknown(zone) || earlier?.last || (reserved.has(name) && reserved.get(name) !== pod?.uid)) continue;
    if (wasThere && pod && !isFinished(pod) && zoneBy(topology, spec, pod) === zone) {
      // Its own status may not show that it was Ready once.
      pod.hasBeenReady ||= hasRoster;
      continue;
    }
    if (reserved.has(name)) continue;
    const origin = pod ?? originOf(topology, namespace, name, mention.replicaSet);
    topology.recallDeparture(namespace, {
      name,
      uid: earlier?.uid ?? mention.uid ?? `recalled:${name}`,
      owner: origin.owner ?? mention.owner,
      labels: { ...origin.labels, ...earlier?.labels, ...mention.labels },
      zones: { ...earlier?.zones, ...(!spec.zoneLabel && { [spec.topologyKey]: zone }) },
      node: undefined,
      hadBeenReady: true,
      leftAt: Date.parse(since) || 0,
    });
  }
}
