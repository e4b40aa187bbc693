import { ignoring, type KubeClient } from './client.js';
import type { Identity } from './identity.js';
import { pathOf, type Resource } from './resources.js';

/**
 * Replaces a custom resource's status. Gives false if the object has changed or gone, in which case the watch
 * brings the news and the status is worked out again.
 */
export async function writeStatus(
  client: KubeClient,
  resource: Resource,
  { namespace, name, resourceVersion }: Identity,
  status: object,
): Promise<boolean> {
  const { apiVersion, kind } = resource;
  const object = { apiVersion, kind, metadata: { namespace, name, resourceVersion }, status };
  const path = pathOf(resource, namespace, name, 'status');
  return (await client.replace(path, object).catch(ignoring(404, 409))) !== undefined;
}
