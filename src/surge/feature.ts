import { onLeader } from '../feature/controller.js';
import type { Feature, FeatureContext } from '../feature/feature.js';
import { CLAIMS, CSI_DRIVERS, QUOTAS, STORAGE_CLASSES, VOLUMES } from '../kube/resources.js';
import { LateClaims } from './late-claims.js';
import { overlapObstacle } from './overlap.js';
import { trimQuota } from './quota.js';
import { RepairWebhook } from './repair.js';
import type { SurgeSettings } from './settings.js';
import { trimClaim, trimDriver, trimStorageClass, trimVolume } from './storage.js';
import { emptyView } from './view.js';
import { SurgeWebhook } from './webhook.js';

const LATE_CLAIMS_MS = 2000;

/** Wires up the surge rules: their watches and their webhook. */
export function surgeFeature(
  context: FeatureContext<SurgeSettings>,
): Feature & { overlapObstacle: (deployment: object) => string | undefined } {
  context.reads('nodes', 'namespaces', 'pods');
  const view = emptyView(context.topology, true);
  context.watches.add({ resource: CLAIMS, into: view.claims, trim: trimClaim, isLeisurely: true });
  context.watches.add({ resource: VOLUMES, into: view.volumes, trim: trimVolume, isLeisurely: true });
  context.watches.add({ resource: STORAGE_CLASSES, into: view.classes, trim: trimStorageClass, isLeisurely: true });
  context.watches.add({ resource: CSI_DRIVERS, into: view.drivers, trim: trimDriver, isLeisurely: true });
  context.watches.add({ resource: QUOTAS, into: view.quotas, trim: trimQuota, isLeisurely: true });
  const surge = new SurgeWebhook(context, view);
  const lateClaims = new LateClaims(context, view);
  return {
    overlapObstacle: (deployment) => overlapObstacle(view, context.settings(), deployment),
    webhooks: { surge, surgeRepair: new RepairWebhook(context, surge) },
    controllers: [
      { ...onLeader('late claims', LATE_CLAIMS_MS, () => lateClaims.run()), standBy: () => lateClaims.standBy() },
    ],
  };
}
