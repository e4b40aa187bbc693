// Manifests for the tests of the surge rules.
export const HOST = 'kubernetes.io/hostname';
export const ZONE = 'topology.kubernetes.io/zone';
const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';

const container = { name: 'main', image: 'example.com/app:1' };

function workload(kind: string, pod: object, spec: object, metadata: object) {
  const labels = { app: 'web' };
  const template = { metadata: { labels }, spec: { containers: [container], ...pod } };
  return {
    apiVersion: 'apps/v1',
    kind,
    metadata: { name: 'web', ...metadata },
    spec: { selector: { matchLabels: labels }, template, ...spec },
  };
}

export const rolling = (maxSurge, maxUnavailable) => ({ rollingUpdate: { maxSurge, maxUnavailable } });

export function deployment(replicas: number, pod = {}, strategy?: object, metadata = {}) {
  return workload('Deployment', pod, { replicas, strategy }, metadata);
}

export function daemonSet(pod = {}, updateStrategy: object = rolling(1, 0), metadata = {}) {
  return workload('DaemonSet', pod, { updateStrategy }, metadata);
}

export const port = (hostPort = 443, more = {}) => ({
  containers: [{ ...container, ports: [{ containerPort: hostPort, hostPort, ...more }] }],
});

export const initPort = (hostPort: number, restartPolicy?: string) => ({
  initContainers: [{ ...port(hostPort).containers[0], name: 'init', restartPolicy }],
});

export const term = (topologyKey = HOST, more = {}) => ({
  topologyKey,
  labelSelector: { matchLabels: { app: 'web' } },
  ...more,
});

export const antiAffinity = (...terms: object[]) => ({ affinity: { podAntiAffinity: { [REQUIRED]: terms } } });
export const podAffinity = (...terms: object[]) => ({ affinity: { podAffinity: { [REQUIRED]: terms } } });
export const nodeAffinity = (...nodeSelectorTerms: object[]) => ({
  affinity: { nodeAffinity: { [REQUIRED]: { nodeSelectorTerms } } },
});
export const having = (key: string, operator: string, ...values: string[]) => ({
  matchExpressions: [{ key, operator, values }],
});

export const mounts = (claimName = 'data') => ({ volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }] });

export function claim(mode: string, spec = {}) {
  const common = { accessModes: [mode], resources: { requests: { storage: '1Gi' } } };
  return { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'data' }, spec: { ...common, ...spec } };
}

export function volume(name: string, mode: string, spec = {}) {
  const common = { accessModes: [mode], capacity: { storage: '1Gi' }, hostPath: { path: `/data/${name}` } };
  return { apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name }, spec: { ...common, ...spec } };
}

/** A pod of some other workload, already on its node. */
export function neighbour(nodeName: string, pod = {}, metadata = {}) {
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: `other-${nodeName}`, labels: { app: 'other' }, ...metadata },
    spec: { nodeName, containers: [container], ...pod },
  };
}
