import type { FeatureContext } from '../feature/feature.js';
import type { KubeClient } from '../kube/client.js';
import type { Clock } from '../runtime/clock.js';
import type { Reporter } from './reporter.js';
import type { BackoffSettings } from './settings.js';
import type { Tracker } from './tracker.js';

/** What the controllers share. */
export interface BackoffContext extends Pick<FeatureContext<BackoffSettings>, 'topology' | 'settings' | 'mayAct'> {
  client: KubeClient;
  clock: Clock;
  tracker: Tracker;
  reporter: Reporter;
}
