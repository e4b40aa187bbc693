// Pods that their owner no longer wants.
import { isAvailable } from '../../topology/availability.js';
import { isLeaving, type Pod } from '../../topology/pod.js';
import { wantsPod } from '../../topology/workload.js';
import type { Census } from '../count/census.js';
import type { Case } from './eviction.js';

/** Of a StatefulSet's pod that is no longer wanted: whether Kubernetes is about to take it, or is holding it for now. */
export function scaleDownOf(given: Omit<Case, 'as' | 'isLost' | 'isReplacing'>): 'underWay' | 'held' | undefined {
  const { view, snapshot, ahead, pod, liveOwner } = given;
  const fleet = snapshot.fleets.of(pod.owner);
  if (fleet.kind !== 'named' || fleet.members || wantsPod(fleet, pod.name) || wantsPod(liveOwner ?? fleet, pod.name))
    return undefined;
  const censuses = snapshot.censuses.map((census) => ahead.counted(census));
  const lost = new Set(censuses.flatMap((census) => census.losses().map((loss) => loss.pod)));
  const up = fleet.pods.filter(
    (peer) => wantsPod(fleet, peer.name) && isAvailable(view.topology, peer) && !lost.has(peer.name),
  );
  return fleet.isOrdered && up.length < fleet.wanted ? 'held' : 'underWay';
}

/** Whether the pod's owner has more available pods than it wants. */
export function isSurplus({ snapshot, pod, liveOwner }: Case, census: Census): boolean {
  const fleet = snapshot.fleets.of(pod.owner);
  const lost = new Set(census.losses().map((loss) => loss.pod));
  const isUp = (peer: Pod): boolean => peer.ready && !isLeaving(peer) && !lost.has(peer.name);
  const available = fleet.pods.filter((peer) => census.selects(peer) && isUp(peer));
  return available.length > (liveOwner?.wanted ?? ('wanted' in fleet ? fleet.wanted : Infinity));
}
