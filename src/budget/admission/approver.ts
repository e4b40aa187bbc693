import { throttledMs } from '../../kube/client.js';
import { isAtLeast } from '../../kube/identity.js';
import { catchesUp, pause, within } from '../../runtime/clock.js';
import { messageOf } from '../../runtime/errors.js';
import { FairShare } from '../../runtime/fair-share.js';
import { listSome } from '../../runtime/text.js';
import type { Pod } from '../../topology/pod.js';
import { isUntouched, type Ledger } from '../ledger.js';
import { Ahead } from '../policy/ahead.js';
import { ApprovalRound, type Candidate, type Decision } from '../policy/approval-round.js';
import { askOf, isHarmless, type Eviction } from '../policy/eviction.js';
import { failSafe } from '../policy/fail-safe.js';
import { judge } from '../policy/judge.js';
import { overrideOf } from '../policy/override.js';
import { isApproval, pass, verdictOf, type Failure, type Verdict } from '../policy/verdict.js';
import type { BudgetState } from '../state/state.js';
import { LiveReads } from './live-reads.js';

interface Ticket {
  eviction: Eviction;
  /** After this the caller has had another answer, so an approval would hold a zone for nothing. */
  deadline: number;
  answer(verdict: Verdict | Promise<Verdict>): void;
  /** What an earlier round read, and the ledger that it was read after. */
  earlier?: { candidate: Candidate; ledger: Ledger };
}

/** Does what must follow the ledger's write and precede the answers. Gives each one's last verdict, and never fails. */
export type Release = (decisions: readonly Decision[]) => (Verdict | Promise<Verdict>)[];

// Enough to share a write widely, and few enough that the first of a large burst are answered early.
const MOST_PER_ROUND = 128;
// A request is alone, or a burst has ended, when no other comes for this long.
const [ALONE_MS, GAP_MS] = [2, 10];
const MOST_GAPS = 3;
// A read that takes longer joins a later round, and holds up no other.
const READ_PATIENCE_MS = 250;
// Of the event loop's time, for the recounts that one namespace's evictions ask for.
const REQUESTS_SHARE = 0.2;

/**
 * After a conflict the pod is read again, for another replica may have had it replaced, or it may have turned Ready.
 * Neither can be so of a Ready pod that the other writes did not touch, which makes a conflict cheap.
 */
function stillValid({ earlier, eviction }: Ticket, ledger: Ledger): Candidate | undefined {
  return earlier?.candidate.pod.ready && isUntouched(eviction.name, earlier.ledger, ledger)
    ? earlier.candidate
    : undefined;
}

/** Answers evictions. A refusal comes from the view alone; an approval is in the ledger before anyone hears of it. */
export class Approver {
  private readonly queues = new Map<string, Ticket[]>();
  private readonly share: FairShare;

  constructor(
    private readonly state: BudgetState,
    private readonly release: Release = (decisions) => decisions.map(({ verdict }) => verdict),
    private readonly demand?: (eviction: Eviction) => (() => Promise<void>) | undefined,
  ) {
    this.share = new FairShare(state.clock, REQUESTS_SHARE);
  }

  async review(eviction: Eviction, deadline: number): Promise<Verdict> {
    const { namespace } = eviction;
    // A namespace that has had its share of time waits in its queue, where many requests share one recount.
    const mayLook = this.share.restMs(namespace) === 0 || this.state.cached(namespace);
    const untilSampled = this.demand?.(eviction);
    const early = mayLook ? this.verdictFromView(eviction) : undefined;
    if (!early && untilSampled) await untilSampled();
    return early ?? new Promise((answer) => this.enqueue({ eviction, deadline, answer }));
  }

  /** Whether the view alone already refuses it. */
  isRefused(eviction: Eviction): boolean {
    return this.share.restMs(eviction.namespace) === 0 && this.verdictFromView(eviction)?.allowed === false;
  }

  /** The namespace as it stands, with the evictions that are on their way to a built-in budget's check. */
  private now(namespace: string): Ahead {
    const ahead = new Ahead(this.state);
    const snapshot = this.share.spend(namespace, () => ahead.snapshot(namespace));
    for (const reservation of this.state.justApproved(snapshot)) ahead.spend({ namespace, ...reservation });
    return ahead;
  }

  private verdictFromView(eviction: Eviction): Verdict | undefined {
    const { state } = this;
    if (!state.hasRules(eviction.namespace)) return pass('NotSelected');
    const pod = state.topology.pods.get(eviction.namespace, eviction.name);
    if (!pod) return undefined;
    const whenStale = state.isStale() ? this.stale(eviction, pod) : undefined;
    // Stale labels are no proof that no budget selects the pod.
    if (whenStale) return whenStale.allowed ? undefined : whenStale;
    if (isHarmless(pod, eviction) || !state.hasRules(pod.namespace, pod.labels)) return undefined;

    const ask = { ahead: this.now(pod.namespace), canOverlap: false, ...askOf(eviction) };
    const verdict = verdictOf(judge(state, pod, ask), 'WithinBudget');
    if (verdict.allowed) return undefined;
    // An owner that was never looked up is no reason to refuse: the round waits for the look-up.
    const isUndecided = verdict.refusals.every(
      (why) =>
        why.reason === 'OwnerUnknown' && why.fleet.cause === 'pending' && state.scales.patienceMs(why.fleet.owner) > 0,
    );
    return isUndecided ? undefined : verdict;
  }

  private enqueue(ticket: Ticket): void {
    const { namespace } = ticket.eviction;
    const queue = this.queues.get(namespace);
    if (queue) queue.push(ticket);
    else void this.serve(namespace, [ticket]);
  }

  // One round at a time in a namespace. Whatever arrives during a round shares the next.
  private async serve(namespace: string, queue: Ticket[]): Promise<void> {
    this.queues.set(namespace, queue);
    await pause(this.state.clock, ALONE_MS);
    await this.untilBurstEnds(queue, 1);
    while (queue.length > 0) {
      const restMs = this.share.restMs(namespace);
      if (restMs > 0) await pause(this.state.clock, restMs);
      const tickets = queue.splice(0, MOST_PER_ROUND);
      try {
        queue.unshift(...(await this.runRound(namespace, tickets, queue)));
      } catch (error) {
        for (const ticket of tickets) this.fail(ticket, 'InternalError', messageOf(error));
      }
    }
    this.queues.delete(namespace);
  }

  /** Answers the tickets, except those that it returns to be decided again. */
  private async runRound(namespace: string, tickets: Ticket[], queue: Ticket[]): Promise<Ticket[]> {
    const { state } = this;
    const ledger = state.ledgers.of(namespace);
    const reads = new LiveReads(state, namespace);
    const read = await this.prepareAll(tickets, ledger, reads);
    if (tickets.length < MOST_PER_ROUND) await this.untilBurstEnds(queue, 0);
    const late = queue.splice(0, MOST_PER_ROUND - tickets.length);
    tickets.push(...late);
    if (late.length > 0) read.push(...(await this.prepareAll(late, ledger, reads)));
    if (read.length === 0) return [];

    const { fleets } = this.now(namespace).snapshot(namespace);
    await state.scales.lookUpBriefly(namespace, [...fleets.scaled, ...reads.fleets.scaled]);
    const isCurrent = (await this.catchUp(ledger)) && !state.isStale();
    const pending = read.filter(({ ticket, candidate }) => {
      if (isCurrent || overrideOf(state, candidate.pod)) return !this.expire(ticket);
      ticket.answer(this.stale(ticket.eviction, candidate.pod));
      return false;
    });
    const again = pending.map(({ ticket }) => ticket);
    // The write would fail.
    if (state.ledgers.of(namespace).resourceVersion !== ledger.resourceVersion) return again;

    const round = new ApprovalRound(state, namespace, this.now(namespace), () => state.newId());
    const decided = pending.map(({ ticket, candidate }) => ({ ticket, candidate, verdict: round.decide(candidate) }));
    const spec = round.toWrite();
    if (spec) {
      try {
        if (!(await state.ledgers.write(ledger, spec, { callerRetries: true }))) return again;
      } catch (error) {
        return this.afterFailedWrite(namespace, again, error);
      }
    } else if (decided.some(({ verdict }) => isApproval(verdict))) {
      // A dry run makes no write that could reveal an old ledger, so it looks.
      if ((await state.ledgers.refresh(namespace)).resourceVersion !== ledger.resourceVersion) return again;
    }
    // The next round need not wait for the releases.
    for (const [index, verdict] of this.release(decided).entries()) decided[index]?.ticket.answer(verdict);
    return [];
  }

  /** A burst that shares a round shares its reads, and each write saved is a conflict saved for other replicas. */
  private async untilBurstEnds(queue: readonly Ticket[], seen: number): Promise<void> {
    for (let gaps = 0; queue.length > seen && queue.length < MOST_PER_ROUND && gaps < MOST_GAPS; gaps++) {
      seen = queue.length;
      await pause(this.state.clock, GAP_MS);
    }
  }

  /** A throttled write is decided anew after the wait, since by then a caller may have gone or a pod turned Ready. */
  private async afterFailedWrite(namespace: string, tickets: Ticket[], error: unknown): Promise<Ticket[]> {
    const waiting = tickets.filter((ticket) => this.mayRetry(ticket, error));
    const waitMs = throttledMs(error);
    // Throttling that costs an eviction must show as a condition, if it lasts.
    if (waitMs && waiting.length < tickets.length) void this.state.ledgers.probe(namespace);
    if (waitMs && waiting.length > 0) await pause(this.state.clock, waitMs);
    return waiting;
  }

  /** Whether the error is throttling that the ticket has time to wait out. If not, the ticket is answered. */
  private mayRetry(ticket: Ticket, error: unknown): boolean {
    const hasTime = this.state.clock.now() + (throttledMs(error) ?? Infinity) < ticket.deadline;
    if (!hasTime) this.fail(ticket, 'InternalError', messageOf(error));
    return hasTime;
  }

  private async prepareAll(
    tickets: readonly Ticket[],
    ledger: Ledger,
    reads: LiveReads,
  ): Promise<{ ticket: Ticket; candidate: Candidate }[]> {
    reads.begin(tickets.filter((ticket) => !stillValid(ticket, ledger)).length);
    const ready = new Map<Ticket, Candidate>();
    let isLate = false;
    const preparations = tickets.map(async (ticket) => {
      const candidate = await this.prepare(ticket, ledger, reads);
      if (candidate && isLate) this.enqueue(ticket);
      else if (candidate) ready.set(ticket, candidate);
    });
    const all = Promise.all(preparations);
    // Only a Ready pod's read is of use to a later round.
    const mayLeave = tickets.every(({ earlier }) => !earlier || earlier.candidate.pod.ready);
    await (mayLeave ? within<unknown>(this.state.clock, READ_PATIENCE_MS, all, () => undefined) : all);
    isLate = true;
    return tickets.flatMap((ticket) => {
      const candidate = ready.get(ticket);
      return candidate ? { ticket, candidate } : [];
    });
  }

  /** Gives nothing if the ticket has been answered, or will come again. */
  private async prepare(ticket: Ticket, ledger: Ledger, reads: LiveReads): Promise<Candidate | undefined> {
    if (this.expire(ticket)) return undefined;
    try {
      const early = this.verdictFromView(ticket.eviction);
      const result =
        early ?? stillValid(ticket, ledger) ?? (await reads.read(ticket.eviction, ticket.earlier?.candidate));
      if (typeof result === 'string') ticket.answer(pass(result));
      else if ('allowed' in result) ticket.answer(result);
      else {
        ticket.earlier = { candidate: result, ledger };
        return result;
      }
    } catch (error) {
      // Retry a throttled read in a later round, since it would be stale for this one.
      if (this.mayRetry(ticket, error)) this.state.clock.after(throttledMs(error) ?? 0, () => this.enqueue(ticket));
    }
    return undefined;
  }

  /** Waits a moment for the view to show the replacements that another replica has already seen. */
  private catchUp({ namespace, resourceVersion, spec: { settledVersion = '' } }: Ledger): Promise<boolean> {
    const { topology, ledgers, clock } = this.state;
    // The round starts again if the ledger changes, as when it is cleared of another cluster's versions.
    const hasChanged = (): boolean => ledgers.of(namespace).resourceVersion !== resourceVersion;
    return catchesUp(clock, () => isAtLeast(topology.pods.version, settledVersion) || hasChanged());
  }

  private expire(ticket: Ticket): boolean {
    const isLate = this.state.clock.now() >= ticket.deadline;
    if (isLate) this.fail(ticket, 'Timeout', 'the API server is slow');
    return isLate;
  }

  private stale(eviction: Eviction, pod: Pod): Verdict {
    const stale = this.state.watches.stale();
    const cause = stale.length > 0 ? `it cannot watch ${listSome(stale, 3)}` : 'behind the ledger';
    return failSafe(this.state, eviction, 'StaleView', cause, pod);
  }

  private fail(ticket: Ticket, reason: Failure, cause: string): void {
    const { state } = this;
    const { eviction, earlier } = ticket;
    const verdict = failSafe(state, eviction, reason, cause);
    const pod = earlier?.candidate.pod ?? state.topology.pods.get(eviction.namespace, eviction.name);
    if (!pod || !overrideOf(state, pod)) return ticket.answer(verdict);
    // An override must still be let out of its backstop.
    const candidate = earlier?.candidate ?? { eviction, pod, serverTime: state.clock.wallTime() };
    const decision = { candidate, verdict: failSafe(state, eviction, reason, cause, earlier && pod) };
    ticket.answer(this.release([decision])[0] ?? verdict);
  }
}
