import { localEnvironment } from './environment.js';
import { allContainers, type Container, type NodePod, type PodSpec, type RawPod, type Volume } from './pod.js';
import { NotStaticError, type SourceReader } from './sources.js';
import { isAccountVolume, localVolume, type LocalVolume } from './volumes.js';

/** A pod as a kubelet can run it with no API. The manifest lacks the local volumes until they have a folder. */
export interface Copy {
  manifest: RawPod;
  volumes: LocalVolume[];
}

const MOST_MEBIBYTES = 16;
// The kubelet adds the node's name, and makes a file name of the two with the namespace and a UID.
const MOST_NAME_CHARACTERS = 52;
const SHARED_RESOURCES = ['cpu', 'memory', 'ephemeral-storage'];
const DROPPED_ANNOTATIONS = /^(kubernetes\.io\/config\.|kubectl\.kubernetes\.io\/last-applied-configuration$)/;
const DROPPED_FIELDS = [
  'serviceAccount',
  'serviceAccountName',
  'imagePullSecrets',
  'nodeName',
  'nodeSelector',
  'affinity',
  'topologySpreadConstraints',
  'schedulingGates',
  'readinessGates',
  'ephemeralContainers',
] as const;

function copyName({ name, uid }: NodePod): string {
  if (name.length <= MOST_NAME_CHARACTERS) return `${name}-checkpoint`;
  return `${name.slice(0, MOST_NAME_CHARACTERS - 9).replace(/[.-]+$/, '')}-${uid.slice(0, 8)}-checkpoint`;
}

/** The kubelet must find room for the original beside the copy. An absent request would default to the limit. */
function withoutRequests(resources: Container['resources']): Container['resources'] {
  const named = SHARED_RESOURCES.filter((name) => resources?.requests?.[name] ?? resources?.limits?.[name]);
  if (named.length === 0) return resources;
  return {
    ...resources,
    requests: { ...resources?.requests, ...Object.fromEntries(named.map((name) => [name, '0'])) },
  };
}

/**
 * On the host's network a port needs no declaring, and if the copy declared it, the kubelet would reject the original
 * for the clash. That would be the end of a copy that is the API server.
 */
function undeclarePorts(container: Container): void {
  const { ports = [], livenessProbe, readinessProbe, startupProbe, lifecycle } = container;
  for (const handler of [livenessProbe, readinessProbe, startupProbe, lifecycle?.postStart, lifecycle?.preStop]) {
    for (const action of [handler?.httpGet, handler?.tcpSocket]) {
      if (action) action.port = ports.find(({ name }) => name === action.port)?.containerPort ?? action.port;
    }
  }
  delete container.ports;
}

async function localiseVolumes(spec: PodSpec, pod: RawPod, read: SourceReader): Promise<LocalVolume[]> {
  const dropped = new Set(spec.volumes?.filter(isAccountVolume).map(({ name }) => name));
  const kept: Volume[] = [];
  const local: LocalVolume[] = [];
  let bytes = 0;
  for (const volume of (spec.volumes ?? []).filter(({ name }) => !dropped.has(name))) {
    const data = await localVolume(volume, pod, read);
    if (data) local.push(data);
    else kept.push(volume);
    for (const { content } of data?.files ?? []) bytes += content.length;
    if (bytes > MOST_MEBIBYTES * 2 ** 20) {
      throw new NotStaticError(`its volumes hold more than the limit of ${MOST_MEBIBYTES} MiB`);
    }
  }
  spec.volumes = kept;
  for (const container of allContainers(spec)) {
    container.volumeMounts = container.volumeMounts
      ?.filter(({ name }) => !dropped.has(name))
      .map((mount) => (local.some(({ name }) => name === mount.name) ? { ...mount, readOnly: true } : mount));
  }
  return local;
}

/** Throws NotStaticError for a pod that cannot run without the API. */
export async function copyOf(pod: NodePod, markKeys: readonly string[], read: SourceReader): Promise<Copy> {
  const spec = structuredClone(pod.raw.spec) ?? { containers: [] };
  if (spec.resourceClaims?.length) throw new NotStaticError('it has a resource claim, which needs the API');
  if (spec.runtimeClassName) {
    throw new NotStaticError(`a kubelet cannot look up RuntimeClass ${spec.runtimeClassName} without the API`);
  }
  for (const container of allContainers(spec)) {
    container.env = await localEnvironment(container, pod.raw, read);
    delete container.envFrom;
    container.resources = withoutRequests(container.resources);
    if (container.imagePullPolicy !== 'Never') container.imagePullPolicy = 'IfNotPresent';
    if (spec.hostNetwork) undeclarePorts(container);
  }
  const volumes = await localiseVolumes(spec, pod.raw, read);
  for (const field of DROPPED_FIELDS) delete spec[field];
  spec.resources = withoutRequests(spec.resources);
  spec.automountServiceAccountToken = false;
  spec.tolerations = [{ operator: 'Exists' }];
  if (!spec.hostNetwork && /^[-a-z0-9]{1,63}$/.test(pod.name)) spec.hostname ||= pod.name;

  const annotations = Object.entries(pod.raw.metadata?.annotations ?? {}).filter(
    ([key]) => !markKeys.includes(key) && !DROPPED_ANNOTATIONS.test(key),
  );
  const metadata = {
    name: copyName(pod),
    namespace: pod.namespace,
    // With the original's labels, the mirror pod would count in its budgets and repel its replacement.
    labels: { 'zonewarden.io/checkpoint-of': pod.uid },
    annotations: Object.fromEntries(annotations),
  };
  return { manifest: { apiVersion: 'v1', kind: 'Pod', metadata, spec }, volumes };
}

/** Whether the copy holds a host port or a device, so that the kubelet will not admit the original beside it. */
export function excludesOriginal({ spec }: RawPod): boolean {
  return allContainers(spec).some(
    ({ ports = [], resources }) =>
      ports.some(({ hostPort }) => hostPort) ||
      Object.keys(resources?.limits ?? {}).some((name) => !SHARED_RESOURCES.includes(name)),
  );
}
