import { millisOf } from '../kube/quantity.js';
import { entryOf, remembering } from '../runtime/maps.js';
import type { Node } from '../topology/node.js';
import { add, amountIn, demandOf, LIMITS, type Demand } from './demand.js';
import { isInPlace } from './neighbours.js';
import type { Situation } from './rule.js';

export interface Places {
  count: number;
  /** What runs out first. */
  resource?: string;
}

/** Beside which pods: all that run, all but the workload's own, or none. */
export type Beside = 'all' | 'others' | 'none';

const parsed = remembering(5000, millisOf);

/** Gives how many of the workload's pods each node has room for. A node that states no allocatable has room for any number. */
export function placesBeside({ subject, placement, view }: Situation, beside: Beside): (node: Node) => Places {
  const needs = Object.entries(demandOf(subject.pod)).filter(([key, amount]) => amount > 0 && !key.startsWith(LIMITS));
  const own = new Map<string | undefined, Demand>();
  for (const pod of beside === 'others' ? placement.ownPods().filter(isInPlace) : [])
    add(
      entryOf(own, pod.node, () => ({})),
      pod.demand,
    );
  return ({ name, allocatable }) => {
    let fewest: Places = { count: Infinity };
    for (const [resource, amount] of allocatable ? needs : []) {
      const stated = allocatable?.[resource];
      // A manifest may leave out what every real node has. A device that is not listed is not there.
      if (stated === undefined && !resource.includes('/') && !resource.startsWith('hugepages')) continue;
      const used = beside === 'none' ? 0 : amountIn(view.usage.of(name), resource) - amountIn(own.get(name), resource);
      const count = Math.max(0, Math.floor((parsed(`${stated}`) - used) / amount));
      if (count < fewest.count) fewest = { count, resource };
    }
    return fewest;
  };
}
