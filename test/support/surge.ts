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
  const common = {
    accessModes: [mode],
    capacity: { storage: '1Gi' },
    csi: { driver: 'block.example.com', volumeHandle: name },
  };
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

export const asking = (resources: object) => ({ containers: [{ ...container, resources }] });

export const spreading = (topologyKey = HOST, more = {}) => ({
  topologySpreadConstraints: [{ ...term(topologyKey), maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule', ...more }],
});

export function quota(hard: object, more = {}) {
  return { apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'cap' }, spec: { hard, ...more } };
}

export function storageClass(name: string, provisioner: string, more = {}) {
  return { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', metadata: { name }, provisioner, ...more };
}

export function driver(name: string, attachRequired: boolean) {
  return { apiVersion: 'storage.k8s.io/v1', kind: 'CSIDriver', metadata: { name }, spec: { attachRequired } };
}

export function argoRollout(replicas: number, pod: object, strategy: object) {
  return { ...deployment(replicas, pod, strategy), apiVersion: 'argoproj.io/v1alpha1', kind: 'Rollout' };
}
