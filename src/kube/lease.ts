import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { V1Lease } from '@kubernetes/client-node';
import { repeat, type Instrument } from '../runtime/repeat.js';
import { ignoring } from './client.js';
import type { Wire } from './identity.js';
import type { Connection } from './informer.js';
import { LEASES, pathOf } from './resources.js';

type Lease = Wire<V1Lease>;

const LEASE_SECONDS = 15;
// The holder stops well before anyone else may take over.
const HOLD_MS = 10_000;
const RETRY_MS = 3000;

export function microTime(milliseconds: number): string {
  return new Date(milliseconds).toISOString().replace('Z', '000Z');
}

/** Picks the one replica that runs the controllers. Expiry is timed on the local clock, so skew does not matter. */
export class LeaderElection {
  private readonly identity = `${hostname()}_${randomUUID()}`;
  private readonly path: string;
  private heldUntil = 0;
  /** As we last wrote it, so that a renewal needs no read. */
  private held?: Lease;
  private observed = { version: '', at: 0 };

  constructor(
    private readonly connection: Connection,
    private readonly namespace: string,
    private readonly name: string,
  ) {
    this.path = pathOf(LEASES, namespace, name);
  }

  isLeader(): boolean {
    return !this.connection.signal.aborted && this.connection.clock.now() < this.heldUntil;
  }

  /** Campaigns until the signal aborts, then gives the Lease up so that the next leader need not wait for it. */
  async run(instrument: Instrument): Promise<void> {
    const { client, log } = this.connection;
    await repeat(
      { ...this.connection, task: 'lease', intervalMs: RETRY_MS },
      instrument(() => this.campaign()),
    );
    if (this.heldUntil === 0) return;
    await client
      .jsonPatch(this.path, [
        { op: 'test', path: '/spec/holderIdentity', value: this.identity },
        { op: 'remove', path: '/spec/holderIdentity' },
      ])
      .then(() => log.info('handed over the lease'))
      .catch(() => log.warn('could not hand over the lease; it will expire'));
  }

  private async campaign(): Promise<void> {
    const startedAt = this.connection.clock.now();
    this.held &&= await this.claim(this.held).catch(ignoring(404, 409));
    if (!this.held) {
      const lease = await this.connection.client.find<Lease>(this.path);
      if (this.isOpenToUs(lease)) this.held = await this.claim(lease).catch(ignoring(409));
    }
    const won = this.held !== undefined;
    if (won && !this.isLeader()) this.connection.log.info({ identity: this.identity }, 'became the leader');
    this.heldUntil = won ? startedAt + HOLD_MS : 0;
  }

  private isOpenToUs(lease: Lease | undefined): boolean {
    const version = lease?.metadata?.resourceVersion ?? '';
    if (version !== this.observed.version) this.observed = { version, at: this.connection.clock.now() };
    const holder = lease?.spec?.holderIdentity;
    return !holder || holder === this.identity || this.connection.clock.now() - this.observed.at > LEASE_SECONDS * 1000;
  }

  private claim(lease: Lease | undefined): Promise<Lease> {
    const { client } = this.connection;
    const now = microTime(this.connection.clock.wallTime());
    const isRenewal = lease?.spec?.holderIdentity === this.identity;
    const spec = {
      holderIdentity: this.identity,
      leaseDurationSeconds: LEASE_SECONDS,
      acquireTime: isRenewal ? lease.spec?.acquireTime : now,
      renewTime: now,
      leaseTransitions: (lease?.spec?.leaseTransitions ?? -1) + (isRenewal ? 0 : 1),
    };
    if (lease) return client.replace(this.path, { ...lease, spec });
    // Apply can create under RBAC with `resourceNames`; with a manager of our own, a rival gets a conflict.
    const metadata = { namespace: this.namespace, name: this.name };
    const created = { apiVersion: LEASES.apiVersion, kind: LEASES.kind, metadata, spec };
    return client.apply(this.path, created, `zonewarden-${randomUUID()}`);
  }
}
