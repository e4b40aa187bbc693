// Plays three storage drivers, and the kubelet's wait for a volume, around the real binder and attach/detach controller.
import { setTimeout as sleep } from 'node:timers/promises';
import { ignoring } from '../../src/kube/client.js';
import { CLAIMS, CSI_DRIVERS, NODES, pathOf, PODS, STORAGE_CLASSES, VOLUMES } from '../../src/kube/resources.js';
import type { Cluster } from './cluster.js';
import * as make from './surge.js';

const STORAGE = '/apis/storage.k8s.io/v1';
const PROVISIONERS = { block: 'attached.example.com', share: 'share.example.com', local: 'example.com/local-path' };

export async function addStorageClasses({ client }: Cluster) {
  for (const [name, provisioner] of Object.entries(PROVISIONERS)) {
    const volumeBindingMode = name === 'share' ? 'Immediate' : 'WaitForFirstConsumer';
    await client.create(pathOf(STORAGE_CLASSES), make.storageClass(name, provisioner, { volumeBindingMode }));
    if (name !== 'local') await client.create(pathOf(CSI_DRIVERS), make.driver(provisioner, name === 'block'));
  }
}

export async function registerNode({ client }: Cluster, name: string) {
  const annotations = { 'volumes.kubernetes.io/controller-managed-attach-detach': 'true' };
  await client.mergePatch(pathOf(NODES, '', name), { metadata: { annotations } });
  await client.create(`${STORAGE}/csinodes`, {
    metadata: { name },
    spec: { drivers: [{ name: PROVISIONERS.block, nodeID: name }] },
  });
}

async function provision({ client }: Cluster, { metadata: { namespace, name, uid, annotations = {} }, spec }) {
  const { storageClassName } = spec;
  const node = annotations['volume.kubernetes.io/selected-node'];
  if (spec.volumeName || !PROVISIONERS[storageClassName] || (storageClassName !== 'share' && !node)) return;
  const nodeAffinity = { required: { nodeSelectorTerms: [make.having(make.HOST, 'In', node)] } };
  const source =
    storageClassName === 'local'
      ? { csi: undefined, hostPath: { path: '/data' }, nodeAffinity }
      : { csi: { driver: PROVISIONERS[storageClassName], volumeHandle: namespace } };
  const volume = make.volume(namespace, 'ReadWriteOnce', {
    ...source,
    storageClassName,
    claimRef: { namespace, name, uid },
  });
  await client.create(pathOf(VOLUMES), volume).catch(ignoring(409));
}

/** `attaching` are the namespaces whose pods start only once their node has the volume. */
export async function runStorage(cluster: Cluster, attaching: Set<string>) {
  const { client, sandbox } = cluster;
  for (; !sandbox.signal.aborted; await sleep(400)) {
    for (const claim of await client.list(pathOf(CLAIMS))) await provision(cluster, claim);
    for (const { metadata, status } of await client.list(`${STORAGE}/volumeattachments`)) {
      if (!status.attached)
        await client
          .mergePatch(`${STORAGE}/volumeattachments/${metadata.name}/status`, { status: { attached: true } })
          .catch(ignoring(404));
    }
    for (const { metadata, spec } of await client.list(pathOf(PODS), {
      fieldSelector: 'status.phase=Pending,spec.nodeName!=',
    })) {
      if (!attaching.has(metadata.namespace) || metadata.deletionTimestamp) continue;
      const { volumesAttached = [] } = (await client.get(pathOf(NODES, '', spec.nodeName))).status;
      if (volumesAttached.some(({ name }) => name.endsWith(`^${metadata.namespace}`)))
        await sandbox.kubelets.setReady(metadata, true).catch(ignoring(404, 409, 422));
    }
  }
}
