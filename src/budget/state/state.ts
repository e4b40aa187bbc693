import { randomUUID } from 'node:crypto';
import { setImmediate as nextIteration } from 'node:timers/promises';
import { Collection } from '../../kube/collection.js';
import type { InformerSet } from '../../kube/informer-set.js';
import { excessAmong } from '../../kube/limits.js';
import { ZONE_BUDGETS } from '../../kube/resources.js';
import type { Labels } from '../../kube/selector.js';
import type { Clock } from '../../runtime/clock.js';
import { FairShare } from '../../runtime/fair-share.js';
import type { Pod } from '../../topology/pod.js';
import { Scales } from '../../topology/scales.js';
import type { Topology } from '../../topology/topology.js';
import { budgetsIn, memoriesOf, snapshotPast, takeSnapshot, type Memories, type Snapshot } from '../count/snapshot.js';
import type { Ledger, Reservation } from '../ledger.js';
import { Ahead, type JudgeView } from '../policy/ahead.js';
import { byAnnotation, byNode } from '../policy/override.js';
import { isBudgeted, isGoverned, policiesOver } from '../policy/policies.js';
import type { Budget } from '../schema.js';
import { windowState } from '../windows.js';
import type { ZonePolicy } from '../zone-policy.js';
import { REPORTED_CHECKS, type CheckSource } from './check-results.js';
import type { BudgetClient } from './client.js';
import { departuresFromStatus } from './departures-from-status.js';
import { LedgerCache } from './ledger-cache.js';
import { addSignals } from './signals.js';
import { UntouchedScopes } from './untouched-scopes.js';

// An approved eviction reaches the built-in budget's check within this time, unless another webhook has refused it.
const JUST_APPROVED_MS = 3000;
// Finding out that a namespace is past a limit costs as much as the limit allows.
const EXCESS_MS = 5000;
// Of the event loop's time, for one namespace.
const BACKGROUND_SHARE = 0.1;

export type BudgetStateOptions = Pick<BudgetState, 'topology' | 'api' | 'clock' | 'watches'> &
  Partial<Pick<BudgetState, 'passTaints' | 'releases' | 'checks'>>;

/** What one replica knows about budgets. */
export class BudgetState implements JudgeView {
  /** By the budget's UID: the Deployments whose pods cannot overlap, each with why. `src/replace` keeps it. */
  overlaps = new Map<string, ReadonlyMap<string, string>>();
  readonly topology: Topology;
  readonly api: BudgetClient;
  readonly clock: Clock;
  readonly watches: InformerSet;
  readonly passTaints: () => readonly string[];
  readonly releases: () => boolean;
  readonly budgets = new Collection<Budget>();
  readonly policies = new Collection<ZonePolicy>();
  readonly ledgers: LedgerCache;
  readonly scales: Scales;
  readonly checks: CheckSource;
  /** What controllers and scrapes spend on each namespace. */
  readonly background: FairShare;
  private readonly untouched: UntouchedScopes;
  private readonly snapshots = new Map<string, { stamp: string; snapshot: Snapshot; keptUntil: number }>();
  private readonly annotated = new Map<string, Pod>();
  private readonly memories = new Map<string, Memories>();

  constructor({ topology, api, clock, watches, passTaints, releases, checks }: BudgetStateOptions) {
    this.topology = topology;
    this.api = api;
    this.clock = clock;
    this.watches = watches;
    this.passTaints = passTaints ?? (() => []);
    this.releases = releases ?? (() => true);
    this.checks = checks ?? REPORTED_CHECKS;
    this.ledgers = new LedgerCache(api, clock);
    this.scales = new Scales((namespace, owner) => (api.pollOwner ?? api.readOwner)(namespace, owner), topology, clock);
    this.background = new FairShare(clock, BACKGROUND_SHARE);
    this.untouched = new UntouchedScopes(topology);
    topology.track(this.budgets);
    topology.pods.onChange((previous, next) => {
      if (next?.allowEvictionUntil) this.annotated.set(next.uid, next);
      else if (previous) this.annotated.delete(previous.uid);
    });
    topology.namespaces.onChange((previous, next) => {
      if (!previous || next) return;
      for (const byNamespace of [this.snapshots, this.memories]) byNamespace.delete(previous.name);
      this.untouched.forget(previous.name);
    });
  }

  isStale(): boolean {
    return this.watches.isStale();
  }

  /** Whether a budget or a policy speaks for any pod of the namespace, or for one with these labels. */
  hasRules(namespace: string, labels?: Labels): boolean {
    const hasBudget = labels ? isBudgeted(this, { namespace, labels }) : this.budgets.in(namespace).size > 0;
    return hasBudget || policiesOver(this, namespace).some((policy) => !labels || isGoverned(policy, { labels }));
  }

  /** Changes when a judgement may have, though no snapshot has: with a policy, an override or a setting. */
  rulesStamp(): string {
    const ahead = new Ahead(this);
    return JSON.stringify([
      [this.releases(), this.passTaints()],
      [...this.topology.nodes.all()].flatMap((node) => byNode(this, node) ?? []),
      [...this.annotated.values()].flatMap((pod) => byAnnotation(this, pod.allowEvictionUntil, pod.uid) ?? []),
      [...this.policies.all()].map((policy) => [
        [policy.uid, policy.generation, windowState(policy.spec.windows, this.clock.wallTime()).until],
        policy.spec.sameZone && [...ahead.lostZones(policy)],
      ]),
    ]);
  }

  /** The namespace as it stands. The same object until something changes, so it must not be modified. */
  snapshot(namespace: string): Snapshot {
    return this.cached(namespace) ?? this.recount(namespace);
  }

  /** The snapshot, if having it costs nothing. */
  cached(namespace: string): Snapshot | undefined {
    this.scales.dropOld();
    const cached = this.snapshots.get(namespace);
    return cached && (this.clock.now() < cached.keptUntil || cached.stamp === this.stampOf(cached.snapshot))
      ? cached.snapshot
      : undefined;
  }

  /**
   * The snapshot of each namespace that has a budget. Requests are answered between one and the next. A namespace that
   * has had its share of time gives its last one, so this is no ground for an approval.
   */
  async *everySnapshot(): AsyncGenerator<Snapshot> {
    for (const namespace of this.budgets.namespaces()) {
      await nextIteration();
      const startedAt = this.clock.now();
      const last = this.background.restMs(namespace) > 0 ? this.snapshots.get(namespace)?.snapshot : undefined;
      yield last ?? this.snapshot(namespace);
      this.background.charge(namespace, startedAt);
    }
  }

  /** The snapshot for another namespace's sake. One that has had its share of time gives its last. */
  recent(namespace: string): Snapshot {
    const last = this.background.restMs(namespace) > 0 ? this.snapshots.get(namespace)?.snapshot : undefined;
    return last ?? this.background.spend(namespace, () => this.snapshot(namespace));
  }

  /** Starts a controller's work on a namespace, unless that has had its share of time. */
  inBackground<T>(namespace: string, work: () => T): T | undefined {
    return this.background.restMs(namespace) > 0 ? undefined : this.background.spend(namespace, work);
  }

  /** First approvals of a moment ago whose pods are still there. */
  justApproved({ ledger, entries }: Snapshot): Reservation[] {
    if (this.topology.builtInBudgets.in(ledger.namespace).size === 0) return [];
    return entries
      .flatMap(({ phase, vacancy }) => (phase === 'inFlight' && vacancy.reservation) || [])
      .filter(({ uid }) => this.ledgers.ageOf(ledger.namespace, `pod:${uid}`) < JUST_APPROVED_MS);
  }

  newId(): string {
    return randomUUID().slice(-12);
  }

  private recount(namespace: string): Snapshot {
    const ledger = this.ledgers.of(namespace);
    const excess = excessAmong(ZONE_BUDGETS, this.budgets.in(namespace));
    const snapshot = excess ? snapshotPast(excess, this, ledger) : this.count(ledger);
    const keptUntil = snapshot.excess && !excess ? this.clock.now() + EXCESS_MS : -Infinity;
    this.snapshots.set(namespace, { stamp: this.stampOf(snapshot), snapshot, keptUntil });
    this.untouched.keep(snapshot);
    void this.scales.lookUp(namespace, snapshot.fleets.scaled);
    this.confirmScaleDowns(snapshot);
    return snapshot;
  }

  private count(ledger: Ledger): Snapshot {
    const { namespace } = ledger;
    const budgets = budgetsIn(this, namespace);
    const memories = this.memories.get(namespace);
    // A stale view may lack whole resources, so nothing is learnt from it.
    const isFresh = !this.isStale();
    const unknown = budgets.filter(({ uid }) => !memories?.has(uid));
    for (const budget of isFresh ? unknown : []) departuresFromStatus(this.topology, ledger, budget);
    // A stored roster may have told of pods that other budgets select too.
    const untouched = unknown.some(({ status }) => status) ? undefined : this.untouched.in(namespace);
    const snapshot = takeSnapshot(this, ledger, budgets, memories, untouched);
    addSignals(snapshot, this.snapshots.get(namespace)?.snapshot, this.checks, this.clock.wallTime());
    if (isFresh && !snapshot.excess) this.memories.set(namespace, memoriesOf(snapshot));
    return snapshot;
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
      ...censuses.map(
        ({ budget }) => budget.spec.windows && windowState(budget.spec.windows, this.clock.wallTime()).until,
      ),
      // A pass may lapse with no change to anything else.
      ...censuses.map(({ budget }) => (budget.spec.checks ?? budget.spec.copies) && this.checks.stampOf?.(budget)),
    ].join();
  }
}
