import type { Feature, FeatureContext } from '../feature/feature.js';
import { lastPodWebhook } from './last-pod.js';
import type { CheckpointSettings } from './settings.js';
import { markPod } from './webhook.js';

export function checkpointFeature({ settings, topology }: FeatureContext<CheckpointSettings>): Feature {
  return {
    webhooks: {
      // It goes by the pods that budgets have watched.
      lastPod: lastPodWebhook(topology, settings),
      checkpoint: {
        review: (request) => markPod(request, settings()),
        fallback: (_request, reason, cause) => ({
          verdict: 'warned',
          reason,
          warnings: [`zonewarden could not mark this pod for a checkpoint: ${cause}`],
        }),
      },
    },
  };
}
