import type { KubeClient } from '../kube/client.js';
import type { Clock } from '../runtime/clock.js';
import type { Topology } from '../topology/topology.js';
import type { Reporter } from './reporter.js';
import type { BackoffSettings } from './settings.js';
import type { Tracker } from './tracker.js';

/** What the restarter and the evictor share. */
export interface BackoffContext {
  client: KubeClient;
  clock: Clock;
  topology: Topology;
  tracker: Tracker;
  reporter: Reporter;
  settings: () => BackoffSettings;
  /** We lead, and our view is fresh. */
  mayAct: () => boolean;
}
