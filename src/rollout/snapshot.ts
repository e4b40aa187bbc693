// What one rollout sees of the cluster.
import { takeSnapshot, type Budget, type Census, type Ledger, type Loss, type View } from '../budget/index.js';
import { newest } from '../kube/identity.js';
import { isAvailable } from '../topology/availability.js';
import { isLeaving, type Pod } from '../topology/pod.js';
import type { StatefulSet } from '../topology/stateful-set.js';
import { wantsPod } from '../topology/workload.js';
import { isUnknown, type Zone } from '../topology/zone.js';
import type { Rollout } from './schema.js';
import { objectionsTo, type Objection } from './stateful-set.js';

const REVISION_LABEL = 'controller-revision-hash';
const NO_ZONE: Zone = '(unknown)';
// A Ready condition's time is rounded down to the second.
const ROUNDING_MS = 1000;

/** A pod that a rolled StatefulSet wants. */
export interface Member extends Pick<Pod, 'name' | 'uid' | 'resourceVersion' | 'ready' | 'readyChangedAt'> {
  set: StatefulSet;
  zone: Zone;
  isUpdated: boolean;
  isLeaving: boolean;
  isAvailable: boolean;
  isOnLostNode: boolean;
  /** When it will have been Ready for `minReadySeconds`. */
  availableAt: number;
}

export interface RolloutSnapshot {
  /** Those that are rolled. */
  sets: StatefulSet[];
  objections: Objection[];
  members: Map<string, Member>;
  /** The unavailable pods of every selected StatefulSet, rolled or not. */
  losses: (Loss & { zone: Zone })[];
  /** Outdated pods that a scale-down has yet to take. */
  surplus: string[];
  podsVersion: string;
}

export function isMemberOf(set: StatefulSet, podName: string): boolean {
  return podName.replace(/-\d+$/, '') === set.name && podName !== set.name && wantsPod(set, podName);
}

/** A budget that exists only to have a StatefulSet's pods counted as real budgets count them. */
function countingBudget(set: StatefulSet, topologyKey: string): Budget {
  const { namespace, name, uid, resourceVersion, generation, podSelector: selector } = set;
  const rule = { maxUnavailable: 0, maxDisruptedZones: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow' } as const;
  const spec = { selector, topologyKey, ...rule, enforcement: 'Enforce' } as const;
  return { namespace, name, uid, resourceVersion, generation, spec };
}

function lossesOf(set: StatefulSet, census: Census): RolloutSnapshot['losses'] {
  return [...census.disruptedZones()].flatMap((zone) =>
    [...census.lossesIn(zone).values()]
      // The pods of other owners may carry the same labels.
      .filter(({ pod }) => isMemberOf(set, pod))
      .map((loss) => ({ ...loss, zone: isUnknown(zone) ? NO_ZONE : zone })),
  );
}

function memberOf(pod: Pod, set: StatefulSet, zone: Zone, { topology }: View): Member {
  const { name, uid, resourceVersion, ready, readyChangedAt, labels } = pod;
  return {
    name,
    uid,
    resourceVersion,
    ready,
    readyChangedAt,
    set,
    zone,
    isUpdated: labels[REVISION_LABEL] === set.revision,
    isLeaving: isLeaving(pod),
    isAvailable: isAvailable(topology, pod),
    isOnLostNode: topology.nodes.named(pod.node ?? '')?.isDown ?? false,
    availableAt: set.minReadySeconds > 0 ? readyChangedAt + set.minReadySeconds * 1000 + ROUNDING_MS : 0,
  };
}

export interface SnapshotInput {
  view: View;
  ledger: Ledger;
  /** The StatefulSets that the rollout selects. */
  selected: readonly StatefulSet[];
  /** The rollouts of its namespace. */
  neighbours: readonly Rollout[];
}

function emptySnapshot(): RolloutSnapshot {
  return { sets: [], objections: [], members: new Map(), losses: [], surplus: [], podsVersion: '' };
}

export function blockedBy(excess: string): RolloutSnapshot {
  return { ...emptySnapshot(), objections: [{ reason: 'OverLimit', message: excess }] };
}

export function snapshotOf(rollout: Rollout, { view, ledger, selected, neighbours }: SnapshotInput): RolloutSnapshot {
  const snapshot = emptySnapshot();
  const budgets = selected.map((set) => countingBudget(set, rollout.spec.topologyKey));
  const { censuses, excess } = takeSnapshot(view, ledger, budgets);
  if (excess) return blockedBy(excess);

  for (const [index, census] of censuses.entries()) {
    const set = selected[index];
    if (!set) continue;
    const losses = lossesOf(set, census);
    snapshot.losses.push(...losses);
    const objections = objectionsTo(set, rollout, neighbours);
    snapshot.objections.push(...objections);
    if (objections.length > 0) continue;

    snapshot.sets.push(set);
    const chargedTo = new Map(losses.map(({ pod, zone }) => [pod, zone]));
    for (const pod of view.topology.podsOf(set.namespace, set.uid)) {
      const member = memberOf(pod, set, census.knownZoneOf(pod) ?? chargedTo.get(pod.name) ?? NO_ZONE, view);
      if (isMemberOf(set, pod.name)) snapshot.members.set(pod.name, member);
      else if (!member.isUpdated) snapshot.surplus.push(pod.name);
      snapshot.podsVersion = newest([snapshot.podsVersion, pod.resourceVersion]);
    }
  }
  return snapshot;
}

export function expectedPods({ sets }: RolloutSnapshot): number {
  return sets.reduce((sum, { wanted }) => sum + wanted, 0);
}

export function updatedPods({ members }: RolloutSnapshot): number {
  return [...members.values()].filter((member) => member.isUpdated && !member.isLeaving).length;
}

export function isOutdated(member: Member): boolean {
  return !member.isUpdated && !member.isLeaving;
}

/** Out of service, at a revision that is no longer wanted. Waiting for it could be waiting for ever. */
export function isBroken(member: Member): boolean {
  return isOutdated(member) && !member.ready;
}
