import type { KubeClient } from '../kube/client.js';
import type { Identity } from '../kube/identity.js';
import { pathOf, PODS } from '../kube/resources.js';
import type { ExitedContainer } from './exits.js';
import type { History } from './history.js';
import { bytesOf } from '../kube/quantity.js';
import { managerName } from './resize-record.js';

export interface MemoryChange {
  requests: { memory: string };
  limits?: { memory: string };
  isDown?: boolean;
}

/**
 * One more byte of memory request. The limit follows where the request equals it or would reach it, which keeps the
 * QoS class. `undefined` if a quantity cannot be read.
 */
export function oneByteMore({ request = '0', limit = '0' }: ExitedContainer['memory']): MemoryChange | undefined {
  const [requested, most] = [bytesOf(request), bytesOf(limit)];
  if (requested === undefined || most === undefined) return undefined;
  const requests = { memory: `${requested + 1n}` };
  // A limit of 0 is no limit, and must not become one byte.
  return most > 0n && requested + 1n >= most ? { requests, limits: { memory: `${most + 1n}` } } : { requests };
}

// Below this a container is stepped up, so that it never comes back to a value, or runs out of them.
const LEAST_TO_STEP_DOWN = 1024n * 1024n;

/** One byte less, which takes nothing from a quota. Only a Guaranteed pod's limit must follow, to keep its class. */
export function oneByteLess(
  { request = '0' }: ExitedContainer['memory'],
  isGuaranteed: boolean,
): MemoryChange | undefined {
  const requested = bytesOf(request);
  if (requested === undefined || requested < LEAST_TO_STEP_DOWN) return undefined;
  const requests = { memory: `${requested - 1n}` };
  return { requests, ...(isGuaranteed && { limits: requests }), isDown: true };
}

/** Fails with 409 if the pod has changed since we saw the container waiting. */
export async function resize(
  client: KubeClient,
  { namespace, name, uid, resourceVersion }: Identity,
  container: ExitedContainer,
  { requests, limits }: MemoryChange,
  history: History,
): Promise<void> {
  const query = new URLSearchParams({ fieldManager: managerName(container.name, history) }).toString();
  const list = container.kind === 'regular' ? 'containers' : 'initContainers';
  await client.strategicPatch(`${pathOf(PODS, namespace, name, 'resize')}?${query}`, {
    metadata: { uid, resourceVersion },
    spec: { [list]: [{ name: container.name, resources: { requests, limits } }] },
  });
}
