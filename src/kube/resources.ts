export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
}

function resource(apiVersion: string, kind: string, plural = `${kind.toLowerCase()}s`): Resource {
  return { apiVersion, kind, plural };
}

export const API_GROUP = 'zonewarden.io';

export const PODS = resource('v1', 'Pod');
export const NODES = resource('v1', 'Node');
export const NAMESPACES = resource('v1', 'Namespace');
export const EVENTS = resource('v1', 'Event');
export const SECRETS = resource('v1', 'Secret');
export const CONFIG_MAPS = resource('v1', 'ConfigMap');
export const SERVICE_ACCOUNTS = resource('v1', 'ServiceAccount');
export const SERVICES = resource('v1', 'Service');
export const VOLUMES = resource('v1', 'PersistentVolume');
export const CLAIMS = resource('v1', 'PersistentVolumeClaim');
export const QUOTAS = resource('v1', 'ResourceQuota');
export const STORAGE_CLASSES = resource('storage.k8s.io/v1', 'StorageClass', 'storageclasses');
export const CSI_DRIVERS = resource('storage.k8s.io/v1', 'CSIDriver');
export const ARGO_ROLLOUTS = resource('argoproj.io/v1alpha1', 'Rollout');
export const STATEFUL_SETS = resource('apps/v1', 'StatefulSet');
export const DEPLOYMENTS = resource('apps/v1', 'Deployment');
export const REPLICA_SETS = resource('apps/v1', 'ReplicaSet');
export const DAEMON_SETS = resource('apps/v1', 'DaemonSet');
export const JOBS = resource('batch/v1', 'Job');
export const LEASES = resource('coordination.k8s.io/v1', 'Lease');
export const BUILT_IN_BUDGETS = resource('policy/v1', 'PodDisruptionBudget');
export const VALIDATING_WEBHOOKS = resource('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration');
export const MUTATING_WEBHOOKS = resource('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration');
export const BACKOFF_POLICIES = resource(`${API_GROUP}/v1`, 'BackoffPolicy', 'backoffpolicies');
export const ZONE_BUDGETS = resource(`${API_GROUP}/v1`, 'ZoneDisruptionBudget');
export const ZONE_ROLLOUTS = resource(`${API_GROUP}/v1`, 'ZoneRollout');
export const ZONE_POLICIES = resource(`${API_GROUP}/v1`, 'ZonePolicy', 'zonepolicies');
export const ZONE_LEDGERS = resource(`${API_GROUP}/v1`, 'ZoneLedger');

/** Other texts would change which path is meant, even when encoded. */
export function isName(text: string): boolean {
  return text !== '.' && text !== '..' && !text.includes('/') && text.isWellFormed();
}

function segment(text: string): string {
  if (!isName(text)) throw new Error(`"${text}" is not a name`);
  return encodeURIComponent(text);
}

export function groupPath(apiVersion: string): string {
  return `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion.split('/').map(segment).join('/')}`;
}

/** An empty namespace means a cluster-scoped object, or a list across namespaces. */
export function pathOf(resource: Resource, namespace = '', name = '', subresource = ''): string {
  const segments = [...(namespace ? ['namespaces', namespace] : []), resource.plural, name, subresource];
  return `${groupPath(resource.apiVersion)}/${segments.filter(Boolean).map(segment).join('/')}`;
}
