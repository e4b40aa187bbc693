import { randomBytes } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Collection } from '../kube/collection.js';
import { STALE_AFTER_MS } from '../kube/watch-set.js';
import type { Clock } from '../runtime/clock.js';
import { Scales } from '../topology/scales.js';
import type { Topology } from '../topology/topology.js';
import type { BudgetApi } from './api.js';
import type { Reservation } from './ledger.js';
import { Ledgers } from './ledgers.js';
import type { Budget } from './schema.js';
import { takeSurvey, type Survey, type View } from './survey.js';

// An approved eviction reaches the built-in budget's check within this time, unless another webhook has refused it.
const JUST_APPROVED_MS = 3000;

export interface Surroundings {
  topology: Topology;
  api: BudgetApi;
  clock: Clock;
  /** Milliseconds since the view was last confirmed. */
  viewAge: () => number;
  passTaints?: () => readonly string[];
}

/** What one replica knows about budgets. */
export class BudgetState implements View {
  readonly topology: Topology;
  readonly api: BudgetApi;
  readonly clock: Clock;
  readonly viewAge: () => number;
  readonly passTaints: () => readonly string[];
  readonly budgets = new Collection<Budget>();
  readonly ledgers: Ledgers;
  readonly scales: Scales;
  private readonly surveys = new Map<string, { stamp: string; survey: Survey }>();

  constructor({ topology, api, clock, viewAge, passTaints = () => [] }: Surroundings) {
    this.topology = topology;
    this.api = api;
    this.clock = clock;
    this.viewAge = viewAge;
    this.passTaints = passTaints;
    this.ledgers = new Ledgers(api, clock);
    this.scales = new Scales(
      (namespace, owner) => api.readOwner(namespace, owner),
      (namespace) => topology.touch(namespace),
    );
    topology.track(this.budgets);
    topology.namespaces.onChange((previous, next) => {
      if (previous && !next) this.surveys.delete(previous.name);
    });
  }

  isStale(): boolean {
    return this.viewAge() > STALE_AFTER_MS;
  }

  /** The namespace as it stands. The same object until something changes, so it must not be modified. */
  survey(namespace: string): Survey {
    const cached = this.surveys.get(namespace);
    if (cached && cached.stamp === this.stampOf(cached.survey)) return cached.survey;
    const survey = takeSurvey(this, this.ledgers.of(namespace));
    this.surveys.set(namespace, { stamp: this.stampOf(survey), survey });
    return survey;
  }

  /** The survey of each namespace that has a budget. Requests are answered between one and the next. */
  async *everySurvey(): AsyncGenerator<Survey> {
    for (const namespace of this.budgets.namespaces()) {
      await nextTurn();
      yield this.survey(namespace);
    }
  }

  /** The same survey, for a round that will charge its approvals to it. The next caller gets a new one. */
  surrenderSurvey(namespace: string): Survey {
    const survey = this.survey(namespace);
    this.surveys.delete(namespace);
    return survey;
  }

  /** First approvals of a moment ago whose pods are still there. */
  justApproved({ ledger, entries }: Survey): Reservation[] {
    if (this.topology.builtInBudgets.in(ledger.namespace).size === 0) return [];
    return entries
      .flatMap(({ standing, vacancy }) => (standing === 'inFlight' && vacancy.reservation) || [])
      .filter(({ uid }) => this.ledgers.ageOf(ledger.namespace, `pod:${uid}`) < JUST_APPROVED_MS);
  }

  newId(): string {
    return randomBytes(6).toString('hex');
  }

  close(): void {
    this.scales.close();
  }

  private stampOf({ ledger: { namespace }, entries }: Survey): string {
    // A relist can carry the view past a version without any change in this namespace.
    const awaitsVersions = entries.some(({ standing }) => standing === 'unseen');
    const versions = awaitsVersions ? [this.topology.pods.version, this.budgets.version] : [];
    return [this.topology.revision(namespace), this.ledgers.of(namespace).resourceVersion, ...versions].join();
  }
}
