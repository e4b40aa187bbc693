import { hasCode, type KubeClient } from '../kube/client.js';
import { messageOf } from '../runtime/errors.js';
import { listSome, naturally } from '../runtime/text.js';
import type { Node } from '../topology/node.js';
import { claimOf, readNodes } from './claim.js';
import type { Selection } from './options.js';
import { progressOf } from './progress.js';

/** The API server reads the selector, so that it means what it does to kubectl. */
export async function matchingUids(client: KubeClient, { selector }: Selection): Promise<Set<string> | undefined> {
  if (selector === undefined) return undefined;
  try {
    return new Set((await readNodes(client, { labelSelector: selector })).map(({ uid }) => uid));
  } catch (error) {
    throw hasCode(error, 400) ? new Error(`the selector ${selector} is not valid: ${messageOf(error)}`) : error;
  }
}

export function selectNodes(
  all: readonly Node[],
  matching: ReadonlySet<string> | undefined,
  { selector, names = [], restart }: Selection & { restart?: boolean },
): Node[] {
  // The command of an unfinished run may have changed the very label that selected a node, or deleted the node.
  const isSelected = (node: Node): boolean =>
    matching
      ? matching.has(node.uid) || (!restart && progressOf(node)?.selector === selector)
      : names.length === 0 || names.includes(node.name);
  const nodes = all.filter(isSelected).sort((left, right) => naturally(left.name, right.name));
  const missing = names.filter((name) => !nodes.some((node) => node.name === name));
  if (missing.length > 0 && !nodes.some((node) => progressOf(node) ?? claimOf(node)))
    throw new Error(`there is no node ${listSome(missing)}`);
  if (matching && nodes.length === 0) throw new Error(`no node matches the selector ${selector}`);
  return nodes;
}

/** For the commands that watch nothing. */
export async function readSelection(
  client: KubeClient,
  selection: Selection,
): Promise<Record<'all' | 'selected', Node[]>> {
  const all = await readNodes(client);
  return { all, selected: selectNodes(all, await matchingUids(client, selection), selection) };
}
