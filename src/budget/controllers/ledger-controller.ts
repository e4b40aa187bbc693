import { isDeepStrictEqual } from 'node:util';
import { isAtLeast, newest } from '../../kube/identity.js';
import { STALE_AFTER_MS } from '../../kube/informer-set.js';
import { Passes } from '../../runtime/concurrency.js';
import { entryOf } from '../../runtime/maps.js';
import { Stopwatches } from '../../runtime/stopwatches.js';
import { FORGET_DEPARTURE_MS } from '../../topology/departures.js';
import type { OwnerReading } from '../../topology/owner-reader.js';
import { isLeaving } from '../../topology/pod.js';
import type { Entry } from '../count/count.js';
import { dueRecoveries, holdsAfterRecovery } from '../count/settling.js';
import { lastingOpenings, pruned, type Snapshot } from '../count/snapshot.js';
import type { Vacancy } from '../count/vacancy.js';
import type { Ledger, Recovery, Reservation } from '../ledger.js';
import type { Budget } from '../schema.js';
import type { BudgetState } from '../state/state.js';
import type { Turns } from '../state/turns.js';

// Settled reservations count for nothing, so they can wait for an approval's write to take them out.
const PRUNE_AFTER_MS = 1000;

/** Takes out of the ledger what no longer belongs there. Every replica does this, so none of it needs the Lease. */
export class LedgerController {
  private readonly stopwatches = new Map<string, Stopwatches>();
  private readonly passes: Passes;
  private readonly startedAt: number;

  constructor(
    private readonly state: BudgetState,
    private readonly turns: Turns,
    private readonly reservationMs: () => number,
  ) {
    this.startedAt = state.clock.wallTime();
    this.passes = new Passes(state.clock);
  }

  /** One pass over every namespace with something outstanding. One that fails does not hold up the others. */
  async run(): Promise<void> {
    const { ledgers, topology } = this.state;
    const settling = [...this.state.budgets.all()].filter(holdsAfterRecovery);
    const namespaces = new Set([
      ...ledgers.inUse(topology.pods.version),
      ...topology.departures.namespaces(),
      ...this.turns.namespaces(),
      ...settling.map(({ namespace }) => namespace),
    ]);
    for (const namespace of this.stopwatches.keys()) if (!namespaces.has(namespace)) this.stopwatches.delete(namespace);
    await this.passes.over(namespaces, (namespace) => this.state.inBackground(namespace, () => this.tend(namespace)));
  }

  private timed(namespace: string, key: string): number {
    return entryOf(this.stopwatches, namespace, () => new Stopwatches(this.state.clock)).read(key);
  }

  /** Versions that the pods' history has not reached come from another cluster's backup, and no view would ever pass them. */
  private async dropForeignVersions(ledger: Ledger): Promise<boolean> {
    const { settledVersion = '', reservations } = ledger.spec;
    const highest = newest([settledVersion, ...reservations.map(({ podVersion }) => podVersion)]);
    if (isAtLeast(this.state.topology.pods.version, highest)) return false;
    const actual = await this.state.api.readPodsVersion(ledger.namespace);
    if (isAtLeast(actual, highest)) return false;
    await this.state.ledgers.write(ledger, {
      ...ledger.spec,
      reservations: reservations.filter(({ podVersion }) => isAtLeast(actual, podVersion)),
      settledVersion: isAtLeast(actual, settledVersion) ? ledger.spec.settledVersion : undefined,
      releases: (ledger.spec.releases ?? 0) + 1,
    });
    return true;
  }

  private async tend(namespace: string): Promise<void> {
    const snapshot = this.state.snapshot(namespace);
    const { ledger } = snapshot;
    if (snapshot.excess) return;
    this.stopwatches.get(namespace)?.dropUnread();
    this.forgetDepartures(snapshot);
    const turns = this.turns.due(snapshot);
    const recoveries = dueRecoveries(
      snapshot,
      (recovery, budget) => this.hasCaughtUp(recovery, budget),
      () => this.state.newId(),
      new Date(this.state.clock.wallTime()),
    );
    const hasSettled =
      lastingOpenings(snapshot)?.length !== ledger.spec.openings?.length ||
      snapshot.entries.some(({ phase, vacancy }) => phase === 'settled' && vacancy.reservation);
    const isPruneDue =
      hasSettled && this.timed(namespace, `prune:${namespace}:${ledger.resourceVersion}`) >= PRUNE_AFTER_MS;

    // These reads follow the version of the ledger that the write is against, so a refresh in between wins.
    const voided = new Set<Reservation>();
    const owners = new Map<string, Promise<OwnerReading>>();
    await Promise.all(
      snapshot.entries.map(async (entry) => {
        const { reservation } = entry.vacancy;
        if (reservation && (await this.isVoid(namespace, entry, reservation, owners))) voided.add(reservation);
      }),
    );
    if (await this.dropForeignVersions(ledger)) return;
    const isUnchanged = isDeepStrictEqual([turns, recoveries], [ledger.spec.turns, ledger.spec.recoveries]);
    if (voided.size === 0 && !isPruneDue && isUnchanged) return;
    await this.state.ledgers.write(ledger, { ...pruned(snapshot, voided), turns, recoveries });
  }

  /** On our own clock, since others' may be wrong. Only the time before this process began is taken on trust. */
  private hasCaughtUp({ id, recoveredAt = '' }: Recovery, budget: Budget): boolean {
    const { ledgers, checks } = this.state;
    const beforeStart = Math.max(0, this.startedAt - Date.parse(recoveredAt)) || 0;
    const age = ledgers.ageOf(budget.namespace, `recovery:${id}`);
    return beforeStart + age >= (budget.spec.settleSeconds ?? 0) * 1000 && !checks.waitOf(budget);
  }

  private async isVoid(
    namespace: string,
    { phase, fleet }: Entry,
    { approval, name, uid }: Reservation,
    owners: Map<string, Promise<OwnerReading>>,
  ): Promise<boolean> {
    const { api, ledgers } = this.state;
    const age = ledgers.ageOf(namespace, `approval:${approval}`);
    switch (phase) {
      case 'inFlight':
      case 'unseen': {
        if (age < this.reservationMs()) return false;
        // A fresh view has all that is this old, so the versions come from another history, as in a restored backup.
        if (phase === 'unseen' && age > STALE_AFTER_MS) return true;
        // The eviction never happened: another webhook refused it, or its caller went away.
        const pod = (await api.readPod(namespace, name))?.pod;
        return pod?.uid === uid && !isLeaving(pod);
      }
      case 'doubtful':
        return this.timed(namespace, `doubtful:${approval}`) >= this.reservationMs();
      case 'unconfirmed': {
        const { owner } = fleet;
        if (!owner) return false;
        const live = await entryOf(owners, owner.uid, () => api.readOwner(namespace, owner));
        if (typeof live !== 'object') return live === 'gone';
        return 'wanted' in fleet && live.wanted === fleet.wanted && live.generation === fleet.generation;
      }
      case 'open':
      case 'settled':
        return false;
    }
  }

  private forgetDepartures({ ledger: { namespace }, entries, unselected }: Snapshot): void {
    const { topology } = this.state;
    const isOld = (uid: string, patienceMs = FORGET_DEPARTURE_MS): boolean =>
      this.timed(namespace, `departure:${uid}`) >= patienceMs;
    // One whose pod lingers holds its zone, so it is given up as soon as a reservation would be.
    const isGivenUp = ({ uid, name }: Vacancy): boolean =>
      isOld(uid, topology.pods.get(namespace, name) && this.reservationMs());
    const spent = [
      ...entries
        .filter(({ phase, vacancy }) => phase === 'settled' || (phase === 'doubtful' && isGivenUp(vacancy)))
        .map(({ vacancy }) => vacancy),
      ...unselected.filter(({ uid }) => isOld(uid)),
    ];
    for (const { uid } of spent) if (topology.departures.forget(namespace, uid)) topology.touch(namespace);
  }
}
