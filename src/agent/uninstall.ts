import { pause, type Clock } from '../runtime/clock.js';

// An uninstall takes the agent's RBAC with it, so the API cannot be asked. Neither a refusal nor silence proves
// anything alone: a token expires, an API server that is starting refuses everyone, and nodes shut down.

export interface Farewell {
  /** The API accepted the agent's token just before it was told to stop. */
  wasJustAuthorised: boolean;
  /** The HTTP code of a read in each namespace. */
  accessCodes(): Promise<number[]>;
  isWitnessGone(): Promise<boolean>;
  hasSuccessor(): boolean;
}

// Helm deletes the DaemonSet a moment before the RBAC.
const RBAC_LAG_MS = 5000;
const FORBIDDEN_MS = 3000;
// A pod that is deleted by force loses its token too, so then the witness must agree. The API caches a token for 10 s.
const UNAUTHORISED_MS = 15_000;

/** For a live agent that was told to stop: whether it lost all its rights at the same moment, and for good. */
export async function isBeingUninstalled(farewell: Farewell, clock: Clock): Promise<boolean> {
  if (!farewell.wasJustAuthorised) return false;
  const startedAt = clock.now();
  let refusedAt: number | undefined;
  let patienceMs = UNAUTHORISED_MS;
  while (!farewell.hasSuccessor()) {
    const codes = await farewell.accessCodes();
    if (codes.every((code) => code === 401 || code === 403)) {
      refusedAt ??= clock.now();
      if (codes.includes(403)) patienceMs = FORBIDDEN_MS;
      if (clock.now() - refusedAt >= patienceMs)
        return (codes.includes(403) || (await farewell.isWitnessGone())) && !farewell.hasSuccessor();
    } else if (refusedAt !== undefined || !codes.includes(200) || clock.now() - startedAt >= RBAC_LAG_MS) {
      return false;
    }
    await pause(clock, 500);
  }
  return false;
}

/**
 * For the standby: reads the names in the kubelet's folder of pod logs, `<namespace>_<pod>_<uid>`. The kubelet removes
 * a pod's folder only once it has heard from the API that the pod is gone. A static pod's UID has no hyphens.
 */
export class AgentTrail {
  private hasSeenAgent = false;

  constructor(private readonly namespace: string) {}

  /** Whether the kubelet is known to be without an agent pod. */
  hasEnded(folders: readonly string[]): boolean {
    const fromApi = folders.filter((name) => /_[0-9a-f]{8}-[-0-9a-f]{27}$/.test(name));
    const isOurs = (name: string): boolean => name.startsWith(`${this.namespace}_zonewarden-agent-`);
    const hasAgent = fromApi.some(isOurs);
    this.hasSeenAgent ||= hasAgent;
    // The standby's own folder proves that this is the right place. Where logs are kept in memory they vanish in a
    // reboot, so a folder that was never seen counts only if the kubelet has started some other pod from the API.
    return !hasAgent && folders.some(isOurs) && (this.hasSeenAgent || fromApi.length > 0);
  }
}
