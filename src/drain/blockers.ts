// What would hold a drain for good.
import type { V1NodeSelector, V1PersistentVolume, V1Pod } from '@kubernetes/client-node';
import { Ahead, describeLasting, judge, type Obstacle } from '../budget/index.js';
import { ignoring, type KubeClient } from '../kube/client.js';
import { identityOf, type Wire } from '../kube/identity.js';
import { pathOf, VOLUMES, PODS } from '../kube/resources.js';
import { forEachSettled } from '../runtime/concurrency.js';
import { entryOf } from '../runtime/maps.js';
import { listSome } from '../runtime/text.js';
import { nodeFilter } from '../topology/node-fit.js';
import type { Node } from '../topology/node.js';
import { isLeaving, type Pod } from '../topology/pod.js';
import { nameOf } from './pods.js';
import { hasOthersCordon } from './progress.js';
import type { DrainView } from './view.js';

export interface Blocker {
  reason: Obstacle['reason'] | 'NowhereToGo';
  cause: string;
  remedy: string;
  pods: string[];
}

/** By claim. Without the right to list volumes, a pod is taken to have none that binds it. */
async function volumeAffinities(client: KubeClient): Promise<Map<string, V1NodeSelector>> {
  const affinities = new Map<string, V1NodeSelector>();
  await client
    .each<Wire<V1PersistentVolume>>(pathOf(VOLUMES), {}, ({ spec, status }) => {
      const [claim, affinity] = [spec?.claimRef, spec?.nodeAffinity?.required];
      if (claim && affinity && status?.phase !== 'Released')
        affinities.set(`${claim.namespace}/${claim.name}`, affinity);
    })
    .catch(ignoring(403));
  return affinities;
}

/** The pods whose replacements no node will take, by its labels and taints. */
async function stranded(client: KubeClient, view: DrainView, nodes: readonly Node[]): Promise<Pod[]> {
  const { topology, options } = view;
  const affinities = await volumeAffinities(client);
  const selected = new Set(view.nodes().map(({ uid }) => uid));
  const hosts = [...topology.nodes.all()].flatMap((node) => {
    if (!selected.has(node.uid)) return node.isDown ? [] : node;
    const taints = node.taints.filter(({ key }) => !key.startsWith('node.kubernetes.io/'));
    return options.uncordon && !hasOthersCordon(node)
      ? { ...node, taints, isCordoned: false }
      : { ...node, isCordoned: true };
  });
  const found: Pod[] = [];
  const ahead = new Ahead(view.state, true);
  await forEachSettled(nodes, 4, async (node) => {
    const moving = view
      .podsToMove(node)
      .filter((pod) => pod.owner && pod.ready && !isLeaving(pod) && !view.ignoresCordon(pod));
    const hostsOf = new Map<string, Node[]>();
    if (moving.length > 0)
      await client.each<Wire<V1Pod>>(pathOf(PODS), { fieldSelector: `spec.nodeName=${node.name}` }, (raw) => {
        const { namespace, uid } = identityOf(raw);
        const claims = (raw.spec?.volumes ?? []).map(
          (volume) => `${namespace}/${volume.persistentVolumeClaim?.claimName}`,
        );
        const ofVolumes = claims.flatMap((claim) => affinities.get(claim) ?? []);
        hostsOf.set(
          uid,
          hosts.filter(nodeFilter({ kind: 'Deployment', pod: { ...raw.spec, nodeName: undefined } }, ofVolumes)),
        );
      });
    const homeless = moving.filter(({ uid }) => hostsOf.get(uid)?.every(({ name }) => name === node.name));
    for (const pod of homeless) {
      // Its own node comes back only once it is empty, which takes all such pods of the workload down together.
      const together = homeless.filter(({ owner }) => owner?.uid === pod.owner?.uid).length;
      const { room, isReplacing } = judge(view.state, pod, { as: 'evict', ahead });
      if (hostsOf.get(pod.uid)?.length === 0 || isReplacing || (room > 0 && together > room)) found.push(pod);
    }
  });
  return found;
}

export async function blockersOf(client: KubeClient, view: DrainView, nodes: readonly Node[]): Promise<Blocker[]> {
  const ahead = new Ahead(view.state);
  const blockers = new Map<string, Blocker>();
  for (const pod of nodes.flatMap((node) => view.podsToMove(node))) {
    for (const obstacle of judge(view.state, pod, { as: 'evict', ahead }).obstacles.filter(({ lasting }) => lasting)) {
      const blocker = { reason: obstacle.reason, ...describeLasting(obstacle), pods: [] };
      entryOf(blockers, `${pod.namespace} ${blocker.cause}`, () => blocker).pods.push(nameOf(pod));
    }
  }
  const pods = (await stranded(client, view, nodes)).map(nameOf).sort();
  if (pods.length === 0) return [...blockers.values()];
  const remedy = `Add or uncordon a node that fits them${view.options.uncordon ? '' : ', or add --uncordon'}.`;
  return [
    ...blockers.values(),
    { reason: 'NowhereToGo', cause: 'their replacements have nowhere to go', remedy, pods },
  ];
}

export function describeBlockers(blockers: readonly Blocker[]): string {
  return blockers.map(({ pods, cause, remedy }) => `\n  ${listSome(pods, 3)}: ${cause}. ${remedy}`).join('');
}
