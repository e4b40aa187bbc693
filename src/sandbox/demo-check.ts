// A ConfigMap stands in for the status that an operator would keep.
import type { KubeClient } from '../kube/client.js';
import { evict } from '../kube/eviction.js';
import { CONFIG_MAPS, pathOf } from '../kube/resources.js';
import { waitFor } from '../runtime/clock.js';
import type { Witness } from './witness.js';

const NAME = 'kafka-health';
const PATIENCE_MS = 120_000;

export const CHECK_VALUES = {
  checks: { objects: [{ apiGroup: '', kind: CONFIG_MAPS.kind, resource: CONFIG_MAPS.plural }] },
};

export const IN_SYNC = {
  name: 'in-sync',
  object: { apiVersion: CONFIG_MAPS.apiVersion, kind: CONFIG_MAPS.kind, name: NAME },
  expect: { field: 'data.underReplicated', in: ['0'] },
};

export async function addHealthReport(client: KubeClient, namespace: string): Promise<void> {
  await client.create(pathOf(CONFIG_MAPS, namespace), { metadata: { name: NAME }, data: { underReplicated: '0' } });
}

/** Has the first zone lag until the check alone is seen to hold another back. Gives that refusal. */
export async function lagBehindOnce(client: KubeClient, namespace: string, witness: Witness): Promise<string> {
  const report = (underReplicated: string): Promise<unknown> =>
    client.mergePatch(pathOf(CONFIG_MAPS, namespace, NAME), { data: { underReplicated } });
  const first = await waitFor('a zone to open', () => witness.order[0], PATIENCE_MS);
  await report('12');
  const name = witness.podsIn([...witness.sizes.keys()].find((zone) => zone !== first) ?? '')[0]?.name;
  const ask = async (): Promise<string | undefined> => {
    const answer = await evict(client, { namespace, name: name ?? '' }, { dryRun: ['All'] });
    return /budget \S+ check .* reports .*/.exec('message' in answer ? answer.message : '')?.[0];
  };
  const refusal = await waitFor('the check to hold the next zone', ask, PATIENCE_MS);
  await report('0');
  return refusal;
}
