import { ignoring, type KubeClient, type Page, type Retries } from '../../kube/client.js';
import { pathOf, PODS, ZONE_LEDGERS } from '../../kube/resources.js';
import { OwnerReader, type OwnerReading } from '../../topology/owner-reader.js';
import { trimPod, type OwnerRef, type RawPod } from '../../topology/pod.js';
import { emptyLedger, LEDGER_NAME, trimLedger, type Ledger } from '../ledger.js';
import type { LivePod } from '../policy/approval-round.js';

/** Every live call that the ledger protocol makes. */
export interface BudgetClient {
  readPod(namespace: string, name: string, retries?: Retries): Promise<LivePod | undefined>;
  /** The first page of the namespace's pods, by a consistent read. */
  listPods?(namespace: string, retries?: Retries): Promise<Map<string, LivePod>>;
  readOwner: (namespace: string, owner: OwnerRef) => Promise<OwnerReading>;
  /** The same, on connections that no approval uses. */
  pollOwner?: BudgetClient['readOwner'];
  /** Where the pods' history stands, by a consistent read. */
  readPodsVersion(namespace: string): Promise<string>;
  readLedger(namespace: string): Promise<Ledger>;
  /** Writes only if the stored ledger still has this resourceVersion. Gives `undefined` if it has not. */
  writeLedger(ledger: Ledger, options?: Retries & { isDryRun?: boolean }): Promise<Ledger | undefined>;
}

type RawLedger = Parameters<typeof trimLedger>[0];

// Short enough that a dead connection does not hold up a namespace's queue for long.
const TIMEOUT_MS = 5000;
// The answer is parsed in one go.
export const MOST_LISTED = 200;

export function budgetClient(given: KubeClient): BudgetClient {
  const client = given.on('approvals');
  const [owners, polled] = [new OwnerReader(client), new OwnerReader(given.on('lookUps'))];
  return {
    async readPod(namespace, name, retries) {
      const found = await client.findDated<RawPod>(pathOf(PODS, namespace, name), TIMEOUT_MS, retries);
      return found && { pod: trimPod(found.body), serverTime: found.serverTime };
    },
    async listPods(namespace, retries) {
      const path = `${pathOf(PODS, namespace)}?limit=${MOST_LISTED}`;
      const { body, serverTime = 0 } = (await client.findDated<Page<RawPod>>(path, TIMEOUT_MS, retries)) ?? {};
      return new Map(body?.items.map((raw) => trimPod(raw)).map((pod) => [pod.name, { pod, serverTime }]));
    },
    readOwner: (namespace, owner) => owners.read(namespace, owner),
    pollOwner: (namespace, owner) => polled.read(namespace, owner),
    readPodsVersion: async (namespace) =>
      (await given.get<Page<unknown>>(`${pathOf(PODS, namespace)}?limit=1`)).metadata.resourceVersion,
    async readLedger(namespace) {
      const raw = await client.find<RawLedger>(pathOf(ZONE_LEDGERS, namespace, LEDGER_NAME));
      return raw ? trimLedger(raw) : emptyLedger(namespace);
    },
    async writeLedger({ namespace, name, resourceVersion, spec }, { isDryRun, ...retries } = {}) {
      // A write's cost grows with the reservations. This spares the API server a strict parse, and tracking who owns them.
      const query = `?fieldValidation=Ignore${isDryRun ? '&dryRun=All' : ''}`;
      const { apiVersion, kind } = ZONE_LEDGERS;
      const object = { apiVersion, kind, metadata: { namespace, name, resourceVersion, managedFields: [{}] }, spec };
      const written = resourceVersion
        ? await client
            .replace<RawLedger>(pathOf(ZONE_LEDGERS, namespace, name) + query, object, TIMEOUT_MS, retries)
            .catch(ignoring(404, 409))
        : await client
            .create<RawLedger>(pathOf(ZONE_LEDGERS, namespace) + query, object, TIMEOUT_MS, retries)
            .catch(ignoring(409));
      return written && trimLedger(written);
    },
  };
}
