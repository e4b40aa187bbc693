// What a pod asks of a node and of a quota, and what is asked of each node.
import type { V1Container } from '@kubernetes/client-node';
import { millisOf } from '../kube/quantity.js';
import { entryOf, remembering } from '../runtime/maps.js';
import type { Pod } from '../topology/pod.js';
import type { Topology } from '../topology/topology.js';
import { isInPlace } from './neighbours.js';
import type { PodSpec } from './subject.js';

/** In thousandths, by resource. A limit is under `limits.` and its resource. */
export type Demand = Readonly<Record<string, number>>;
type Sum = Record<string, number>;
type Resources = V1Container['resources'];

export const LIMITS = 'limits.';

export function add(sum: Sum, demand: Demand = {}, times = 1): Sum {
  for (const [resource, amount] of Object.entries(demand)) sum[resource] = amountIn(sum, resource) + times * amount;
  return sum;
}

export function amountIn(demand: Demand | undefined, resource: string): number {
  return (demand && Object.hasOwn(demand, resource) && demand[resource]) || 0;
}

/** A request that is left out is its limit. */
function demandIn({ requests, limits = {} }: NonNullable<Resources> = {}): Sum {
  const named = Object.entries(limits).map(([resource, amount]) => [LIMITS + resource, amount] as const);
  return Object.fromEntries(
    [...Object.entries({ ...limits, ...requests }), ...named].map(([key, amount]) => [key, millisOf(amount)]),
  );
}

// Pods that are alike share one answer.
const demandOfText = remembering(5000, (text): Demand => {
  const [containers, init, whole, overhead] = JSON.parse(text) as [
    Resources[],
    [Resources, boolean][],
    Resources,
    Record<string, string>,
  ];
  // Sidecars run beside all that starts after them. Other init containers run one at a time.
  const sidecars: Sum = {};
  const stages = init.map(([resources, isSidecar]) => add(isSidecar ? sidecars : { ...sidecars }, demandIn(resources)));
  const most = containers.reduce<Sum>((sum, resources) => add(sum, demandIn(resources)), { ...sidecars });
  for (const stage of stages)
    for (const [key, amount] of Object.entries(stage)) most[key] = Math.max(amountIn(most, key), amount);
  const ofPod = demandIn(whole);
  for (const key of Object.keys(ofPod))
    if (whole?.requests?.[key] ?? (key.startsWith(LIMITS) || !most[key])) most[key] = amountIn(ofPod, key);
  return add({ ...most, pods: 1000 }, demandIn({ requests: overhead }));
});

export function demandOf({ containers = [], initContainers = [], resources = {}, overhead = {} }: PodSpec): Demand {
  const init = initContainers.map((container) => [container.resources ?? {}, container.restartPolicy === 'Always']);
  return demandOfText(
    JSON.stringify([containers.map((container) => container.resources ?? {}), init, resources, overhead]),
  );
}

/** The sum of the pods on each node. Create it before the first list of pods. */
export class NodeUsage {
  private readonly byNode = new Map<string | undefined, Sum>();

  constructor(topology: Topology) {
    topology.onRawPod(({ spec = {} }, pod) => (pod.demand = demandOf(spec)));
    topology.pods.onChange((previous, next) => {
      this.count(previous, -1);
      this.count(next, 1);
    });
  }

  of(node: string): Demand | undefined {
    return this.byNode.get(node);
  }

  private count(pod: Pod | undefined, times: number): void {
    if (!pod || !isInPlace(pod)) return;
    const sum = add(
      entryOf(this.byNode, pod.node, () => ({})),
      pod.demand,
      times,
    );
    if (sum.pods === 0) this.byNode.delete(pod.node);
  }
}
