import { ignoring, type KubeClient } from '../kube/client.js';
import { DEPLOYMENTS, NODES, pathOf, PODS, REPLICA_SETS } from '../kube/resources.js';
import { listSome, plural } from '../runtime/text.js';
import { trimNode } from '../topology/node.js';
import { ASKED, isTerminating, trimPod, type RawPod } from '../topology/pod.js';
import { Topology } from '../topology/topology.js';
import { trimWorkload, type RawWorkload } from '../topology/workload.js';
import { tidy } from './tidy.js';

async function readNamespace(client: KubeClient, namespace: string): Promise<Topology> {
  const topology = new Topology();
  const { nodes, deployments, replicaSets, pods } = topology;
  await client.each<object>(pathOf(NODES), {}, (raw) => nodes.put(trimNode(raw)));
  await client.each<RawWorkload>(pathOf(DEPLOYMENTS, namespace), {}, (raw) => deployments.put(trimWorkload(raw)));
  await client.each<RawWorkload>(pathOf(REPLICA_SETS, namespace), {}, (raw) => replicaSets.put(trimWorkload(raw)));
  await client.each<RawPod>(pathOf(PODS, namespace), {}, (raw) => pods.put(trimPod(raw)));
  topology.close();
  return topology;
}

/** For `cleanup`. Gives lines for the user. */
export async function endReplacements(client: KubeClient, now: number): Promise<string[]> {
  // With the chart's budgets.replaceFirst off, its Job has no right to these.
  const asked = await client.list<RawPod>(pathOf(PODS), { labelSelector: ASKED }).catch(ignoring(403));
  const [ended, left]: [string[], string[]] = [[], []];
  for (const namespace of new Set(asked?.map(({ metadata }) => metadata?.namespace ?? ''))) {
    const topology = await readNamespace(client, namespace);
    for (const pod of topology.pods.all()) {
      if (!(ASKED in pod.labels) || isTerminating(pod)) continue;
      const outcome = await tidy(client, topology, pod, now).catch(ignoring(403));
      (outcome === 'done' ? ended : left).push(`${namespace}/${pod.name}`);
    }
  }
  const lines = ended.length > 0 ? [`Ended the replacement of ${plural(ended.length, 'pod')}.`] : [];
  const advice = 'These pods were being replaced and still serve. Delete them once their Deployments are whole';
  return left.length > 0 ? [...lines, `${advice}: ${listSome(left, 50)}`] : lines;
}
