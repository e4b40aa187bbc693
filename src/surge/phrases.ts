// Wording that several rules share.
import { plural } from '../runtime/text.js';
import type { Subject } from './subject.js';

// Not Recreate: the API server refuses it while rollingUpdate is set, as server-side apply leaves it.
export const DELETE_FIRST = 'Set maxSurge: 0 and maxUnavailable: 1';
export const SECOND_NODE = 'Add a second eligible node';
export const GIVE_NODES = 'Add the Nodes to the input, or use --cluster';

/** Why the old pod stays, for a workload that must surge. */
export function whySurge({ kind, replicas, strategy }: Subject): string {
  if (kind === 'DaemonSet') return `maxSurge is ${strategy.maxSurge}`;
  if (strategy.isDoubling) return `its strategy keeps all ${plural(replicas, 'old pod')} until the new ones are Ready`;
  const size = plural(replicas, 'replica');
  return typeof strategy.maxUnavailable === 'number'
    ? `maxUnavailable is 0 for ${size}`
    : `maxUnavailable ${strategy.maxUnavailable} of ${size} resolves to 0`;
}
