// A cluster has one installation, as it has one set of CRDs. So the chart's objects have fixed names.
export const DEFAULT_NAMESPACE = 'zonewarden-system';
/** The ConfigMap, the Service, the ServiceAccount, the Lease and the webhook configurations. */
export const OBJECT_NAME = 'zonewarden';
