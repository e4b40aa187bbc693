// A small server stands in for the brokers' own, and says where their partitions are.
import { once } from 'node:events';
import http from 'node:http';
import { evict } from '../kube/eviction.js';
import { waitFor } from '../runtime/clock.js';
import { freePort, LOOPBACK } from './ports.js';
import type { Sandbox } from './sandbox.js';
import type { Witness } from './witness.js';

// The first two are in one zone.
const BROKERS = ['kafka-2', 'kafka-5', 'kafka-0'];

/** Gives the budget's `copies`. */
export async function servePartitions(sandbox: Sandbox): Promise<object[]> {
  const page = JSON.stringify(BROKERS.map((broker) => ({ topic: 'orders', broker })));
  const port = await freePort();
  const server = http.createServer((_request, response) => response.end(page)).listen(port, LOOPBACK);
  await once(server, 'listening');
  sandbox.onStop(() => server.close());
  return [{ name: 'topic', httpGet: { port }, field: '[*]', groupBy: ['topic'], member: 'broker', minAvailable: 2 }];
}

/** Asks for the second of the two while the first is down, and gives that refusal. */
export function oneAfterTheOther({ client }: Sandbox, namespace: string, witness: Witness): Promise<string> {
  const ask = async (): Promise<string | undefined> => {
    for (const pod of witness.podsIn('zone-c').filter(({ name }) => BROKERS.includes(name))) {
      const answer = await evict(client, { namespace, name: pod.name }, { dryRun: ['All'] });
      const refusal = /budget \S+ topic .* copies \(kafka-[25] is .*/.exec('message' in answer ? answer.message : '');
      if (refusal) return refusal[0];
    }
    return undefined;
  };
  return waitFor('the copies to hold a pod', ask, 180_000);
}
