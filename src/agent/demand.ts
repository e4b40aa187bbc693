// What the controller of a pod that has gone wants now.
import { hasCode } from '../kube/client.js';
import type { KubeObject } from '../kube/identity.js';
import { DAEMON_SETS, DEPLOYMENTS, pathOf, PODS, REPLICA_SETS, STATEFUL_SETS } from '../kube/resources.js';
import { matches, type LabelSelector } from '../kube/selector.js';
import { CALL_TIMEOUT_MS } from './api-servers.js';
import type { Checkpoint } from './format.js';
import { hasStayedUp, isLive, isReady, type RawPod, lineageOf } from './pod.js';
import type { Session } from './session.js';

/** `met`: it wants no more than it has. `short`: some pod of it serves. `abandoned`: none does. */
export type Demand = 'met' | 'short' | 'abandoned';

interface Owner extends KubeObject {
  spec: { replicas?: number; ordinals?: { start?: number }; selector: LabelSelector };
  status?: { desiredNumberScheduled?: number };
}

const OWNERS = [DAEMON_SETS, DEPLOYMENTS, STATEFUL_SETS, REPLICA_SETS];

export function demandOf(
  owner: Owner | undefined,
  pods: readonly RawPod[],
  terms: { node: string; podName?: string; proofMs: number; now: number },
): Demand {
  const { node, podName, proofMs, now } = terms;
  const wanted = owner?.metadata?.deletionTimestamp
    ? 0
    : (owner?.spec.replicas ?? owner?.status?.desiredNumberScheduled ?? 0);
  const place = Number(podName?.split('-').at(-1)) - (owner?.spec.ordinals?.start ?? 0);
  // A StatefulSet has scaled it away.
  if (place < 0 || place >= wanted) return 'met';
  const live = pods.filter(isLive);
  // One on this node may be Ready only because the copy answers its probes.
  const elsewhere = live.filter(({ spec }) => spec?.nodeName !== undefined && spec.nodeName !== node);
  if (elsewhere.filter((pod) => hasStayedUp(pod, proofMs, now)).length >= wanted) return 'met';
  // A StatefulSet's pod must never run in two places.
  if (elsewhere.some(({ metadata }) => metadata?.name === podName)) return 'met';
  return live.some(isReady) ? 'short' : 'abandoned';
}

/** Undefined for an owner of another kind, or one that we may not read. */
export async function readDemand(
  { client, node }: Session,
  { lineage = '' }: Checkpoint,
  terms: { proofMs: number; now: number },
): Promise<Demand | undefined> {
  const [namespace, kind, name, podName] = lineage.split('/');
  const resource = OWNERS.find((each) => each.kind === kind);
  if (!resource) return undefined;
  try {
    const owner = (await client.findDated<Owner>(pathOf(resource, namespace, name), CALL_TIMEOUT_MS))?.body;
    if (!owner) return 'met';
    const { selector } = owner.spec;
    const labelSelector = Object.entries(selector.matchLabels ?? {}).map((pair) => pair.join('='));
    const query = new URLSearchParams({ labelSelector: labelSelector.join() }).toString();
    const { items } = await client.get<{ items: RawPod[] }>(`${pathOf(PODS, namespace)}?${query}`, CALL_TIMEOUT_MS);
    const isOwn = (pod: RawPod): boolean =>
      matches(selector, pod.metadata?.labels ?? {}) && lineageOf(pod)?.split('/')[2] === name;
    return demandOf(owner, items.filter(isOwn), { ...terms, node, podName });
  } catch (error) {
    // A failed read must neither start a copy nor lose a checkpoint.
    return hasCode(error, 403) ? undefined : 'short';
  }
}
