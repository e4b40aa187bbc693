import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { V1Lease } from '@kubernetes/client-node';
import { hasCode, ignoring } from '../kube/client.js';
import { isAtLeast, type Wire } from '../kube/identity.js';
import { microTime } from '../kube/lease.js';
import { LEASES, pathOf } from '../kube/resources.js';
import { pause } from '../runtime/clock.js';
import { forEachSettled } from '../runtime/concurrency.js';
import type { Node } from '../topology/node.js';
import { BEATS_PER_LEASE, claimOf, HeldError, holdingsAmong, isAlive, type Claim } from './claim.js';
import { NodeClient, WRITES_AT_ONCE } from './node-client.js';
import type { Reporter } from './report.js';
import type { DrainView } from './view.js';

// The holder stands still well before anyone else may take over.
const HELD_SHARE = 0.6;

/** One run's Lease, and its claims on the selected nodes. */
export class Hold {
  readonly nodeClient: NodeClient;
  private readonly claim: Claim;
  private readonly leasePath: string;
  private readonly ended = new AbortController();
  /** As first claimed. The first that still exists carries the heartbeat. */
  private readonly claimed = new Map<string, Node>();
  private hasLease = false;
  private heldUntil = 0;
  private renewing?: Promise<void>;

  constructor(
    private readonly view: DrainView,
    private readonly stopper: AbortController,
  ) {
    const { environment, leaseDuration, leaseNamespace, selector = '' } = view.options;
    const user = environment.USER ? `${environment.USER}@` : '';
    this.claim = {
      run: `zonewarden-drain-${randomUUID().slice(0, 8)}`,
      holder: `${user}${hostname()} (pid ${process.pid})`,
      leaseNamespace,
      leaseSeconds: leaseDuration / 1000,
      renewedAt: '',
    };
    this.leasePath = pathOf(LEASES, leaseNamespace, this.claim.run);
    this.nodeClient = new NodeClient(view.client, view.clock, stopper.signal, { run: this.claim.run, selector });
  }

  /** On the wall clock, which also runs while a laptop sleeps. */
  isHeld(): boolean {
    return this.view.clock.wallTime() < this.heldUntil && !this.stopper.signal.aborted;
  }

  /** Throws if a live run has any of the nodes. */
  async take(reporter: Reporter): Promise<void> {
    const { view, nodeClient } = this;
    const { signal } = this.stopper;
    const wanted = new Set(view.nodes().map(({ uid }) => uid));
    for (const holding of holdingsAmong(view.topology.nodes.all())) {
      const shared = holding.nodes.filter(({ uid }) => wanted.has(uid));
      if (shared.length === 0) continue;
      reporter.tell({ event: 'held', holder: holding.claim.holder, seconds: holding.claim.leaseSeconds });
      if (await isAlive(view.client, holding, view.clock, signal)) throw new HeldError(holding.claim, shared);
      await nodeClient.depose(holding);
    }

    // A user with no right to Leases goes by the claims alone.
    const lease = { metadata: { name: this.claim.run }, spec: this.leaseSpec() };
    this.hasLease = Boolean(
      await view.client.create(pathOf(LEASES, this.claim.leaseNamespace), lease).catch(ignoring(403, 404)),
    );
    if (!this.hasLease) this.claim.leaseNamespace = undefined;
    const first = this.renewed();
    const take = async (node: Node): Promise<void> => {
      signal.throwIfAborted();
      const written = await nodeClient.claim(node, first);
      if (written) this.claimed.set(written.uid, written);
    };
    // One by itself, so that of two runs that start together exactly one goes on.
    await forEachSettled(view.nodes().slice(0, 1), 1, take);
    this.heldUntil = Date.parse(first.renewedAt) + view.options.leaseDuration * HELD_SHARE;
    this.renewing = this.keepRenewing();
    await forEachSettled(view.nodes().slice(1), WRITES_AT_ONCE, take);
    await view.until(signal, () => [...this.claimed.values()].every((node) => this.isInView(node)));
  }

  /** With `isDone`, the progress goes too: last from the node that says so, in case we die on the way. */
  async release(isDone: boolean): Promise<void> {
    const { view, nodeClient } = this;
    this.ended.abort();
    await this.renewing;
    const nodes = this.nodes();
    const keeper = view.completed() ?? nodes[0];
    if (isDone && keeper) await nodeClient.record(keeper, { isComplete: true });
    const others = nodes.filter(({ uid }) => uid !== keeper?.uid);
    await forEachSettled(others, WRITES_AT_ONCE, (node) => nodeClient.release(node, isDone));
    if (keeper) await nodeClient.release(keeper, isDone);
    if (this.hasLease) await view.client.delete(this.leasePath).catch(() => undefined);
  }

  private nodes(): Node[] {
    return [...this.claimed.values()].flatMap((node) => (this.isInView(node) ? (this.view.current(node) ?? []) : node));
  }

  private isInView(node: Node): boolean {
    return isAtLeast(this.view.latest(node).resourceVersion, node.resourceVersion);
  }

  private renewed(): Claim {
    return { ...this.claim, renewedAt: new Date(this.view.clock.wallTime()).toISOString() };
  }

  private leaseSpec(): Wire<V1Lease>['spec'] {
    const { holder, leaseSeconds } = this.claim;
    const renewTime = microTime(this.view.clock.wallTime());
    return { holderIdentity: holder, leaseDurationSeconds: Math.ceil(leaseSeconds), renewTime };
  }

  private async keepRenewing(): Promise<void> {
    const { clock, options } = this.view;
    for (;;) {
      await pause(clock, options.leaseDuration / BEATS_PER_LEASE, this.ended.signal);
      if (this.ended.signal.aborted) return;
      const claim = this.renewed();
      // While the API server cannot be reached, the hold runs out by itself.
      const loss = await this.renew(claim).catch(() => null);
      if (loss) return this.stopper.abort(new Error(`this run has lost its Lease: ${loss}`));
      if (loss !== null) this.heldUntil = Date.parse(claim.renewedAt) + options.leaseDuration * HELD_SHARE;
    }
  }

  /** Gives the cause if the hold is lost. */
  private async renew(claim: Claim): Promise<string | undefined> {
    for (const node of this.nodes()) {
      const other = claimOf(node);
      if (other && other.run !== claim.run) return `${other.holder} has taken ${node.name}`;
    }
    if (this.hasLease) {
      const loss = await this.view.client
        .jsonPatch(this.leasePath, [
          { op: 'test', path: '/spec/holderIdentity', value: claim.holder },
          { op: 'replace', path: '/spec', value: this.leaseSpec() },
        ])
        .then(
          () => undefined,
          // The heartbeat on the node is what keeps others off, so any other failure can be borne.
          (error: unknown) => (hasCode(error, 404) ? 'it was deleted' : hasCode(error, 422) && 'it has another holder'),
        );
      this.hasLease = !loss;
      if (loss) return loss;
    }
    for (const node of this.nodes()) {
      const result = await this.nodeClient.beat(node, claim);
      if (result !== 'gone') return result === 'lost' ? `its claim on ${node.name} was removed` : undefined;
    }
    return undefined;
  }
}
