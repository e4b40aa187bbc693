import { randomBytes } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Collection } from '../../kube/collection.js';
import type { InformerSet } from '../../kube/informer-set.js';
import type { Clock } from '../../runtime/clock.js';
import { Scales } from '../../topology/scales.js';
import type { Topology } from '../../topology/topology.js';
import { budgetsIn, memoriesOf, takeSnapshot, type Memories, type Snapshot, type View } from '../count/snapshot.js';
import type { Reservation } from '../ledger.js';
import type { Budget } from '../schema.js';
import { REPORTED_CHECKS, type CheckSource } from './check-results.js';
import type { BudgetClient } from './client.js';
import { departuresFromStatus } from './departures-from-status.js';
import { LedgerCache } from './ledger-cache.js';

// An approved eviction reaches the built-in budget's check within this time, unless another webhook has refused it.
const JUST_APPROVED_MS = 3000;

export interface BudgetStateOptions {
  topology: Topology;
  api: BudgetClient;
  clock: Clock;
  watches: InformerSet;
  passTaints?: () => readonly string[];
  releases?: () => boolean;
  checks?: CheckSource;
}

/** What one replica knows about budgets. */
export class BudgetState implements View {
  readonly topology: Topology;
  readonly api: BudgetClient;
  readonly clock: Clock;
  readonly watches: InformerSet;
  readonly passTaints: () => readonly string[];
  readonly releases: () => boolean;
  readonly budgets = new Collection<Budget>();
  readonly ledgers: LedgerCache;
  readonly scales: Scales;
  readonly checks: CheckSource;
  private readonly snapshots = new Map<string, { stamp: string; snapshot: Snapshot }>();
  private readonly memories = new Map<string, Memories>();

  constructor({
    topology,
    api,
    clock,
    watches,
    passTaints = () => [],
    releases = () => true,
    checks = REPORTED_CHECKS,
  }: BudgetStateOptions) {
    this.topology = topology;
    this.api = api;
    this.clock = clock;
    this.watches = watches;
    this.passTaints = passTaints;
    this.releases = releases;
    this.checks = checks;
    this.ledgers = new LedgerCache(api, clock);
    this.scales = new Scales((namespace, owner) => api.readOwner(namespace, owner), topology, clock);
    topology.track(this.budgets);
    topology.namespaces.onChange((previous, next) => {
      if (previous && !next)
        for (const byNamespace of [this.snapshots, this.memories]) byNamespace.delete(previous.name);
    });
  }

  isStale(): boolean {
    return this.watches.isStale();
  }

  /** The namespace as it stands. The same object until something changes, so it must not be modified. */
  snapshot(namespace: string): Snapshot {
    this.scales.dropOld();
    const cached = this.snapshots.get(namespace);
    if (cached && cached.stamp === this.stampOf(cached.snapshot)) return cached.snapshot;
    const ledger = this.ledgers.of(namespace);
    const budgets = budgetsIn(this, namespace);
    const memories = this.memories.get(namespace);
    // A stale view may lack whole resources, so nothing is learnt from it.
    const isFresh = !this.isStale();
    for (const budget of budgets)
      if (isFresh && !memories?.has(budget.uid)) departuresFromStatus(this.topology, ledger, budget);
    const snapshot = takeSnapshot(this, ledger, budgets, memories);
    this.addChecks(snapshot);
    if (isFresh) this.memories.set(namespace, memoriesOf(snapshot));
    this.snapshots.set(namespace, { stamp: this.stampOf(snapshot), snapshot });
    void this.scales.lookUp(namespace, snapshot.fleets.scaled);
    this.confirmScaleDowns(snapshot);
    return snapshot;
  }

  /** The snapshot of each namespace that has a budget. Requests are answered between one and the next. */
  async *everySnapshot(): AsyncGenerator<Snapshot> {
    for (const namespace of this.budgets.namespaces()) {
      await nextTurn();
      yield this.snapshot(namespace);
    }
  }

  /** First approvals of a moment ago whose pods are still there. */
  justApproved({ ledger, entries }: Snapshot): Reservation[] {
    if (this.topology.builtInBudgets.in(ledger.namespace).size === 0) return [];
    return entries
      .flatMap(({ phase, vacancy }) => (phase === 'inFlight' && vacancy.reservation) || [])
      .filter(({ uid }) => this.ledgers.ageOf(ledger.namespace, `pod:${uid}`) < JUST_APPROVED_MS);
  }

  newId(): string {
    return randomBytes(6).toString('hex');
  }

  private addChecks({ censuses, entries }: Snapshot): void {
    for (const census of censuses.filter(({ budget }) => budget.spec.checks?.length)) {
      const { budget } = census;
      const isDisrupted = census.parts().some((part) => part.disruptedZones().size > 0);
      // A pod may have left and been replaced since the last snapshot.
      const since = this.memories.get(budget.namespace)?.get(budget.uid)?.order ?? Infinity;
      const hasLeft = entries.some(
        ({ vacancy }) => vacancy.hadBeenReady && (vacancy.order ?? 0) > since && census.selects(vacancy),
      );
      if (hasLeft && !budget.spec.toleratedUnavailable) this.checks.noteDisruption?.(budget, true);
      this.checks.noteDisruption?.(budget, isDisrupted);
      census.checks.wait = this.checks.waitOf(budget);
    }
  }

  /** A pod that left after the last poll of its owner's count is a loss until the next, so that is brought forward. */
  private confirmScaleDowns({ ledger: { namespace }, entries }: Snapshot): void {
    const doubted = entries.filter(({ phase, vacancy }) => phase === 'unconfirmed' && !vacancy.reservation);
    for (const { owner } of new Set(doubted.map(({ fleet }) => fleet))) {
      if (owner) void this.scales.refresh(namespace, owner).then(() => this.topology.touch(namespace));
    }
  }

  private stampOf({ ledger: { namespace }, entries, censuses }: Snapshot): string {
    // A relist can carry the view past a version without any change in this namespace.
    const awaitsVersions = entries.some(({ phase }) => phase === 'unseen');
    const versions = awaitsVersions ? [this.topology.pods.version, this.budgets.version] : [];
    return [
      this.memories.has(namespace) || this.isStale(),
      this.topology.revision(namespace),
      this.ledgers.of(namespace).resourceVersion,
      ...versions,
      // A pass may lapse with no change to anything else.
      ...censuses.map(({ budget }) => budget.spec.checks && JSON.stringify(this.checks.waitOf(budget))),
    ].join();
  }
}
