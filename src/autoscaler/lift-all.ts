import type { V1Node } from '@kubernetes/client-node';
import type { KubeClient } from '../kube/client.js';
import type { Wire } from '../kube/identity.js';
import { NODES, pathOf } from '../kube/resources.js';
import { forEachSettled } from '../runtime/concurrency.js';
import { listSome } from '../runtime/text.js';
import { trimNode, type Node } from '../topology/node.js';
import { hasHints, hintChanges, patchNode } from './annotations.js';

const MOST_PASSES = 5;
const PATCHES_AT_ONCE = 8;

async function hintedNodes(client: KubeClient): Promise<Node[]> {
  const nodes: Node[] = [];
  await client.each<Wire<V1Node>>(pathOf(NODES), {}, (raw) => nodes.push(trimNode(raw)));
  return nodes.filter(hasHints);
}

/** Removes our hints from every node, until a list shows none. Gives the number of nodes. */
export async function liftAllHints(client: KubeClient): Promise<number> {
  const lifted = new Set<string>();
  for (let pass = 1; ; pass++) {
    const nodes = await hintedNodes(client);
    if (nodes.length === 0) return lifted.size;
    if (pass > MOST_PASSES) {
      throw new Error(
        `hints keep coming back on ${listSome(nodes.map(({ name }) => name))}. Is Zonewarden still running?`,
      );
    }
    await forEachSettled(nodes, PATCHES_AT_ONCE, async (node) => {
      if (await patchNode(client, node, hintChanges(node, false) ?? {})) lifted.add(node.name);
    });
  }
}
