import type { Connection } from '../../kube/informer.js';
import { matches } from '../../kube/selector.js';
import { pause } from '../../runtime/clock.js';
import { FairShare } from '../../runtime/fair-share.js';
import { entryOf, groupBy } from '../../runtime/maps.js';
import { isAvailable } from '../../topology/availability.js';
import type { Pod } from '../../topology/pod.js';
import type { Check, FailedSample, Fault } from '../check.js';
import { isCopySource, type CopySource, type Placement } from '../copies.js';
import type { Census } from '../count/census.js';
import type { Budget } from '../schema.js';
import type { ChecksSettings } from '../settings.js';
import { keyOf, probesOf, REST_PERIOD_MS, type CheckResults } from '../state/check-results.js';
import type { BudgetState } from '../state/state.js';
import { sampleCopies } from './copies.js';
import { Secrets } from './credentials.js';
import { checkObject } from './object-check.js';
import { Pods, questionOf } from './pods.js';
import { checkPrometheus } from './prometheus-check.js';
import { Allowance, faultOf } from './request.js';

// From the start of one sample to the next: while a zone waits for it, while evictions are asked for, and while it fails.
const WAITING_PERIOD_MS = 500;
const FRESH_MS = 2000;
const FAILING_PERIOD_MS = 5000;
// Twice as long as kubectl drain takes to ask again.
const DEMAND_MS = 10_000;
// An eviction waits for a fresh sample only if that has been quick.
const QUICK_MS = 1000;
const POLL_MS = 5;
const MOST_CHECKS_AT_ONCE = 16;
// Each may hold many megabytes.
const MOST_COPIES_AT_ONCE = 2;
// Of the event loop's time, for one namespace. It is apart from the controllers' share, so that passes do not lapse.
const SHARE = 0.2;
// For finding and starting what is due, which long answers must not hold up.
const STARTS_SHARE = 0.05;

/** With when an eviction was last asked for. */
type Checked = { budget: Budget; askedAt: number };

/** Keeps every check and every source of copies sampled. Each replica does, so no pass has to be shared or stored. */
export class Sampler {
  /** The pool of each sample under way. Slow ones have a pool of their own, and so hold up no other. */
  private readonly underWay = new Map<string, string>();
  /** By the budget's UID. */
  private readonly checked = new Map<string, Checked>();
  private readonly share: FairShare;
  private readonly starts: FairShare;
  private readonly secrets: Secrets;
  private readonly pods: Pods;

  constructor(
    private readonly connection: Connection,
    private readonly state: BudgetState,
    private readonly results: CheckResults,
    private readonly settings: () => ChecksSettings,
    ownNamespace: string,
  ) {
    this.share = new FairShare(connection.clock, SHARE);
    this.starts = new FairShare(connection.clock, STARTS_SHARE);
    this.secrets = new Secrets(connection.client, ownNamespace);
    this.pods = new Pods(connection.client, this.secrets);
    state.budgets.onChange((previous, next) => {
      if (next && probesOf(next).length > 0)
        entryOf(this.checked, next.uid, () => ({ budget: next, askedAt: -Infinity })).budget = next;
      else if (previous && this.checked.delete(previous.uid)) results.forget(previous);
    });
  }

  get hasChecks(): boolean {
    return this.checked.size > 0;
  }

  /** Starts the samples that are due, and waits for none. */
  run(budgets: Iterable<Checked> = this.checked.values()): void {
    const pools = groupBy(this.underWay.values(), (pool) => pool);
    for (const [namespace, own] of groupBy(budgets, ({ budget }) => budget.namespace)) {
      if (this.starts.restMs(namespace) > 0) continue;
      const since = this.connection.clock.now();
      for (const { budget, check } of this.dueAmong(own)) {
        const key = `${budget.uid} ${keyOf(check)}`;
        const poolKey = `${namespace} ${this.isQuick(budget, check)} ${isCopySource(check)}`;
        const pool = entryOf(pools, poolKey, () => []);
        const isFull = pool.length >= (isCopySource(check) ? MOST_COPIES_AT_ONCE : MOST_CHECKS_AT_ONCE);
        if (isFull || this.underWay.has(key)) continue;
        pool.push(key);
        this.underWay.set(key, poolKey);
        void this.sample(budget, check).finally(() => this.underWay.delete(key));
      }
      this.starts.charge(namespace, since);
    }
  }

  /** Notes that the pod's eviction is asked for. Gives a function that waits a moment for samples that are not old. */
  demand({ namespace, name }: { namespace: string; name: string }): (() => Promise<void>) | undefined {
    if (!this.hasChecks) return undefined;
    const { clock } = this.connection;
    const [labels, now] = [this.state.topology.pods.get(namespace, name)?.labels ?? {}, clock.now()];
    const over = [...this.state.budgets.in(namespace).values()]
      .flatMap(({ uid }) => this.checked.get(uid) ?? [])
      .filter(({ budget }) => matches(budget.spec.selector, labels));
    for (const entry of over) entry.askedAt = now;
    const isOld = ({ budget }: { budget: Budget }): boolean =>
      probesOf(budget).some((check) => {
        const since = Math.max(this.results.changedAt(budget, check), check.periodSeconds ? -Infinity : now - FRESH_MS);
        return this.isQuick(budget, check) && (this.results.lastSample(budget, check)?.begunAt ?? 0) <= since;
      });
    return async () => {
      if (over.some(isOld)) this.run(over);
      while (over.some(isOld) && clock.now() < now + QUICK_MS + WAITING_PERIOD_MS) await pause(clock, POLL_MS);
    };
  }

  /** First those that an eviction waits for, and then the longest overdue. */
  private dueAmong(budgets: readonly Checked[]): { budget: Budget; check: Check }[] {
    const now = this.connection.clock.now();
    return budgets
      .flatMap(({ budget, askedAt }) => {
        const isAsked = now - askedAt < DEMAND_MS;
        return probesOf(budget).map((check) => ({ budget, check, isAsked, at: this.dueAt(budget, check, isAsked) }));
      })
      .filter(({ at }) => at <= now)
      .sort((left, right) => Number(right.isAsked) - Number(left.isAsked) || left.at - right.at);
  }

  private isQuick(budget: Budget, check: Check): boolean {
    const last = this.results.lastSample(budget, check);
    return last !== undefined && last.endedAt - last.begunAt < QUICK_MS;
  }

  private dueAt(budget: Budget, check: Check, isAsked: boolean): number {
    const last = this.results.lastSample(budget, check);
    if (!last) return 0;
    const { begunAt, endedAt } = last;
    if (begunAt <= this.results.changedAt(budget, check)) return begunAt + WAITING_PERIOD_MS;
    if (check.periodSeconds) return begunAt + check.periodSeconds * 1000;
    const wait = this.results.waitFor(budget, check);
    const { recoveries = [] } = this.state.ledgers.of(budget.namespace).spec;
    if (wait && (isAsked || recoveries.some((each) => each.budget === budget.name))) return begunAt + WAITING_PERIOD_MS;
    const periodMs = isAsked || wait?.kind === 'holding' ? FRESH_MS : wait ? FAILING_PERIOD_MS : REST_PERIOD_MS;
    // A costly check rests for as long as it ran.
    return Math.max(begunAt + periodMs, 2 * endedAt - begunAt);
  }

  private async sample(budget: Budget, check: Check): Promise<void> {
    const census = this.censusOf(budget);
    const record = this.results.begin(budget, check);
    const timeoutMs = (check.timeoutSeconds ?? 3) * 1000;
    const allowance = new Allowance(this.connection.clock, this.share, budget.namespace, timeoutMs);
    if (!census) return;
    const answer = await (isCopySource(check)
      ? this.locate(census, check, allowance)
      : this.ask(census, check, allowance));
    if (answer && 'sets' in answer) record(undefined, answer);
    else record(answer);
  }

  private censusOf({ namespace, uid }: Budget): Census | undefined {
    return this.state.snapshot(namespace).censuses.find(({ budget }) => budget.uid === uid);
  }

  private locate(census: Census, source: CopySource, allowance: Allowance): Promise<Placement | FailedSample> {
    const { namespace } = census.budget;
    const last = census.checks.copies?.find((each) => each.source.name === source.name)?.placement;
    const others = (): Placement[] =>
      this.state
        .snapshot(namespace)
        .censuses.flatMap(({ checks }) => checks.copies ?? [])
        .flatMap(({ placement }) => (placement && placement !== last ? placement : []));
    const selected = [...this.state.topology.pods.in(namespace).values()].filter(
      (pod) => census.selects(pod) && pod.node,
    );
    const hasLeft = (pod: Pod): boolean =>
      this.state.topology.pods.get(namespace, pod.name)?.uid !== pod.uid ||
      (this.censusOf(census.budget)?.lossesIn(census.zoneOf(pod)).has(pod.name) ?? false);
    return sampleCopies(this.pods, { source, census, selected, last, allowance, others, hasLeft });
  }

  private async ask(census: Census, check: Check, allowance: Allowance): Promise<FailedSample | undefined> {
    const { budget } = census;
    const { httpGet, object, prometheus, expect = {} } = check;
    const { objects, prometheus: servers } = this.settings();
    const of = async (subject: string, answer: Promise<Fault | undefined>): Promise<FailedSample | undefined> => {
      const fault = await answer.catch(faultOf);
      return fault && { ...fault, subject };
    };
    const client = this.connection.client.on('lookUps');
    if (object) return of(`${object.kind} ${object.name}`, checkObject(client, objects, allowance, object, expect));
    if (prometheus) {
      const variables = { recoveredAt: this.results.recoveredAt(budget), expectedPods: census.totals().expected };
      const answer = checkPrometheus(this.secrets, servers, allowance, prometheus, variables);
      return of(`Prometheus ${prometheus.server}`, answer);
    }
    if (!httpGet) return { kind: 'error', subject: 'it', problem: 'is of a kind that this version does not know' };
    // The others hold their zone as losses, unless they are tolerated.
    const pods = census.pods().filter((pod) => isAvailable(this.state.topology, pod));
    const suspect = this.results.lastSample(budget, check)?.failure?.subject;
    return this.pods.askAll(pods, questionOf(httpGet, check, allowance), suspect);
  }
}
