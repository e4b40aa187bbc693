// Ends what dead runs have left on nodes, for `drain abort` and `cleanup`.
import type { KubeClient } from '../kube/client.js';
import type { Clock } from '../runtime/clock.js';
import { forEachSettled } from '../runtime/concurrency.js';
import { listSome, naturally, plural } from '../runtime/text.js';
import type { Node } from '../topology/node.js';
import { CLAIM_KEY, describeHolding, holdingsAmong, isAlive, readNodes, type Holding } from './claim.js';
import { NodeClient, WRITES_AT_ONCE } from './node-client.js';
import type { Selection } from './options.js';
import { isTouched, PROGRESS_KEY, progressOf } from './progress.js';
import { readSelection } from './selection.js';

export interface Aborted {
  uncordoned: string[];
  /** Still cordoned, because a command has touched them. */
  touched: string[];
  /** Still cordoned, as they were before the drain. */
  cordonedBefore: string[];
}

function isMarked({ annotations }: Node): boolean {
  return PROGRESS_KEY in annotations || CLAIM_KEY in annotations;
}

/** Gives the runs over these nodes that are alive, having taken all claims from the others. */
async function deposeDead(client: KubeClient, all: Node[], nodes: readonly Node[], clock: Clock): Promise<Holding[]> {
  const holdings = holdingsAmong(all).filter((holding) => holding.nodes.some((node) => nodes.includes(node)));
  const live: Holding[] = [];
  await forEachSettled(holdings, WRITES_AT_ONCE, async (holding) => {
    if (await isAlive(client, holding, clock)) live.push(holding);
    else await new NodeClient(client, clock).depose(holding);
  });
  return live;
}

export async function abortDrains(client: KubeClient, selection: Selection, clock: Clock): Promise<Aborted> {
  const { all, selected } = await readSelection(client, selection);
  const nodes = selected.filter(isMarked);
  const [live] = await deposeDead(client, all, nodes, clock);
  if (live) throw new Error(`${describeHolding(live)}. Interrupt it, or delete its Lease, and then abort`);
  const aborted: Aborted = { uncordoned: [], touched: [], cordonedBefore: [] };
  const nodeClient = new NodeClient(client, clock);
  await forEachSettled(nodes, WRITES_AT_ONCE, async (node) => {
    const after = await nodeClient.abort(node);
    if (!after || !node.isCordoned || !progressOf(node)) return;
    aborted[isTouched(after) ? 'touched' : after.isCordoned ? 'cordonedBefore' : 'uncordoned'].push(node.name);
  });
  for (const names of [aborted.uncordoned, aborted.touched, aborted.cordonedBefore]) names.sort(naturally);
  return aborted;
}

export function describeAborted({ uncordoned, touched, cordonedBefore }: Aborted): string {
  const line = (words: string, names: readonly string[]): string[] =>
    names.length > 0 ? [`${words}: ${names.join(', ')}`] : [];
  return [
    ...(uncordoned.length > 0 ? line('Uncordoned', uncordoned) : ['No node was uncordoned.']),
    ...line('Left cordoned, as before the drain', cordonedBefore),
    ...line('Left cordoned, because the command has run there. Check each, uncordon it, and abort again', touched),
  ].join('\n');
}

/** Removes the annotations and no cordon. Gives lines for the user. */
export async function forgetDrains(client: KubeClient, clock: Clock): Promise<string[]> {
  const nodes = (await readNodes(client)).filter(isMarked);
  const live = await deposeDead(client, nodes, nodes, clock);
  const dead = nodes.filter((node) => !live.some((holding) => holding.nodes.includes(node)));
  const nodeClient = new NodeClient(client, clock);
  await forEachSettled(dead, WRITES_AT_ONCE, (node) => nodeClient.forget(node));
  const cordoned = dead.filter(({ isCordoned }) => isCordoned).map(({ name }) => name);
  return [
    ...(dead.length > 0 ? [`Removed an unfinished drain's annotations from ${plural(dead.length, 'node')}.`] : []),
    ...(cordoned.length > 0 ? [`These are still cordoned: ${listSome(cordoned, 100)}`] : []),
    ...live.map((holding) => `Left alone, since ${describeHolding(holding)}`),
  ];
}
