import NodeCache from 'node-cache';
import { Collection } from '../kube/collection.js';
import type { Identity } from '../kube/identity.js';
import type { Labels } from '../kube/selector.js';
import { entryOf } from '../runtime/maps.js';
import type { BuiltInBudget } from './built-in-budget.js';
import { Departures, type Departure } from './departures.js';
import type { Namespace } from './namespace.js';
import type { Node } from './node.js';
import { PodGroup } from './pod-group.js';
import { isLeaving, isTerminating, isUnchanged, trimPod, type OwnerRef, type Pod, type RawPod } from './pod.js';
import { Sharing } from './sharing.js';
import type { StatefulSet } from './stateful-set.js';
import type { Workload } from './workload.js';

const FORMER_NODE_SECONDS = 6 * 3600;
const NO_OWNER = '';

/** The cached view of the cluster, with the indexes that decisions need. It makes no API call. */
export class Topology {
  readonly nodes = new Collection<Node>();
  readonly namespaces = new Collection<Namespace>();
  readonly pods = new Collection<Pod>();
  readonly statefulSets = new Collection<StatefulSet>();
  readonly deployments = new Collection<Workload>();
  readonly replicaSets = new Collection<Workload>();
  readonly builtInBudgets = new Collection<BuiltInBudget>();
  readonly departures = new Departures();
  /** The `order` of the last change to nodes that could change a verdict. */
  nodesRevision = 0;

  private readonly groups = new Map<string, Map<string, PodGroup>>();
  private readonly replicaSetsByOwner = new Map<string, Map<string, Workload>>();
  private readonly formerNodes = new NodeCache({ stdTTL: FORMER_NODE_SECONDS, useClones: false });
  private readonly revisions = new Map<string, number>();
  private readonly rawPodListeners: ((raw: RawPod, pod: Pod) => void)[] = [];
  private readonly sharing = new Sharing();
  private changes = 0;

  constructor() {
    this.pods.onChange((previous, next) => this.indexPod(previous, next));
    this.replicaSets.onChange((previous, next) => this.indexReplicaSet(previous, next));
    this.nodes.onChange((previous, next) => this.noteNode(previous, next));
    this.namespaces.onChange((previous, next) => {
      if (next) this.touch(next.name);
      else if (previous) {
        this.revisions.delete(previous.name);
        this.departures.forgetNamespace(previous.name);
      }
    });
    this.track(this.statefulSets);
    for (const items of [this.deployments, this.replicaSets]) this.track(items);
    this.track(this.builtInBudgets);
  }

  onRawPod(listener: (raw: RawPod, pod: Pod) => void): void {
    this.rawPodListeners.push(listener);
  }

  /** Trims a pod for this view, and lets features keep what more they need of it. */
  trimPod(raw: RawPod, previous?: Pod): Pod {
    const pod = trimPod(raw, previous);
    this.sharing.apply(pod);
    for (const listener of this.rawPodListeners) listener(raw, pod);
    return pod;
  }

  /** Makes changes to a collection count as changes to their namespace. */
  track<T extends Identity>(collection: Collection<T>): void {
    collection.onChange((previous, next) => this.touch((next ?? previous)?.namespace ?? ''));
  }

  touch(namespace: string): void {
    this.revisions.set(namespace, ++this.changes);
  }

  /** Changes whenever something that a namespace's verdicts rest on does. */
  revision(namespace: string): number {
    return Math.max(this.revisions.get(namespace) ?? 0, this.nodesRevision);
  }

  /** Rises with every change, so that it tells which of two came first. It means nothing outside this process. */
  get order(): number {
    return this.changes;
  }

  /** For a pod that left while this process was not watching. */
  recallDeparture(namespace: string, departure: Omit<Departure, 'order'>): void {
    this.touch(namespace);
    this.departures.add(namespace, { ...departure, order: this.order });
  }

  podGroups(namespace: string): Iterable<PodGroup> {
    return this.groups.get(namespace)?.values() ?? [];
  }

  podsOf(namespace: string, ownerUid: string | undefined): Iterable<Pod> {
    const groups = this.groups.get(namespace);
    return groups?.get(ownerUid ?? NO_OWNER)?.pods.values() ?? [];
  }

  replicaSetsOf(ownerUid: string): Workload[] {
    return [...(this.replicaSetsByOwner.get(ownerUid)?.values() ?? [])];
  }

  /** A node's labels, or the last ones known if it was deleted. */
  labelsOfNode(name: string): Labels | undefined {
    return this.nodes.named(name)?.labels ?? this.formerNodes.get<Labels>(`node:${name}`);
  }

  close(): void {
    this.formerNodes.close();
  }

  private indexPod(previous: Pod | undefined, next: Pod | undefined): void {
    const pod = next ?? previous;
    if (!pod) return;
    // A pod that had finished when we first saw it may have been replaced weeks ago.
    const hasJustLeft = previous ? !isLeaving(previous) && (!next || isLeaving(next)) : isTerminating(pod);
    const order = ++this.changes;
    if (hasJustLeft) this.departures.record(pod, this.labelsOfNode(pod.node ?? ''), order);
    // Only a restore of etcd brings a pod back.
    else if (next && !isLeaving(next)) this.departures.forget(pod.namespace, pod.uid);
    if (previous?.owner && next && !next.owner && !isLeaving(next)) this.noteRelabelling(previous.owner, next, order);
    if (next) {
      next.createdOrder = previous?.createdOrder ?? order;
      next.boundOrder = previous?.node === undefined ? order : previous.boundOrder;
    }

    if (!isUnchanged(previous, next)) this.touch(pod.namespace);

    const groups = entryOf(this.groups, pod.namespace, () => new Map<string, PodGroup>());
    if (previous && (!next || next.owner?.uid !== previous.owner?.uid)) {
      const key = previous.owner?.uid ?? NO_OWNER;
      groups.get(key)?.remove(previous);
      if (groups.get(key)?.pods.size === 0) groups.delete(key);
    }
    if (next) entryOf(groups, next.owner?.uid ?? NO_OWNER, () => new PodGroup(next.owner)).put(next);
    if (groups.size === 0) this.groups.delete(pod.namespace);
  }

  /** A pod that is relabelled out of its ReplicaSet, as for debugging, has left its Service too, and is replaced. */
  private noteRelabelling(owner: OwnerRef, pod: Pod, order: number): void {
    const { namespace, name, uid, node, hasBeenReady, createdAt } = pod;
    const set = this.replicaSets.get(namespace, owner.name);
    const labels = set?.uid === owner.uid ? set.templateLabels : {};
    const isOut = Object.entries(labels).some(
      ([key, value]) => key !== 'pod-template-hash' && pod.labels[key] !== value,
    );
    if (!isOut || node === undefined) return;
    const former = {
      name: `${name} (relabelled)`,
      uid: `${uid}-relabelled`,
      labels,
      owner,
      node,
      zones: this.labelsOfNode(node),
    };
    this.departures.add(namespace, { ...former, hadBeenReady: hasBeenReady, leftAt: createdAt, order });
  }

  private indexReplicaSet(previous: Workload | undefined, next: Workload | undefined): void {
    if (previous?.owner) {
      const siblings = this.replicaSetsByOwner.get(previous.owner.uid);
      siblings?.delete(previous.uid);
      if (siblings?.size === 0) this.replicaSetsByOwner.delete(previous.owner.uid);
    }
    if (next?.owner) entryOf(this.replicaSetsByOwner, next.owner.uid, () => new Map()).set(next.uid, next);
  }

  private noteNode(previous: Node | undefined, next: Node | undefined): void {
    if (previous && !next) this.formerNodes.set(`node:${previous.name}`, previous.labels);
    // Most node updates are heartbeats, which change no verdict.
    const facts = (node?: Node): string => JSON.stringify([node?.labels, node?.isDown]);
    if (facts(previous) !== facts(next)) this.nodesRevision = ++this.changes;
  }
}
