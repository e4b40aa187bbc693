// What one namespace's budgets make of the nodes.
import { roomIn, type Census, type Scope, type Snapshot, replacesFirst } from '../budget/index.js';
import { entryOf } from '../runtime/maps.js';
import { isAvailable } from '../topology/availability.js';
import type { Fleet } from '../topology/fleet.js';
import { staysWithNode } from '../topology/pod.js';
import type { Topology } from '../topology/topology.js';
import { isUnknown, type Zone } from '../topology/zone.js';

export interface Sight {
  /** Nodes with a pod that we would refuse. */
  blocked: Set<string>;
  /** Those among them that get hints before any autoscaler shows an interest. */
  lasting: Set<string>;
  /** By topology key: the nodes that hold a budgeted pod, and the zones that are not whole. */
  keys: Map<string, { nodes: Set<string>; lost: Set<Zone> }>;
}

function isRolling(topology: Topology, fleet: Fleet, { entries, ledger }: Snapshot): boolean {
  const left = entries
    .filter((entry) => entry.fleet.owner?.uid === fleet.owner?.uid && entry.phase !== 'settled')
    .map(({ vacancy }) => vacancy);
  if (fleet.kind === 'interchangeable') {
    const newest = fleet.replicaSets.toSorted((one, other) => other.rolloutRevision - one.rolloutRevision)[0]?.uid;
    return (
      newest !== undefined &&
      [...fleet.pods.map(({ owner }) => owner?.uid), ...left.map(({ controllerUid }) => controllerUid)].some(
        (uid) => uid !== newest,
      )
    );
  }
  const set = fleet.kind === 'named' ? topology.statefulSets.get(ledger.namespace, fleet.owner.name) : undefined;
  return (
    Boolean(set?.revision) &&
    !set?.isOnDelete &&
    [...fleet.pods, ...left].some(
      ({ labels }) => (labels['controller-revision-hash'] ?? set?.revision) !== set?.revision,
    )
  );
}

/** Whether all that is amiss is a scale-up or a rolling update. A hint would restart the cluster-autoscaler's timer. */
function isRoutine(topology: Topology, { census, fleets }: Scope, snapshot: Snapshot): boolean {
  const zones = census.zones().filter((zone) => census.lossesIn(zone).size > 0);
  if (zones.some((zone) => census.isBeingDrained(zone))) return false;
  if ([...fleets].some((fleet) => isRolling(topology, fleet, snapshot))) return true;
  const hasFallen = (zone: Zone): boolean =>
    census.podsIn(zone).some((pod) => pod.hasBeenReady && census.lossesIn(zone).has(pod.name));
  const hasLeft = snapshot.entries.some(
    ({ phase, vacancy }) => phase !== 'settled' && vacancy.hadBeenReady && census.selects(vacancy),
  );
  return zones.length > 0 && !zones.some(hasFallen) && !hasLeft;
}

function movableOn(topology: Topology, part: Census, zone: Zone): string[] {
  const isHeld = part.checks.window?.closure ?? part.checks.wait;
  return part
    .podsIn(zone)
    .filter((pod) => isHeld ?? !replacesFirst(topology, part.budget, pod))
    .flatMap((pod) => (pod.node && isAvailable(topology, pod) && !staysWithNode(pod) ? pod.node : []));
}

export function sightOf(topology: Topology, snapshot: Snapshot): Sight {
  const sight: Sight = { blocked: new Set(), lasting: new Set(), keys: new Map() };
  for (const scope of snapshot.scopes) {
    const { enforcement, autoscalerHints = true, topologyKey } = scope.census.budget.spec;
    if (enforcement !== 'Enforce' || !autoscalerHints) continue;
    const { nodes, lost } = entryOf(sight.keys, topologyKey, () => ({
      nodes: new Set<string>(),
      lost: new Set<Zone>(),
    }));
    let routine: boolean | undefined;
    for (const part of scope.census.parts()) {
      for (const zone of [...part.disruptedZones(), ...part.settling.keys()]) if (!isUnknown(zone)) lost.add(zone);
      for (const zone of part.zones()) {
        for (const pod of part.podsIn(zone)) if (pod.node && !staysWithNode(pod)) nodes.add(pod.node);
        const movable = movableOn(topology, part, zone);
        const refusal = movable.length > 0 ? roomIn(part, zone, []).refusal : undefined;
        if (!refusal || refusal.reason === 'OwnerUnknown') continue;
        const isLasting =
          refusal.reason === 'OutsideWindow' ||
          part.limitOf(zone) === 0 ||
          !(routine ??= isRoutine(topology, scope, snapshot));
        for (const node of movable)
          for (const set of isLasting ? [sight.blocked, sight.lasting] : [sight.blocked]) set.add(node);
      }
    }
  }
  return sight;
}
