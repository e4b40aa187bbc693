// What one namespace's budgets and policies make of the nodes.
import { judge, type Ahead, type BudgetState, type Obstacle, type Scope, type Snapshot } from '../budget/index.js';
import { entryOf } from '../runtime/maps.js';
import { isAvailable } from '../topology/availability.js';
import type { Fleet } from '../topology/fleet.js';
import { staysWithNode } from '../topology/pod.js';
import type { Topology } from '../topology/topology.js';
import { isUnknown, type Zone } from '../topology/zone.js';

export interface Findings {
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

function setsHints({ enforcement, autoscalerHints = true }: Scope['census']['budget']['spec']): boolean {
  return enforcement === 'Enforce' && autoscalerHints;
}

/** Autoscalers see built-in budgets for themselves, and the rest of what is left out passes in a moment. */
function isHinted({ source, budget, reason }: Obstacle): boolean {
  if (source !== 'budget') return source === 'policy';
  return budget !== undefined && setsHints(budget.spec) && reason !== 'OwnerUnknown' && reason !== 'OtherZonesTurn';
}

export function findingsIn(state: BudgetState, ahead: Ahead, namespace: string): Findings {
  const { topology } = state;
  const snapshot = ahead.snapshot(namespace);
  const found: Findings = { blocked: new Set(), lasting: new Set(), keys: new Map() };
  const scopes = snapshot.scopes.filter(({ census }) => setsHints(census.budget.spec));
  const routine = new Map<Obstacle['budget'], boolean>();
  const isLasting = (obstacle: Obstacle): boolean => {
    const { policy, budget, lasting, reason } = obstacle;
    // Another workload's rolling update is no reason for a standing hint.
    if (reason === 'NotSameZone') return obstacle.isBeingDrained === true;
    const isIn = (scope: Scope): boolean => scope.census.budget === budget && isRoutine(topology, scope, snapshot);
    return (
      Boolean(policy) || lasting || reason === 'OutsideWindow' || !entryOf(routine, budget, () => scopes.some(isIn))
    );
  };
  const overridden = new Set<string>();
  for (const pod of topology.pods.in(namespace).values()) {
    if (!pod.node || staysWithNode(pod) || !isAvailable(topology, pod)) continue;
    const { obstacles, override } = judge(state, pod, { as: 'evict', ahead });
    const hinted = obstacles.filter(isHinted);
    if (override) overridden.add(pod.uid);
    if (hinted.length > 0) found.blocked.add(pod.node);
    if (hinted.some(isLasting)) found.lasting.add(pod.node);
  }
  for (const { census } of scopes.filter((scope) => !scope.census.budget.spec.zoneLabel)) {
    const { nodes, lost } = entryOf(found.keys, census.budget.spec.topologyKey, () => ({
      nodes: new Set<string>(),
      lost: new Set<Zone>(),
    }));
    for (const pod of census.pods())
      if (pod.node && !staysWithNode(pod) && !overridden.has(pod.uid)) nodes.add(pod.node);
    for (const part of census.parts())
      for (const zone of [...part.disruptedZones(), ...part.settling.keys()]) if (!isUnknown(zone)) lost.add(zone);
  }
  return found;
}
