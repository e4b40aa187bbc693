import type { V1Lease } from '@kubernetes/client-node';
import { hasCode, type KubeClient } from '../kube/client.js';
import type { Wire } from '../kube/identity.js';
import { OBJECT_NAME } from '../kube/names.js';
import { LEASES, pathOf, PODS } from '../kube/resources.js';
import { messageOf } from '../runtime/errors.js';
import { duration } from '../runtime/text.js';

export type Liveness = { state: 'running' } | { state: 'notRunning' | 'unknown'; message: string };

// The leader renews every 3 s, and the API server's clock is read to the second.
const OVERDUE_MS = 7000;
// By then another replica would have taken over.
const LAPSED_MS = 20_000;
const PROBE_MS = 3000;
const NO_SUCH_POD = 'zonewarden-liveness-probe';

export function notRunning(cause: string): Liveness {
  return { state: 'notRunning', message: `Zonewarden is not running: ${cause}.` };
}

function unknown(cause: string): Liveness {
  return { state: 'unknown', message: `Zonewarden may not be running: ${cause}.` };
}

/** Judged on the API server's clock alone, which also stamps `managedFields`. */
export function judgeLease(lease: Wire<V1Lease> | undefined, serverTime: number): Liveness {
  if (!lease) return notRunning('no replica has taken its Lease');
  const stamps = lease.metadata?.managedFields?.map(({ time }) => time) ?? [lease.spec?.renewTime];
  const age = serverTime - Math.max(...stamps.map((time) => Date.parse(time ?? '') || 0));
  if (age < OVERDUE_MS) return { state: 'running' };
  const cause = `no replica has renewed its Lease for ${duration(age)}`;
  return age < LAPSED_MS && lease.spec?.holderIdentity ? unknown(cause) : notRunning(cause);
}

export async function livenessByLease(client: KubeClient, ownNamespace: string): Promise<Liveness> {
  try {
    const found = await client.findDated<Wire<V1Lease>>(pathOf(LEASES, ownNamespace, OBJECT_NAME));
    return judgeLease(found?.body, found?.serverTime ?? 0);
  } catch (error) {
    return unknown(
      hasCode(error, 403) ? `you may not read the Lease ${ownNamespace}/${OBJECT_NAME}` : messageOf(error),
    );
  }
}

/** Where evictions fail closed, a dry run for a pod that does not exist shows at once that no replica answers. */
export function failsToAnswer(client: KubeClient, namespace: string): Promise<boolean> {
  const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: NO_SUCH_POD } };
  return client.create(`${pathOf(PODS, namespace, NO_SUCH_POD, 'eviction')}?dryRun=All`, eviction, PROBE_MS).then(
    () => false,
    (error: unknown) => /failed calling webhook "[-.a-z]+\.zonewarden\.io"/.test(messageOf(error)),
  );
}
