import type { Connection } from '../../kube/informer.js';
import { FairShare } from '../../runtime/fair-share.js';
import { entryOf } from '../../runtime/maps.js';
import { isAvailable } from '../../topology/availability.js';
import type { Check, FailedSample, Fault } from '../check.js';
import type { Census } from '../count/census.js';
import type { Budget } from '../schema.js';
import type { ChecksSettings } from '../settings.js';
import type { CheckResults } from '../state/check-results.js';
import type { BudgetState } from '../state/state.js';
import { checkObject } from './object-check.js';
import { PodChecks } from './pod-check.js';
import { PrometheusChecks } from './prometheus-check.js';
import { problemOf } from './request.js';

// From the start of one sample to the next: while a zone waits for it, and otherwise.
const WAITING_PERIOD_MS = 500;
const QUIET_PERIOD_MS = 2000;
const MOST_AT_ONCE_PER_NAMESPACE = 16;
// Of the event loop's time, for one namespace. It is apart from the controllers' share, so that passes do not lapse.
const SHARE = 0.1;

/** Keeps every check sampled. Each replica does, so no pass has to be shared or stored, and no eviction waits for one. */
export class Sampler {
  /** The samples under way, by namespace. */
  private readonly underWay = new Map<string, Set<string>>();
  private readonly checked = new Map<string, Budget>();
  private readonly share: FairShare;
  private readonly pods: PodChecks;
  private readonly prometheus: PrometheusChecks;

  constructor(
    private readonly connection: Connection,
    private readonly state: BudgetState,
    private readonly results: CheckResults,
    private readonly settings: () => ChecksSettings,
    ownNamespace: string,
  ) {
    this.share = new FairShare(connection.clock, SHARE);
    this.pods = new PodChecks(connection.client, connection.clock);
    this.prometheus = new PrometheusChecks(connection.client, ownNamespace, () => settings().prometheus);
    state.budgets.onChange((previous, next) => {
      if (next?.spec.checks?.length) this.checked.set(next.uid, next);
      else if (previous && this.checked.delete(previous.uid)) results.forget(previous);
    });
  }

  get hasChecks(): boolean {
    return this.checked.size > 0;
  }

  /** Starts the samples that are due, longest overdue first, and waits for none. */
  run(): void {
    const now = this.connection.clock.now();
    const all = [...this.checked.values()].flatMap((budget) =>
      (budget.spec.checks ?? []).map((check) => ({ budget, check, at: this.dueAt(budget, check) })),
    );
    for (const { budget, check } of all.filter(({ at }) => at <= now).sort((left, right) => left.at - right.at)) {
      const running = entryOf(this.underWay, budget.namespace, () => new Set<string>());
      const key = `${budget.uid} ${check.name}`;
      if (running.has(key) || running.size >= MOST_AT_ONCE_PER_NAMESPACE) continue;
      if (this.share.restMs(budget.namespace) > 0) continue;
      running.add(key);
      void this.share
        .spend(budget.namespace, () => this.sample(budget, check))
        .finally(() => {
          running.delete(key);
          if (running.size === 0) this.underWay.delete(budget.namespace);
        });
    }
  }

  private dueAt(budget: Budget, check: Check): number {
    const last = this.results.lastSample(budget, check);
    if (!last) return 0;
    const isHeld = this.state.ledgers
      .of(budget.namespace)
      .spec.recoveries?.some((recovery) => recovery.budget === budget.name);
    if (isHeld || this.results.waitFor(budget, check)) return last.begunAt + WAITING_PERIOD_MS;
    // A costly check rests for as long as it ran.
    return Math.max(last.begunAt + QUIET_PERIOD_MS, 2 * last.endedAt - last.begunAt);
  }

  private async sample(budget: Budget, check: Check): Promise<void> {
    const census = this.state.snapshot(budget.namespace).censuses.find((each) => each.budget.uid === budget.uid);
    const record = this.results.begin(budget, check);
    if (census) record(await this.ask(census, check));
  }

  private async ask(census: Census, check: Check): Promise<FailedSample | undefined> {
    const { budget } = census;
    const { httpGet, object, prometheus, expect = {} } = check;
    const of = async (subject: string, answer: Promise<Fault | undefined>): Promise<FailedSample | undefined> => {
      const fault = await answer.catch((error: unknown): Fault => ({ kind: 'error', problem: problemOf(error) }));
      return fault && { ...fault, subject };
    };
    if (object) {
      return of(
        `${object.kind} ${object.name}`,
        checkObject(this.connection.client.on('lookUps'), this.settings().objects, budget.namespace, object, expect),
      );
    }
    if (prometheus) {
      const variables = { recoveredAt: this.results.recoveredAt(budget), expectedPods: census.totals().expected };
      return of(`Prometheus ${prometheus.server}`, this.prometheus.ask(budget.namespace, prometheus, variables));
    }
    if (!httpGet) return { kind: 'error', subject: 'it', problem: 'is of a kind that this version does not know' };
    // The others hold their zone as losses, unless they are tolerated.
    const pods = census.pods().filter((pod) => isAvailable(this.state.topology, pod));
    return this.pods.sample(httpGet, check, pods, this.results.lastSample(budget, check)?.failure?.subject);
  }
}
