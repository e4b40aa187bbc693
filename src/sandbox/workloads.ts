// Sample workloads for the demo, the tests and the benchmarks.
import type { KubeObject } from '../kube/identity.js';
import { CLAIMS, pathOf, STATEFUL_SETS, VOLUMES } from '../kube/resources.js';
import type { Labels } from '../kube/selector.js';
import { forEachSettled } from '../runtime/concurrency.js';
import { ZONE_LABEL } from '../topology/zone.js';
import type { Sandbox } from './sandbox.js';

export function podTemplate(labels: Labels, spec: object = {}): { metadata: { labels: Labels }; spec: object } {
  return { metadata: { labels }, spec: { containers: [{ name: 'main', image: 'example.com/app:1' }], ...spec } };
}

export interface ZonalSet {
  namespace: string;
  name: string;
  zones: readonly string[];
  replicas: number;
  topologyKey?: string;
  /** More of the StatefulSet's spec. */
  spec?: object;
}

/** Gives pod `ordinal` a volume in zone `ordinal % zones.length`. */
export async function addZonalVolume(sandbox: Sandbox, set: ZonalSet, ordinal: number): Promise<void> {
  const { namespace, zones, topologyKey = ZONE_LABEL } = set;
  const claimName = `data-${set.name}-${ordinal}`;
  const volumeName = `${namespace}-${claimName}`;
  const common = { accessModes: ['ReadWriteOnce'], storageClassName: '' };
  const inZone = { key: topologyKey, operator: 'In', values: [zones[ordinal % zones.length]] };
  const { client } = sandbox;
  const claim = await client.create<KubeObject>(pathOf(CLAIMS, namespace), {
    metadata: { name: claimName },
    spec: { ...common, volumeName, resources: { requests: { storage: '1Gi' } } },
  });
  await client.create(pathOf(VOLUMES), {
    metadata: { name: volumeName },
    spec: {
      ...common,
      capacity: { storage: '1Gi' },
      hostPath: { path: `/data/${volumeName}` },
      claimRef: { namespace, name: claimName, uid: claim.metadata?.uid },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [inZone] }] } },
    },
  });
  // This is all that the scheduler asks for, and the volume controller would take seconds to add it.
  const annotations = { 'pv.kubernetes.io/bind-completed': 'yes' };
  await client.mergePatch(pathOf(CLAIMS, namespace, claimName), { metadata: { annotations } });
}

/** One StatefulSet across zones, whose volumes tie each pod to its zone as a broker's disk does. */
export async function addZonalStatefulSet(sandbox: Sandbox, set: ZonalSet): Promise<void> {
  const { namespace, name, replicas } = set;
  await forEachSettled(Array(replicas).keys(), 8, (ordinal) => addZonalVolume(sandbox, set, ordinal));
  const claim = { accessModes: ['ReadWriteOnce'], storageClassName: '', resources: { requests: { storage: '1Gi' } } };
  await sandbox.client.create(pathOf(STATEFUL_SETS, namespace), {
    metadata: { name, labels: { app: name } },
    spec: {
      replicas,
      serviceName: name,
      podManagementPolicy: 'Parallel',
      selector: { matchLabels: { app: name } },
      template: podTemplate({ app: name }),
      volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim }],
      ...set.spec,
    },
  });
}
