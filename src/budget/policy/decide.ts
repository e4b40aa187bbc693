import { isAtLeast } from '../../kube/identity.js';
import { matches } from '../../kube/selector.js';
import { isAvailable } from '../../topology/availability.js';
import type { Fleet, UnknownFleet } from '../../topology/fleet.js';
import type { OwnerSize } from '../../topology/owner-reader.js';
import { isLeaving, type Pod } from '../../topology/pod.js';
import type { Topology } from '../../topology/topology.js';
import { wantsPod } from '../../topology/workload.js';
import { unknownZone, zoneOf, type Zone } from '../../topology/zone.js';
import type { Census } from '../count/census.js';
import { type Snapshot, type View } from '../count/snapshot.js';
import type { Reservation } from '../ledger.js';
import type { Budget } from '../schema.js';
import { isListed, type User } from '../subjects.js';
import { blockingBuiltInBudgets } from './built-in-budget.js';
import { cautionOn } from './floor.js';
import { refuseReady, refuseUnready } from './rule.js';
import { conclude, pass, type Failure, type Refusal, type Verdict } from './verdict.js';

export interface Eviction {
  namespace: string;
  name: string;
  isDryRun: boolean;
  requestedBy?: string;
  wantsSteadyWording?: boolean;
  /** Set for a plain DELETE. Only the budgets that list this user may refuse it, and no built-in budget does. */
  deletedBy?: User;
  preconditions?: { uid?: string; resourceVersion?: string };
}

/** Whether the eviction takes nothing that is in service: the pod is on its way out, or the API server will refuse. */
export function isHarmless(pod: Pod, { preconditions: { uid, resourceVersion } = {} }: Eviction): boolean {
  if (isLeaving(pod) || (uid !== undefined && uid !== pod.uid)) return true;
  return (
    resourceVersion !== undefined &&
    /^[1-9]\d*$/.test(resourceVersion) &&
    !isAtLeast(resourceVersion, pod.resourceVersion)
  );
}

export interface Case {
  topology: Topology;
  snapshot: Snapshot;
  pod: Pod;
  /** The owner's size as just read, where there was a read. */
  liveOwner?: OwnerSize;
  /** Set if the owner could not be read. An answer that has come since may be older than the pod. */
  unreadFleet?: UnknownFleet;
  justApproved: readonly Reservation[];
  /** Why no budget may hold this pod back, if so. */
  override?: string;
  deletedBy?: User;
  withBackstops?: boolean;
}

export function judges({ namespace, spec }: Budget, deletedBy: User | undefined): boolean {
  return !deletedBy || isListed(deletedBy, spec.guardDeletes, namespace);
}

/** What a case takes from the request and the settings. */
export function termsOf(view: View, { deletedBy }: Eviction): Pick<Case, 'topology' | 'deletedBy' | 'withBackstops'> {
  return { topology: view.topology, deletedBy, withBackstops: view.releases?.() === false };
}

/** Of a StatefulSet's pod that is no longer wanted: whether Kubernetes is about to take it, or is holding it for now. */
export function scaleDownOf({ topology, snapshot, pod, liveOwner }: Case): 'underWay' | 'held' | undefined {
  const fleet = snapshot.fleets.of(pod.owner);
  if (fleet.kind !== 'named' || fleet.members || wantsPod(fleet, pod.name) || wantsPod(liveOwner ?? fleet, pod.name))
    return undefined;
  const lost = snapshot.censuses.flatMap((census) =>
    census.zones().flatMap((zone) => [...census.lossesIn(zone).keys()]),
  );
  const unavailable = new Set(lost);
  const up = fleet.pods.filter(
    (peer) => wantsPod(fleet, peer.name) && isAvailable(topology, peer) && !unavailable.has(peer.name),
  );
  return fleet.isOrdered && up.length < fleet.wanted ? 'held' : 'underWay';
}

function availableIn({ pods }: Fleet, census: Census): number {
  return pods.filter(
    (pod) => pod.ready && !isLeaving(pod) && census.selects(pod) && !census.lossesIn(census.zoneOf(pod)).has(pod.name),
  ).length;
}

function objectionOf(census: Census, zone: Zone, evidence: Case): Refusal | undefined {
  const { snapshot, pod, deletedBy } = evidence;
  if (!judges(census.budget, deletedBy)) return undefined;
  if (!pod.ready) return deletedBy ? undefined : refuseUnready(census, zone, pod);
  if (scaleDownOf(evidence) === 'underWay') return undefined;
  // The census knows nothing of the owner of a pod that the view has not seen yet.
  const fleet = evidence.unreadFleet ?? snapshot.fleets.of(pod.owner);
  const refusal = refuseReady(census, zone, pod.name, snapshot.ledger.spec.turns);
  // An operator scales down by deleting, and the floor is no reason to keep more than it wants.
  const wanted = evidence.liveOwner?.wanted ?? ('wanted' in fleet ? fleet.wanted : Infinity);
  const isScaleDown = deletedBy && refusal?.reason === 'BelowFloor' && availableIn(fleet, census) > wanted;
  return (
    (isScaleDown ? undefined : refusal) ??
    (fleet.kind === 'unknown' ? { reason: 'OwnerUnknown', budget: census.budget, zone, fleet } : undefined)
  );
}

/** The verdict on evicting a pod that is in service. */
export function decide(evidence: Case): Verdict {
  const { topology, snapshot, pod, justApproved, override, deletedBy, withBackstops } = evidence;
  const censuses = snapshot.censuses.filter((census) => census.selects(pod)).map((census) => census.partOf(pod));
  if (censuses.length === 0) return pass('NotSelected');

  const names = deletedBy ? [] : blockingBuiltInBudgets(topology, pod, justApproved, withBackstops);
  const refusals = censuses.flatMap((census): Refusal | [] => {
    const { budget, partition } = census;
    const zone = census.zoneOf(pod);
    const objection = override ? undefined : objectionOf(census, zone, evidence);
    if (objection) return { ...objection, partition };
    return names.length > 0 ? { reason: 'BuiltInBudget', budget, zone, names } : [];
  });
  // An eviction that is bound to fail holds no zone, even under a budget that only warns.
  if (names.length > 0) return conclude('NotEnforced', refusals);
  if (!override) {
    const verdict = conclude(pod.ready ? 'WithinBudget' : 'PodUnhealthy', refusals);
    if (!verdict.allowed || !isAvailable(topology, pod) || scaleDownOf(evidence) === 'underWay') return verdict;
    return {
      ...verdict,
      cautions: censuses.flatMap((census) => cautionOn(census, census.zoneOf(pod), pod.name) ?? []),
    };
  }
  const budgets = censuses.map(({ budget }) => budget);
  return { allowed: true, reason: 'Overridden', warnings: [], override: { cause: override, budgets } };
}

/**
 * The verdict when we cannot judge: every budget that selects the pod refuses. Without the pod, any budget of the
 * namespace might. An override passes all the same, though it cannot be charged.
 */
export function failSafe(
  view: View,
  eviction: Eviction,
  known: Pod | undefined,
  reason: Failure,
  cause: string,
  override?: string,
): Verdict {
  const pod = known ?? view.topology.pods.get(eviction.namespace, eviction.name);
  const refusals = [...view.budgets.in(eviction.namespace).values()]
    .filter((budget) => judges(budget, eviction.deletedBy) && (!pod || matches(budget.spec.selector, pod.labels)))
    .sort((left, right) => (left.name < right.name ? -1 : 1))
    .map((budget) => {
      const zone = zoneOf(view.topology, budget.spec.topologyKey, pod ?? {}) ?? unknownZone(eviction.name);
      return { reason, budget, zone, cause };
    });
  if (refusals.length === 0) return pass('NotSelected');
  if (!override) return conclude('NotEnforced', refusals);
  return {
    allowed: true,
    reason: 'Overridden',
    warnings: [],
    override: { cause: override, budgets: refusals.map(({ budget }) => budget) },
  };
}
