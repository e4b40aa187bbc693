import type { Collection } from '../kube/collection.js';
import { DEPLOYMENTS, REPLICA_SETS, STATEFUL_SETS } from '../kube/resources.js';
import type { Labels } from '../kube/selector.js';
import { isKind, type OwnerSize } from './owner-reader.js';
import type { OwnerRef, Pod } from './pod.js';
import type { ScaleState } from './scales.js';
import type { Topology } from './topology.js';
import { wantsPod, type Workload } from './workload.js';

/** A StatefulSet's or a StrimziPodSet's pods: a replacement has the name of the pod that it replaces. */
export interface NamedFleet extends OwnerSize {
  kind: 'named';
  owner: OwnerRef;
  pods: Pod[];
  templateLabels: Labels;
  isOrdered: boolean;
}

/** Pods of which only the number matters. */
export interface InterchangeableFleet extends OwnerSize {
  kind: 'interchangeable';
  owner: OwnerRef;
  pods: Pod[];
  replicaSets: Workload[];
  /** A polled count says nothing of what happened after this point in the topology's `order`. */
  readAtOrder: number;
}

/** Bare pods, or those of an owner that does not say how many it wants. */
export interface UncountedFleet {
  kind: 'uncounted';
  owner: OwnerRef | undefined;
  pods: Pod[];
  /** The API no longer has the owner's kind, so only a budget's `expectedPods` can vouch for them. */
  isUnserved?: boolean;
}

/** The owner should say how many it wants, but we cannot tell. */
export interface UnknownFleet {
  kind: 'unknown';
  owner: OwnerRef;
  pods: Pod[];
  cause: 'absent' | 'pending' | 'unserved' | { failure: string };
}

/** All the pods that one owner keeps: a Deployment's span its ReplicaSets. */
export type Fleet = NamedFleet | InterchangeableFleet | UncountedFleet | UnknownFleet;

export function isWantedBy(fleet: NamedFleet, podName: string): boolean {
  return fleet.members ? fleet.members.has(podName) : wantsPod(fleet, podName);
}

/** The same, for a pod that may be another owner's. */
export function isMemberOf(fleet: NamedFleet, podName: string): boolean {
  return (
    isWantedBy(fleet, podName) && (fleet.members !== undefined || podName.replace(/-\d+$/, '') === fleet.owner.name)
  );
}

export interface ScaleSource {
  of(namespace: string, owner: OwnerRef): ScaleState;
  readAtOrder?(owner: OwnerRef): number;
}

const NEVER_SCALABLE = new Set(['apps/v1 DaemonSet', 'batch/v1 Job', 'v1 Node']);

/** The fleets of one namespace at one moment. Each owner always gives the same object. */
export class Fleets {
  /** The owners whose scale subresource was consulted. */
  readonly scaled: OwnerRef[] = [];
  private readonly byOwner = new Map<string | undefined, Fleet>();

  constructor(
    private readonly topology: Topology,
    private readonly scales: ScaleSource,
    private readonly namespace: string,
  ) {}

  of(owner: OwnerRef | undefined): Fleet {
    let fleet = this.byOwner.get(owner?.uid);
    if (!fleet) this.byOwner.set(owner?.uid, (fleet = this.resolve(owner)));
    return fleet;
  }

  private resolve(given: OwnerRef | undefined): Fleet {
    // A reservation's record of an owner has more fields, which must not be stored with the next one or the roster.
    const owner = given && { apiVersion: given.apiVersion, kind: given.kind, name: given.name, uid: given.uid };
    const pods = [...this.topology.podsOf(this.namespace, owner?.uid)];
    if (!owner || NEVER_SCALABLE.has(`${owner.apiVersion} ${owner.kind}`)) return { kind: 'uncounted', owner, pods };
    const unknown = (cause: UnknownFleet['cause']): Fleet => ({ kind: 'unknown', owner, pods, cause });
    const interchangeable = ({ wanted, generation }: OwnerSize, readAtOrder = Infinity): Fleet => {
      const replicaSets = this.topology.replicaSetsOf(owner.uid);
      const all = pods.concat(...replicaSets.map(({ uid }) => [...this.topology.podsOf(this.namespace, uid)]));
      const size = { wanted, generation, firstOrdinal: 0 };
      return { kind: 'interchangeable', owner, pods: all, ...size, replicaSets, readAtOrder };
    };

    if (isKind(owner, STATEFUL_SETS)) {
      const set = this.cached(this.topology.statefulSets, owner);
      if (!set) return unknown('absent');
      const { wanted, generation, firstOrdinal, templateLabels, isOrdered } = set;
      return { kind: 'named', owner, pods, wanted, generation, firstOrdinal, templateLabels, isOrdered };
    }
    if (isKind(owner, DEPLOYMENTS)) {
      const deployment = this.cached(this.topology.deployments, owner);
      return deployment ? interchangeable(deployment) : unknown('absent');
    }
    if (isKind(owner, REPLICA_SETS)) {
      const set = this.cached(this.topology.replicaSets, owner);
      if (!set) return unknown('absent');
      const parent = set.owner && !isKind(set.owner, REPLICA_SETS) ? this.of(set.owner) : undefined;
      if (parent?.kind === 'unknown') return { ...parent, pods };
      return parent?.kind === 'interchangeable' ? parent : interchangeable(set);
    }

    this.scaled.push(owner);
    const scale = this.scales.of(this.namespace, owner);
    if (scale === 'unscalable') return { kind: 'uncounted', owner, pods };
    if (scale === 'gone') return unknown('absent');
    if (scale === 'unserved') return { kind: 'uncounted', owner, pods, isUnserved: true };
    if (scale === 'pending' || 'failure' in scale) return unknown(scale);
    if (scale.members) return { kind: 'named', owner, pods, ...scale, templateLabels: {}, isOrdered: false };
    return interchangeable(scale, this.scales.readAtOrder?.(owner));
  }

  private cached(workloads: Pick<Collection<Workload>, 'get'>, owner: OwnerRef): Workload | undefined {
    const workload = workloads.get(this.namespace, owner.name);
    return workload?.uid === owner.uid ? workload : undefined;
  }
}
