// A node reads as Ready for a while after a reboot has begun, so its kubelet must show that it is alive.
import { hasCode, type KubeClient } from '../kube/client.js';
import { LEASES, pathOf } from '../kube/resources.js';
import type { Node } from '../topology/node.js';
import { progressOf } from './progress.js';
import type { DrainView } from './view.js';

const POLL_MS = 1000;
// By then Kubernetes has marked a silent node as not Ready.
const GRACE_MS = 60_000;

/** Make it once the node's command has ended. */
export class Comeback {
  private readonly renewals = new Set<string | undefined>();
  private readonly since: number;
  private readAt = -Infinity;
  private lease?: 'absent' | 'forbidden';

  constructor(
    private readonly client: KubeClient,
    private readonly view: DrainView,
  ) {
    this.since = view.clock.now();
  }

  get hasLooked(): boolean {
    return this.view.clock.now() > this.since + POLL_MS;
  }

  /** What is still awaited, if anything. */
  awaited(node: Node): string | undefined {
    const [now, before] = [this.view.clock.now(), progressOf(node)?.bootId];
    const hasRebooted = before !== undefined && before !== (node.bootId ?? '');
    if (this.view.options.reboots && before !== undefined) return hasRebooted ? undefined : 'has no new boot ID yet';
    if (this.lease === 'absent') return undefined;
    if (this.lease)
      return hasRebooted || now > this.since + GRACE_MS
        ? undefined
        : 'is given a minute, since you may not get its Lease';
    if (now > this.readAt + POLL_MS) void this.read(node);
    // The first that was read may be from before the command ended.
    return this.renewals.size > (hasRebooted ? 1 : 2) ? undefined : 'has not yet shown by its Lease that it is alive';
  }

  private async read({ name }: Node): Promise<void> {
    this.readAt = Infinity;
    await this.client.get<{ spec?: { renewTime?: string } }>(pathOf(LEASES, 'kube-node-lease', name)).then(
      ({ spec }) => this.renewals.add(spec?.renewTime),
      (error: unknown) => (this.lease = hasCode(error, 404) ? 'absent' : hasCode(error, 403) ? 'forbidden' : undefined),
    );
    this.readAt = this.view.clock.now();
  }
}
