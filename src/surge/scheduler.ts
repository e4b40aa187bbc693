// A copy of the cluster in which pods can be moved, by what the surge rules know of the scheduler. For a drain's forecast.
import type { V1PersistentVolume } from '@kubernetes/client-node';
import { ignoring, type KubeClient } from '../kube/client.js';
import type { Wire } from '../kube/identity.js';
import { pathOf, PODS, VOLUMES } from '../kube/resources.js';
import { millisOf } from '../kube/quantity.js';
import { matches } from '../kube/selector.js';
import { countedNodes, nodeFilter } from '../topology/node-fit.js';
import type { Node } from '../topology/node.js';
import type { Pod, RawPod } from '../topology/pod.js';
import { Topology } from '../topology/topology.js';
import { amountIn, demandOf, LIMITS } from './demand.js';
import { domainOf, EACH_NODE } from './placement.js';
import { podTermOf, selects } from './pod-terms.js';
import { hostPortsOf } from './ports.js';
import { emptyView } from './view.js';

export class Scheduler {
  readonly topology = new Topology();
  private readonly view = emptyView(this.topology, true);
  private readonly specs = new Map<string, RawPod>();
  private readonly volumes = new Map<string, Wire<V1PersistentVolume>['spec']>();

  /** Without the right to list volumes, a pod is taken to have none that binds it. */
  async load(client: KubeClient, from: Topology, movable: ReadonlySet<string>): Promise<void> {
    const { topology } = this;
    topology.close();
    for (const node of from.nodes.all()) topology.nodes.put(node);
    for (const namespace of from.namespaces.all()) topology.namespaces.put(namespace);
    await client.each<RawPod>(pathOf(PODS), {}, (raw) => {
      topology.pods.put(topology.trimPod(raw));
      if (movable.has(raw.metadata?.uid ?? '')) this.specs.set(raw.metadata?.uid ?? '', raw);
    });
    const onVolume = ({ spec, status }: Wire<V1PersistentVolume>): unknown =>
      status?.phase === 'Released' || this.volumes.set(`${spec?.claimRef?.namespace}/${spec?.claimRef?.name}`, spec);
    await client.each(pathOf(VOLUMES), {}, onVolume).catch(ignoring(403));
  }

  /** Binds the pod to a node, or to none. */
  move({ uid }: Pod, nodeName?: string): void {
    const raw = this.specs.get(uid);
    if (raw?.spec) this.topology.pods.put(this.topology.trimPod({ ...raw, spec: { ...raw.spec, nodeName } }));
  }

  /** The nodes that would take a pod like this one now. */
  hostsFor({ uid, namespace, labels }: Pod): Node[] {
    const { neighbours, usage } = this.view;
    const { nodes } = this.topology;
    const pod = { ...this.specs.get(uid)?.spec, nodeName: undefined };
    const [subject, where] = [{ kind: 'Deployment', pod }, neighbours.namespaced(namespace)];
    const claims = (pod.volumes ?? []).map((volume) => `${namespace}/${volume.persistentVolumeClaim?.claimName}`);
    const filters = [
      nodeFilter(
        subject,
        claims.flatMap((claim) => this.volumes.get(claim)?.nodeAffinity?.required ?? []),
      ),
    ];
    const domainsOf = (pods: Iterable<Pod>, key: string, among = nodes.in('')): string[] =>
      [...pods].flatMap(({ node = '' }) => [among.get(node) ?? []].flat().flatMap((each) => domainOf(each, key) ?? []));
    const require = (isNear: boolean, pods: Iterable<Pod>, key: string): void => {
      const domains = new Set<string | undefined>(domainsOf(pods, key));
      filters.push((node) => domains.has(domainOf(node, key)) === isNear);
    };
    require(false, neighbours.holding(hostPortsOf(pod)), EACH_NODE);
    for (const { pod: other, topologyKey } of neighbours.repelling(where, labels)) require(false, [other], topologyKey);
    for (const kind of ['podAffinity', 'podAntiAffinity'] as const) {
      for (const raw of pod.affinity?.[kind]?.requiredDuringSchedulingIgnoredDuringExecution ?? []) {
        const term = podTermOf(raw, namespace);
        const others = [...neighbours.selectedBy(term)];
        // The first of a set of pods that attract each other may go anywhere.
        if (others.length > 0 || !selects(term, where, labels))
          require(kind === 'podAffinity', others, term.topologyKey);
      }
    }
    const spreads = (pod.topologySpreadConstraints ?? []).filter((each) => each.whenUnsatisfiable === 'DoNotSchedule');
    for (const spread of spreads) {
      const { topologyKey: key, maxSkew, minDomains = 1, matchLabelKeys = [] } = spread;
      const own = matchLabelKeys.flatMap((each) =>
        labels[each] ? { key: each, operator: 'In', values: [labels[each]] } : [],
      );
      const term = podTermOf(spread, namespace, own);
      const counted = countedNodes(
        subject,
        nodes.all(),
        spread,
        spreads.map(({ topologyKey }) => topologyKey),
      );
      const counts = new Map(counted.map((node) => [domainOf(node, key), 0]));
      for (const domain of domainsOf(
        neighbours.selectedBy(term),
        key,
        new Map(counted.map((node) => [node.name, node])),
      ))
        counts.set(domain, (counts.get(domain) ?? 0) + 1);
      const most =
        (counts.size < minDomains ? 0 : Math.min(...counts.values())) +
        maxSkew -
        Number(matches(term.selector, labels));
      filters.push((node) => (counts.get(domainOf(node, key)) ?? Infinity) <= most);
    }
    // One with a priority may preempt others.
    const wanted = pod.priority
      ? []
      : Object.entries(demandOf(pod)).filter(([key, amount]) => amount > 0 && !key.startsWith(LIMITS));
    const hasRoom = ({ name, allocatable = {} }: Node): boolean =>
      wanted.every(([key, amount]) => amountIn(usage.of(name), key) + amount <= millisOf(allocatable[key] ?? '0'));
    return [...nodes.all()].filter((node) => !node.isDown && filters.every((fits) => fits(node)) && hasRoom(node));
  }
}
