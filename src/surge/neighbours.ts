import { matches, type Labels } from '../kube/selector.js';
import { entryOf } from '../runtime/maps.js';
import { PodDetail } from '../topology/pod-detail.js';
import { isLeaving, type Pod } from '../topology/pod.js';
import type { Topology } from '../topology/topology.js';
import { covers, podTermOf, selects, type Namespaced, type PodTerm } from './pod-terms.js';
import { addressesOverlap, hostPortsOf, type HostPort } from './ports.js';

/** What a pod keeps other pods from. Pods that are alike share one. */
interface Footprint {
  key: string;
  ports: Pick<HostPort, 'name' | 'address'>[];
  antiAffinity: PodTerm[];
  pods: Set<Pod>;
}

export function isInPlace(pod: Pod): boolean {
  return pod.node !== undefined && !isLeaving(pod);
}

/** Finds the running pods that stand in a new pod's way. Create it before the first list of pods. */
export class Neighbours {
  private readonly footprints = new Map<string, Footprint>();
  private readonly priorityClasses: PodDetail<string>;

  constructor(private readonly topology: Topology) {
    this.priorityClasses = new PodDetail(topology, ({ spec }) => spec?.priorityClassName || undefined);
    const details = new PodDetail<Footprint>(topology, ({ metadata, spec }) => {
      if (!spec?.nodeName) return undefined;
      const ports = hostPortsOf(spec).map(({ name, address }) => ({ name, address }));
      const terms = spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
      if (ports.length + terms.length === 0) return undefined;
      const antiAffinity = terms.map((term) => podTermOf(term, metadata?.namespace ?? ''));
      const key = JSON.stringify([ports, antiAffinity]);
      return entryOf(this.footprints, key, () => ({ key, ports, antiAffinity, pods: new Set() }));
    });
    topology.pods.onChange((previous, next) => {
      const [before, after] = [previous && details.of(previous), next && details.of(next)];
      if (previous && before) {
        const { pods } = this.footprints.get(before.key) ?? before;
        pods.delete(previous);
        if (pods.size === 0) this.footprints.delete(before.key);
      }
      if (next && after) entryOf(this.footprints, after.key, () => after).pods.add(next);
    });
  }

  priorityClassOf(pod: Pod): string | undefined {
    return this.priorityClasses.of(pod);
  }

  /** The API server labels every namespace with its name, which a manifest does not show. */
  namespaced(namespace: string): Namespaced {
    const labels = this.topology.namespaces.named(namespace)?.labels;
    return { namespace, namespaceLabels: { ...labels, 'kubernetes.io/metadata.name': namespace } };
  }

  *holding(wanted: readonly HostPort[]): Generator<Pod> {
    const clashes = (held: Footprint['ports'][number]): boolean =>
      wanted.some(({ name, address }) => name === held.name && addressesOverlap(address, held.address));
    for (const { ports, pods } of this.footprints.values()) if (ports.some(clashes)) yield* [...pods].filter(isInPlace);
  }

  /** The pods whose anti-affinity selects a pod with these labels. */
  *repelling(where: Namespaced, labels: Labels): Generator<{ pod: Pod; topologyKey: string }> {
    for (const { antiAffinity, pods } of this.footprints.values()) {
      for (const { topologyKey } of antiAffinity.filter((term) => selects(term, where, labels))) {
        for (const pod of pods) if (isInPlace(pod)) yield { pod, topologyKey };
      }
    }
  }

  /** Reads only the namespaces that the term covers. */
  *selectedBy(term: PodTerm): Generator<Pod> {
    const { pods } = this.topology;
    for (const namespace of term.namespaceSelector ? pods.namespaces() : new Set(term.namespaces)) {
      if (!covers(term, this.namespaced(namespace))) continue;
      for (const pod of pods.in(namespace).values())
        if (matches(term.selector, pod.labels) && isInPlace(pod)) yield pod;
    }
  }
}
