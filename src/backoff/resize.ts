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

/** Fails with 409 if the pod has changed since we saw the container waiting. */
export async function resize(
  client: KubeClient,
  { namespace, name, uid, resourceVersion }: Identity,
  container: ExitedContainer,
  resources: MemoryChange,
  history: History,
): Promise<void> {
  const query = new URLSearchParams({ fieldManager: managerName(container.name, history) }).toString();
  const list = container.kind === 'regular' ? 'containers' : 'initContainers';
  await client.strategicPatch(`${pathOf(PODS, namespace, name, 'resize')}?${query}`, {
    metadata: { uid, resourceVersion },
    spec: { [list]: [{ name: container.name, resources }] },
  });
}
