import { hasCode, type Retries } from '../../kube/client.js';
import { Collection } from '../../kube/collection.js';
import { isAtLeast } from '../../kube/identity.js';
import type { Clock } from '../../runtime/clock.js';
import { messageOf } from '../../runtime/errors.js';
import { truncate } from '../../runtime/text.js';
import { emptyLedger, LEDGER_NAME, type Ledger, type LedgerSpec, type Reservation } from '../ledger.js';
import type { BudgetClient } from './client.js';

/** Something in a ledger whose age matters. */
export type Mark = `approval:${string}` | `pod:${string}` | `recovery:${string}` | `settled:${string}`;

interface Known {
  ledger: Ledger;
  firstSeen: Map<Mark, number>;
}

const MOST_CAUSE_CHARACTERS = 500;

function marksOf({ reservations, recoveries = [], settledVersion }: LedgerSpec): Mark[] {
  return [
    ...reservations.flatMap(({ approval, uid }): Mark[] => [`approval:${approval}`, `pod:${uid}`]),
    ...recoveries.map(({ id }): Mark => `recovery:${id}`),
    `settled:${settledVersion}`,
  ];
}

/** The newest known ledger of each namespace: from the watch, a live read or our own write. */
export class LedgerCache {
  readonly watched = new Collection<Ledger>();
  /** By namespace: why this replica's last write failed. */
  readonly failures = new Map<string, string>();
  private readonly known = new Map<string, Known>();
  private readonly approvalListeners: ((namespace: string, reservation: Reservation) => void)[] = [];

  constructor(
    private readonly api: BudgetClient,
    private readonly clock: Clock,
  ) {
    this.watched.onChange((previous, next) => {
      if (next) this.offer(next);
      else if (previous && previous.uid === this.of(previous.namespace).uid) this.known.delete(previous.namespace);
    });
  }

  /** After a list, which is the truth even if it looks older. A ledger that is too old only costs a conflict. */
  adoptWatched(): void {
    for (const namespace of new Set([...this.known.keys(), ...this.watched.namespaces()])) {
      this.adopt(this.watched.get(namespace, LEDGER_NAME) ?? emptyLedger(namespace));
    }
  }

  /** Hears of each approval once, whichever replica made it. */
  onApproval(listener: (namespace: string, reservation: Reservation) => void): void {
    this.approvalListeners.push(listener);
  }

  of(namespace: string): Ledger {
    return this.known.get(namespace)?.ledger ?? emptyLedger(namespace);
  }

  /** The namespaces whose ledger holds something, or names a version beyond this one. */
  *inUse(podsVersion: string): Generator<string> {
    for (const [namespace, { ledger }] of this.known) {
      const { reservations, turns, recoveries = [], openings = [], settledVersion = '' } = ledger.spec;
      if (
        [reservations, turns, recoveries, openings].some(({ length }) => length > 0) ||
        !isAtLeast(podsVersion, settledVersion)
      )
        yield namespace;
    }
  }

  /** How long this process has known of it. Never more than its true age, whatever other clocks say. */
  ageOf(namespace: string, mark: Mark): number {
    const now = this.clock.now();
    return now - (this.known.get(namespace)?.firstSeen.get(mark) ?? now);
  }

  async refresh(namespace: string): Promise<Ledger> {
    const before = this.known.get(namespace);
    const ledger = await this.api.readLedger(namespace);
    // Unless news came meanwhile, a live read is the truth even if it looks older, as after a restore of etcd.
    if (this.known.get(namespace) === before) this.adopt(ledger);
    else this.offer(ledger);
    return ledger;
  }

  /** Replaces `base`. If the ledger has changed since, learns the new one and gives false. */
  async write(base: Ledger, spec: LedgerSpec, retries?: Retries): Promise<boolean> {
    const written = await this.noting(base.namespace, this.api.writeLedger({ ...base, spec }, retries), retries);
    if (written) this.offer(written);
    // The watch has often brought the new one already.
    else if (this.of(base.namespace).resourceVersion === base.resourceVersion) await this.refresh(base.namespace);
    return written !== undefined;
  }

  /** Finds out by a dry run whether a write would fail. */
  async probe(namespace: string): Promise<void> {
    await this.noting(namespace, this.api.writeLedger(this.of(namespace), { isDryRun: true })).catch(() => undefined);
  }

  private async noting<T>(namespace: string, write: Promise<T>, retries?: Retries): Promise<T> {
    try {
      const written = await write;
      this.failures.delete(namespace);
      return written;
    } catch (error) {
      const isFinal = !(retries?.callerRetries && hasCode(error, 429));
      if (isFinal) this.failures.set(namespace, truncate(messageOf(error), MOST_CAUSE_CHARACTERS));
      throw error;
    }
  }

  private offer(ledger: Ledger): void {
    if (!isAtLeast(this.of(ledger.namespace).resourceVersion, ledger.resourceVersion)) this.adopt(ledger);
  }

  private adopt(ledger: Ledger): void {
    const { namespace, spec } = ledger;
    const before = this.known.get(namespace)?.firstSeen;
    const now = this.clock.now();
    const firstSeen = new Map(marksOf(spec).map((mark) => [mark, before?.get(mark) ?? now]));
    if (ledger.resourceVersion) this.known.set(namespace, { ledger, firstSeen });
    else this.known.delete(namespace);
    for (const reservation of spec.reservations) {
      if (before?.has(`approval:${reservation.approval}`)) continue;
      for (const listener of this.approvalListeners) listener(namespace, reservation);
    }
  }
}
