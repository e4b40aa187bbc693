// A cluster has one installation, as it has one set of CRDs. So the chart's objects have fixed names.
export const DEFAULT_NAMESPACE = 'zonewarden-system';
/** The ConfigMap, the Service, the ServiceAccount, the Lease and the webhook configurations. */
export const OBJECT_NAME = 'zonewarden';

/** The name that the API server expects in the certificate of a webhook behind our Service. */
export function serviceHost(namespace: string): string {
  return `${OBJECT_NAME}.${namespace}.svc`;
}
