// A node reads as Ready for a while after a reboot has begun, so its kubelet must show that it is alive: by two
// renewals of its Lease since the command ended, or by one with a new boot ID. A kubelet renews every 10 s. Renewals
// are counted and never compared with a clock, since the node's may be wrong.
import { hasCode } from '../kube/client.js';
import { LEASES, pathOf } from '../kube/resources.js';
import type { Node } from '../topology/node.js';
import { isAway, progressOf } from './progress.js';
import type { DrainView } from './view.js';

const POLL_MS = 1000;
// By then Kubernetes has marked a silent node as not Ready.
const GRACE_MS = 60_000;

/** Make it once the node's command has ended. */
export class Comeback {
  /** Why the node does not count as back, once there has been time to look. */
  absence?: string;
  private readonly renewals = new Set<string | undefined>();
  private readonly since: number;
  private readAt = -Infinity;
  private lease?: 'absent' | 'forbidden';

  constructor(private readonly view: DrainView) {
    this.since = view.clock.now();
  }

  /** A node that no command can have taken down is awaited only if it `opens` again. */
  judge(node: Node, opens: boolean): 'back' | 'awaited' | 'givenUp' {
    const { reboots, skipWaitForDeleteTimeout } = this.view.options;
    const waitedMs = this.view.clock.now() - this.since;
    const proof = isAway(node) || reboots ? this.missingProof(node, waitedMs) : undefined;
    if (!node.isDown || !(opens || reboots || isAway(node))) {
      this.absence = waitedMs > POLL_MS ? proof : undefined;
      return proof ? 'awaited' : 'back';
    }
    this.absence = 'not Ready, so it stays cordoned and no other zone goes. If it is gone for good, delete it';
    // One that the command took down must stop the run instead.
    return !isAway(node) && waitedMs > (skipWaitForDeleteTimeout || Infinity) * 1000 ? 'givenUp' : 'awaited';
  }

  private missingProof(node: Node, waitedMs: number): string | undefined {
    const before = progressOf(node)?.bootId;
    const hasRebooted = before !== undefined && before !== (node.bootId ?? '');
    if (this.view.options.reboots && before !== undefined) return hasRebooted ? undefined : 'has no new boot ID yet';
    if (this.lease === 'absent') return undefined;
    if (this.lease)
      return hasRebooted || waitedMs > GRACE_MS ? undefined : 'is given a minute, since you may not get its Lease';
    if (this.view.clock.now() > this.readAt + POLL_MS) void this.read(node);
    // The first that was read may be from before the command ended.
    return this.renewals.size > (hasRebooted ? 1 : 2) ? undefined : 'has not yet shown by its Lease that it is alive';
  }

  private async read({ name }: Node): Promise<void> {
    this.readAt = Infinity;
    await this.view.client.get<{ spec?: { renewTime?: string } }>(pathOf(LEASES, 'kube-node-lease', name)).then(
      ({ spec }) => this.renewals.add(spec?.renewTime),
      (error: unknown) => (this.lease = hasCode(error, 404) ? 'absent' : hasCode(error, 403) ? 'forbidden' : undefined),
    );
    this.readAt = this.view.clock.now();
  }
}
