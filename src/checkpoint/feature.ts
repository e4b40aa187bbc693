import type { Feature, FeatureContext } from '../runtime/feature.js';
import { markPod } from './webhook.js';

export function checkpointFeature({ settings }: FeatureContext): Feature {
  return {
    webhooks: {
      checkpoint: {
        review: (request) => markPod(request, settings().checkpoint),
        fallback: (_request, reason, cause) => ({
          verdict: 'warned',
          reason,
          warnings: [`zonewarden could not mark this pod for a checkpoint: ${cause}`],
        }),
      },
    },
  };
}
