import type { Feature, FeatureContext } from '../feature/feature.js';
import type { CheckpointSettings } from './settings.js';
import { markPod } from './webhook.js';

export function checkpointFeature({ settings }: FeatureContext<CheckpointSettings>): Feature {
  return {
    webhooks: {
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
