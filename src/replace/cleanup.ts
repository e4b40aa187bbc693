import type { V1Pod } from '@kubernetes/client-node';
import { ignoring, type KubeClient } from '../kube/client.js';
import type { Wire } from '../kube/identity.js';
import { DEPLOYMENTS, NODES, pathOf, PODS, REPLICA_SETS } from '../kube/resources.js';
import { listSome, plural } from '../runtime/text.js';
import { trimNode } from '../topology/node.js';
import { ASKED, isTerminating, trimPod } from '../topology/pod.js';
import { Topology } from '../topology/topology.js';
import { trimWorkload, type RawWorkload } from '../topology/workload.js';
import { tidy } from './tidy.js';

async function readNamespace(client: KubeClient, namespace: string): Promise<Topology> {
  const topology = new Topology();
  await client.each<object>(pathOf(NODES), {}, (raw) => topology.nodes.put(trimNode(raw)));
  await client.each<RawWorkload>(pathOf(DEPLOYMENTS, namespace), {}, (raw) =>
    topology.deployments.put(trimWorkload(raw)),
  );
  await client.each<RawWorkload>(pathOf(REPLICA_SETS, namespace), {}, (raw) =>
    topology.replicaSets.put(trimWorkload(raw)),
  );
  await client.each<Wire<V1Pod>>(pathOf(PODS, namespace), {}, (raw) => topology.pods.put(trimPod(raw)));
  topology.close();
  return topology;
}

/** For `cleanup`. Gives lines for the user. */
export async function endReplacements(client: KubeClient, now: number): Promise<string[]> {
  // With the chart's budgets.replaceFirst off, its Job has no right to these.
  const asked = await client.list<Wire<V1Pod>>(pathOf(PODS), { labelSelector: ASKED }).catch(ignoring(403));
  const [ended, left]: [string[], string[]] = [[], []];
  for (const namespace of new Set(asked?.map(({ metadata }) => metadata?.namespace ?? ''))) {
    const topology = await readNamespace(client, namespace);
    for (const pod of topology.pods.all()) {
      if (!(ASKED in pod.labels) || isTerminating(pod)) continue;
      const outcome = await tidy(client, topology, pod, now).catch(ignoring(403));
      (outcome === 'done' ? ended : left).push(`${namespace}/${pod.name}`);
    }
  }
  return [
    ...(ended.length > 0 ? [`Ended the replacement of ${plural(ended.length, 'pod')}.`] : []),
    ...(left.length > 0
      ? [
          `These pods were being replaced and still serve. Delete them once their Deployments are whole: ${listSome(left, 50)}`,
        ]
      : []),
  ];
}
