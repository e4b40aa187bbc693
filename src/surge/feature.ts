import type { Feature, FeatureContext } from '../feature/feature.js';
import { CLAIMS, VOLUMES } from '../kube/resources.js';
import type { SurgeSettings } from './settings.js';
import { trimClaim, trimVolume } from './storage.js';
import { emptyView } from './view.js';
import { SurgeWebhook } from './webhook.js';

/** Wires up the surge rules: their watches and their webhook. */
export function surgeFeature(context: FeatureContext<SurgeSettings>): Feature {
  context.reads('nodes', 'namespaces', 'pods');
  const view = emptyView(context.topology, true);
  context.watches.add({ resource: CLAIMS, into: view.claims, trim: trimClaim });
  context.watches.add({ resource: VOLUMES, into: view.volumes, trim: trimVolume });
  return { webhooks: { surge: new SurgeWebhook(context, view) } };
}
