import type { Consent } from './pods.js';

/** Which nodes. With neither, all of them. */
export interface Selection {
  selector?: string;
  names?: readonly string[];
}

export interface DrainOptions extends Consent, Selection {
  topologyKey: string;
  /** In seconds. Each pod's own, if not given. */
  gracePeriod?: number;
  /** In seconds, past the end of a pod's grace period. */
  skipWaitForDeleteTimeout?: number;
  exec?: string;
  /** What the command inherits. */
  environment: NodeJS.ProcessEnv;
  uncordon?: boolean;
  /** The command only schedules a reboot, so a node is back once it has a new boot ID. */
  reboots?: boolean;
  /** Disregards what an unfinished run has done. */
  restart?: boolean;
  canary?: number;
  maxParallel?: number;
  zoneOrder?: readonly string[];
  /** In milliseconds. */
  leaseDuration: number;
  leaseNamespace: string;
}
