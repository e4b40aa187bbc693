// A run names itself on each of its nodes, and repeats its heartbeat on one of them. So whoever may drain a node can
// see who has it, and a write to a node cannot succeed once another run has taken it.
import type { V1Node } from '@kubernetes/client-node';
import { Type, type Static } from 'typebox';
import type { KubeClient } from '../kube/client.js';
import type { Wire } from '../kube/identity.js';
import { NODES, pathOf } from '../kube/resources.js';
import { pause, type Clock } from '../runtime/clock.js';
import { groupBy } from '../runtime/maps.js';
import { listSome, naturally } from '../runtime/text.js';
import { trimNode, type Node } from '../topology/node.js';
import { annotationReader } from './progress.js';

export const CLAIM_KEY = 'zonewarden.io/drain-holder';
const MOST_LEASE_SECONDS = 600;
export const BEATS_PER_LEASE = 8;

const ClaimSchema = Type.Object({
  /** The run, and the name of its Lease. */
  run: Type.String(),
  holder: Type.String(),
  leaseNamespace: Type.Optional(Type.String()),
  leaseSeconds: Type.Number({ maximum: MOST_LEASE_SECONDS }),
  renewedAt: Type.String(),
});
export type Claim = Static<typeof ClaimSchema>;

export const claimOf = annotationReader(ClaimSchema, CLAIM_KEY);

/** Trying again cannot mend it. */
export class FinalError extends Error {}

export class HeldError extends FinalError {
  constructor(claim: Claim, nodes: Node[]) {
    super(describeHolding({ claim, nodes }));
  }
}

export function describeHolding({ claim: { holder, run, leaseNamespace }, nodes }: Holding): string {
  const lease = leaseNamespace === undefined ? '' : `, under Lease ${leaseNamespace}/${run}`;
  return `another drain has ${listSome(nodes.map(({ name }) => name).sort(naturally))}: it is run by ${holder}${lease}`;
}

export interface Holding {
  /** With the latest heartbeat, which is on the first of the nodes. */
  claim: Claim;
  nodes: Node[];
}

export function holdingsAmong(nodes: Iterable<Node>): Holding[] {
  const claimed = [...nodes].flatMap((node) => {
    const claim = claimOf(node);
    return claim ? { node, claim } : [];
  });
  claimed.sort((left, right) => Date.parse(right.claim.renewedAt) - Date.parse(left.claim.renewedAt));
  return [...groupBy(claimed, ({ claim }) => claim.run).values()].flatMap((group) =>
    group[0] ? { claim: group[0].claim, nodes: group.map(({ node }) => node) } : [],
  );
}

/** It lists, since `cleanup` has no right to get a node. */
export async function readNodes(client: KubeClient, query: Record<string, string> = {}): Promise<Node[]> {
  const nodes: Node[] = [];
  await client.each<Wire<V1Node>>(pathOf(NODES), query, (raw) => nodes.push(trimNode(raw)));
  return nodes;
}

/** Watches for a heartbeat for as long as the Lease lasts. It is timed here, so that skew does not matter. */
export async function isAlive(
  client: KubeClient,
  { claim, nodes }: Holding,
  clock: Clock,
  signal?: AbortSignal,
): Promise<boolean> {
  const leaseMs = claim.leaseSeconds * 1000;
  for (const deadline = clock.now() + leaseMs; ; await pause(clock, leaseMs / BEATS_PER_LEASE / 4, signal)) {
    signal?.throwIfAborted();
    const isLast = clock.now() > deadline;
    const [live] = await readNodes(client, { fieldSelector: `metadata.name=${nodes[0]?.name}` });
    if (live?.annotations[CLAIM_KEY] !== nodes[0]?.annotations[CLAIM_KEY]) return true;
    if (isLast) return false;
  }
}
