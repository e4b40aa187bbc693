import { isDeepStrictEqual } from 'node:util';
import { within, type Clock } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import { entryOf } from '../runtime/maps.js';
import type { OwnerReading } from './owner-reader.js';
import type { OwnerRef } from './pod.js';
import type { Topology } from './topology.js';

export type ScaleState = OwnerReading | 'pending' | { failure: string };

// A scale subresource cannot be watched, so it is polled. An answer older than this is dropped, as a view would be.
const ANSWER_MS = 30_000;
// From a look-up's start, and not from each request's, so that a hung owner holds up its namespace only once.
const PATIENCE_MS = 3000;

/** How many pods the owners outside `apps/v1` want, as last looked up. */
export class Scales {
  /** By the owner's UID, oldest first. */
  private readonly answers = new Map<string, { namespace: string; state: ScaleState; at: number; order: number }>();
  private readonly underWay = new Map<string, { done: Promise<void>; overdueAt: number }>();

  constructor(
    private readonly read: (namespace: string, owner: OwnerRef) => Promise<OwnerReading>,
    private readonly topology: Pick<Topology, 'order' | 'touch'>,
    private readonly clock: Clock,
  ) {}

  /** Makes no call, so decisions may ask. */
  of(_namespace: string, { uid }: OwnerRef): ScaleState {
    return this.answers.get(uid)?.state ?? 'pending';
  }

  readAtOrder({ uid }: OwnerRef): number {
    return this.answers.get(uid)?.order ?? 0;
  }

  /** Looks up those of the owners that have no answer. It never rejects: a failure is an answer. */
  async lookUp(namespace: string, owners: readonly OwnerRef[]): Promise<void> {
    const unknown = owners.filter(({ uid }) => !this.answers.has(uid));
    await Promise.all(unknown.map((owner) => this.refresh(namespace, owner)));
  }

  /** For a request that waits: like `lookUp`, but an owner whose look-up is overdue stays `pending`. */
  async lookUpBriefly(namespace: string, owners: readonly OwnerRef[]): Promise<void> {
    const waits = owners
      .filter((owner) => !this.answers.has(owner.uid) && this.patienceMs(owner) > 0)
      .map((owner) => within(this.clock, this.patienceMs(owner), this.refresh(namespace, owner), () => undefined));
    await Promise.all(waits);
  }

  /** How much longer a request may wait for the owner's look-up. */
  patienceMs({ uid }: OwnerRef): number {
    const lookUp = this.underWay.get(uid);
    return lookUp ? Math.max(0, lookUp.overdueAt - this.clock.now()) : PATIENCE_MS;
  }

  refresh(namespace: string, owner: OwnerRef): Promise<void> {
    const { uid } = owner;
    const { order } = this.topology;
    const keep = (state: ScaleState): void => {
      const previous = this.answers.get(uid);
      this.answers.delete(uid);
      this.answers.set(uid, { namespace, state, at: this.clock.now(), order });
      this.underWay.delete(uid);
      if (!isDeepStrictEqual(previous?.state, state)) this.topology.touch(namespace);
    };
    return entryOf(this.underWay, uid, () => ({
      done: this.read(namespace, owner).then(keep, (error: unknown) => keep({ failure: messageOf(error) })),
      overdueAt: this.clock.now() + PATIENCE_MS,
    })).done;
  }

  dropOld(): void {
    for (const [uid, { namespace, at }] of this.answers) {
      if (this.clock.now() - at < ANSWER_MS) return;
      this.answers.delete(uid);
      this.topology.touch(namespace);
    }
  }
}
