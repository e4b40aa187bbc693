import type { Clock } from '../runtime/clock.js';
import { Stopwatches } from '../runtime/stopwatches.js';
import type { Node } from '../topology/node.js';
import { hasHints, hasIntent, hintChanges, isBeingRemoved, type Changes } from './annotations.js';

// Longer than a flap in readiness, and well inside the autoscalers' ten-second loops.
const SET_AFTER_MS = 4000;
// Spans the moment between one zone's recovery and the next one's evictions.
const LIFT_AFTER_MS = 2000;

export interface Patch {
  node: Node;
  changes: Changes;
  action: 'set' | 'lift';
}

/** Decides which nodes to patch. A change must have been called for without a break for some time. */
export class Hinter {
  private readonly stopwatches: Stopwatches;

  constructor(clock: Clock) {
    this.stopwatches = new Stopwatches(clock);
  }

  /** Hints to set come first, since they prevent harm, and among them those of tainted nodes. */
  due(nodes: Iterable<Node>, blocked: ReadonlySet<string>, urgent: ReadonlySet<string> = new Set()): Patch[] {
    const patches: Patch[] = [];
    for (const node of nodes) {
      const isWanted = (blocked.has(node.name) || urgent.has(node.name)) && !isBeingRemoved(node);
      const changes = isWanted || hasHints(node) ? hintChanges(node, isWanted) : undefined;
      if (!changes) continue;
      const action = isWanted ? 'set' : 'lift';
      const waited = this.stopwatches.read(`${action}:${node.uid}`);
      if ((isWanted && urgent.has(node.name)) || waited >= (isWanted ? SET_AFTER_MS : LIFT_AFTER_MS))
        patches.push({ node, changes, action });
    }
    this.stopwatches.dropUnread();
    return patches.sort(
      (left, right) =>
        Number(left.action === 'lift') - Number(right.action === 'lift') ||
        Number(hasIntent(right.node)) - Number(hasIntent(left.node)),
    );
  }
}
