import type { Consent } from './pods.js';

export interface DrainOptions extends Consent {
  selector: string;
  topologyKey: string;
  /** In seconds. Each pod's own, if not given. */
  gracePeriod?: number;
  exec?: string;
  /** What the command inherits. */
  environment: NodeJS.ProcessEnv;
  uncordon?: boolean;
  /** Disregards what an unfinished run has done. */
  restart?: boolean;
}
