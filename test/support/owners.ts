import type { Cluster } from './cluster.js';

const DEFINITIONS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';

/** An operator's own kind of owner, with or without a scale subresource. The first version is the one stored. */
export async function addOwnerKind(
  cluster: Cluster,
  kind: string,
  isScalable: boolean,
  { group = 'example.com', versions = ['v1'] } = {},
) {
  const plural = `${kind.toLowerCase()}s`;
  const scale = { specReplicasPath: '.spec.replicas', statusReplicasPath: '.status.replicas' };
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const common = { served: true, schema, subresources: isScalable ? { scale } : {} };
  const name = `${plural}.${group}`;
  await cluster.client.create(DEFINITIONS, {
    metadata: { name },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: versions.map((version, index) => ({ name: version, storage: index === 0, ...common })),
    },
  });
  await cluster.sandbox.kubectl(['wait', '--for=condition=Established', `crd/${name}`]);
  return { apiVersion: `${group}/${versions.at(-1)}`, kind, plural, definition: `${DEFINITIONS}/${name}` };
}

export function referenceTo({ apiVersion, kind, metadata: { name, uid } }) {
  return { apiVersion, kind, name, uid, controller: true };
}
