// How much counting one namespace may ask for. Each limit is far above real use.
import type { Topology } from '../../topology/topology.js';
import type { Budget } from '../schema.js';

const MOST_COUNTED = 40_000;
const MOST_PARTITIONS = 10_000;
const MOST_LABEL_TESTS = 10_000_000;
export const MOST_POLLED_OWNERS = 1000;

export class LimitError extends Error {
  constructor(most: number, what: string) {
    super(`the namespace is past its limit of ${most.toLocaleString('en')} ${what}`);
  }
}

/** Stops a count as soon as it has grown too large, whatever made it so. */
export class Meter {
  counted = 0;
  partitions = 0;

  constructor(private readonly whole?: Meter) {}

  add(counted: number, partitions = 0): void {
    if ((this.counted += counted) > MOST_COUNTED)
      throw new LimitError(MOST_COUNTED, 'pods counted, over all budgets and partitions');
    if ((this.partitions += partitions) > MOST_PARTITIONS) throw new LimitError(MOST_PARTITIONS, 'partitions');
    this.whole?.add(counted, partitions);
  }
}

export function limitLabelTests(topology: Topology, namespace: string, budgets: readonly Budget[]): void {
  const objects = [topology.pods, topology.statefulSets, topology.replicaSets].reduce(
    (sum, items) => sum + items.in(namespace).size,
    0,
  );
  const terms = budgets.reduce(
    (sum, { spec: { selector } }) =>
      sum + Math.max(1, Object.keys(selector.matchLabels ?? {}).length + (selector.matchExpressions?.length ?? 0)),
    0,
  );
  if (terms * objects > MOST_LABEL_TESTS)
    throw new LimitError(MOST_LABEL_TESTS, 'selector terms times pods and workloads');
}
