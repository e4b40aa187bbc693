import type { V1NodeSelector } from '@kubernetes/client-node';
import { labelValue } from '../kube/selector.js';
import { entryOf, groupBy } from '../runtime/maps.js';
import type { Node } from '../topology/node.js';
import type { Pod } from '../topology/pod.js';
import { isInPlace } from './neighbours.js';
import { HOSTNAME_LABEL, mostDomains, nodeFilter } from '../topology/node-fit.js';
import { labelsOfRevision, selects, termsOf, type Namespaced, type PodTerm } from './pod-terms.js';
import { hostPortsOf, type HostPort } from './ports.js';
import { claimsNamedBy } from './storage.js';
import { owns, type Subject } from './subject.js';
import { volumeOf, type View } from './view.js';

/** As a topology key, each node by itself. A label cannot have this name. */
export const EACH_NODE = '(node)';

export function domainOf(node: Node, key: string): string | undefined {
  return key === EACH_NODE ? node.name : labelValue(node.labels, key);
}

/** The most pods that these nodes take, at one to a domain of each key. A key does not bind a node that lacks it. */
function capacity(nodes: readonly Node[], keys: readonly string[]): number {
  if (nodes.length === 0) return 0;
  const domains = (some: readonly Node[], key: string): Set<string | undefined> =>
    new Set(some.map((node) => domainOf(node, key)));
  const inUse = keys.filter((key) => nodes.some((node) => domainOf(node, key) !== undefined));
  const bounds = inUse.map((key) => {
    const unbound = nodes.filter((node) => domainOf(node, key) === undefined);
    const rest = inUse.map((other) => domains(unbound, other)).map((all) => (all.has(undefined) ? Infinity : all.size));
    return domains(nodes, key).size - Math.sign(unbound.length) + Math.min(...rest);
  });
  return Math.min(...bounds);
}

// The two built-in classes outrank every other, in this order. The others' values are not read.
const SYSTEM_CLASSES: readonly (string | undefined)[] = ['system-cluster-critical', 'system-node-critical'];

function mayPreempt(ours: string | undefined, theirs: string | undefined): boolean {
  return Boolean(ours) && ours !== theirs && SYSTEM_CLASSES.indexOf(ours) >= SYSTEM_CLASSES.indexOf(theirs);
}

/** Where a workload's pods can go. Nodes and pods are looked at only when a rule asks. */
export class Placement {
  readonly ports: HostPort[];
  private readonly where: Namespaced;
  private readonly volumeAffinities: V1NodeSelector[];
  private knownEligible?: Node[];
  private knownArenas?: Node[][];

  constructor(
    private readonly subject: Subject,
    private readonly view: View,
  ) {
    this.ports = hostPortsOf(subject.pod);
    this.where = view.neighbours.namespaced(subject.namespace);
    this.volumeAffinities = claimsNamedBy(subject).flatMap(({ name }) => {
      const claim = view.claims.get(subject.namespace, name);
      return (claim && volumeOf(view, claim)?.nodeAffinity) ?? [];
    });
  }

  /** The nodes that suit the pod, whatever else runs on them. Undefined if no node is known. */
  eligible(): Node[] | undefined {
    const nodes = this.view.topology.nodes.in('');
    if (nodes.size === 0 && !this.view.isComplete) return undefined;
    return (this.knownEligible ??= [...nodes.values()].filter(nodeFilter(this.subject, this.volumeAffinities)));
  }

  /** The same, one at a time, for a rule that may not need them all. */
  eachEligible(): Iterable<Node> {
    const suits = nodeFilter(this.subject, this.volumeAffinities);
    const { nodes } = this.view.topology;
    return (
      this.knownEligible ??
      (function* () {
        for (const node of nodes.in('').values()) if (suits(node)) yield node;
      })()
    );
  }

  /** The workload's own pods. */
  ownPods(): Pod[] {
    return [...this.view.topology.podGroups(this.subject.namespace)].flatMap(({ pods }) => {
      const [first] = pods.values();
      return first && owns(this.subject, first) ? [...pods.values()] : [];
    });
  }

  /** How many pods fit today at one to a domain of each key. Undefined if no node is known. */
  room(keys: readonly string[]): number | undefined {
    const eligible = this.eligible();
    if (!eligible) return undefined;
    this.knownArenas ??= this.subject.pod.nodeName ? [eligible] : this.arenas(this.withoutTaken(eligible));
    return Math.max(0, ...this.knownArenas.map((nodes) => capacity(nodes, keys)));
  }

  /** The most that the spec itself allows, however many nodes are added. */
  mostRoom(keys: readonly string[]): number {
    const together = this.keysSelecting(this.scheduled('podAffinity'), 'old');
    const most = (key: string): number =>
      together.includes(key) ? 1 : mostDomains(this.subject, this.volumeAffinities, key);
    const perNode = keys.includes(EACH_NODE) ? [most(HOSTNAME_LABEL)] : [];
    return Math.min(...perNode, ...keys.map(most));
  }

  /** The topology keys by which a new pod shuns the workload's pods of a revision. */
  repellingKeys(revision: 'old' | 'new'): string[] {
    return this.keysSelecting(this.scheduled('podAntiAffinity'), revision);
  }

  /** The topology keys by which the pods of an earlier spec keep new pods away. */
  keysRepelledBy(previous: Subject): string[] {
    return this.subject.pod.nodeName ? [] : this.keysSelecting(termsOf(previous, 'podAntiAffinity', 'old'), 'new');
  }

  /** Whether one of its pods runs on a node that a new pod cannot go to. */
  mustChangeNode(): boolean {
    const eligible = this.eligible();
    if (!eligible) return false;
    const names = new Set(eligible.map(({ name }) => name));
    return this.ownPods().some((pod) => isInPlace(pod) && !names.has(pod.node ?? ''));
  }

  /** Whether it must share a node with some other pod. */
  followsPods(): boolean {
    return this.scheduled('podAffinity').some(({ topologyKey }) => topologyKey === HOSTNAME_LABEL);
  }

  /** Only the scheduler reads these terms, and it never sees a pod that names its node. */
  private scheduled(kind: 'podAffinity' | 'podAntiAffinity'): PodTerm[] {
    return this.subject.pod.nodeName ? [] : termsOf(this.subject, kind, 'new');
  }

  private keysSelecting(terms: readonly PodTerm[], revision: 'old' | 'new'): string[] {
    const labels = labelsOfRevision(this.subject, revision);
    return [...new Set(terms.filter((term) => selects(term, this.where, labels)).map((term) => term.topologyKey))];
  }

  private domainOfPod(pod: Pod, key: string): string | undefined {
    const node = this.view.topology.nodes.named(pod.node ?? '');
    return node && domainOf(node, key);
  }

  /** Leaves out the nodes that other workloads' pods bar, by a port or by anti-affinity in either direction. */
  private withoutTaken(nodes: readonly Node[]): Node[] {
    const { subject } = this;
    const { neighbours } = this.view;
    const { priorityClassName } = subject.pod;
    const taken = new Map<string, Set<string | undefined>>();
    const take = (pod: Pod, key: string): void => {
      const mayBePreempted = mayPreempt(priorityClassName, neighbours.priorityClassOf(pod));
      const domain = this.domainOfPod(pod, key);
      if (domain === undefined || mayBePreempted || owns(subject, pod)) return;
      entryOf(taken, key, () => new Set()).add(domain);
    };
    for (const pod of neighbours.holding(this.ports)) take(pod, EACH_NODE);
    for (const term of this.scheduled('podAntiAffinity')) {
      for (const pod of neighbours.selectedBy(term)) take(pod, term.topologyKey);
    }
    const labels = labelsOfRevision(subject, 'new');
    for (const { pod, topologyKey } of neighbours.repelling(this.where, labels)) take(pod, topologyKey);
    const barred = [...taken];
    return nodes.filter((node) => !barred.some(([key, domains]) => domains.has(domainOf(node, key))));
  }

  /** The sets of nodes, one of which pod affinity will hold all the pods to. */
  private arenas(nodes: Node[]): Node[][] {
    const terms = this.scheduled('podAffinity');
    const [first] = terms;
    if (!first) return [nodes];
    const { neighbours } = this.view;
    const keys = [...new Set(terms.map(({ topologyKey }) => topologyKey))];
    const labelled = nodes.filter((node) => keys.every((key) => domainOf(node, key) !== undefined));
    // As in the scheduler, one pod must meet every term.
    const anchors = [...neighbours.selectedBy(first)].filter((pod) =>
      terms.every((term) => selects(term, neighbours.namespaced(pod.namespace), pod.labels)),
    );
    if (anchors.length > 0) {
      const near = keys.map((key) => ({ key, domains: new Set(anchors.map((pod) => this.domainOfPod(pod, key))) }));
      return [labelled.filter((node) => near.every(({ key, domains }) => domains.has(domainOf(node, key))))];
    }
    // The first of a set of pods that attract each other may go anywhere.
    const labels = labelsOfRevision(this.subject, 'new');
    if (!terms.every((term) => selects(term, this.where, labels))) return [];
    return [...groupBy(labelled, (node) => JSON.stringify(keys.map((key) => domainOf(node, key)))).values()];
  }
}
