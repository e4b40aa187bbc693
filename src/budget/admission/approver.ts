import { isAtLeast } from '../../kube/identity.js';
import { STALE_AFTER_MS } from '../../kube/informer-set.js';
import { pause } from '../../runtime/clock.js';
import { messageOf } from '../../runtime/errors.js';
import { listSome } from '../../runtime/text.js';
import type { Pod } from '../../topology/pod.js';
import { isUntouched, type Ledger } from '../ledger.js';
import { ApprovalRound, type Candidate, type Decision } from '../policy/approval-round.js';
import { decide, failSafe, isHarmless, termsOf, type Eviction } from '../policy/decide.js';
import { overrideOf } from '../policy/override.js';
import { isApproval, pass, type Failure, type Verdict } from '../policy/verdict.js';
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
const CATCH_UP_MS = 1000;
const CATCH_UP_POLL_MS = 2;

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

  constructor(
    private readonly state: BudgetState,
    private readonly release: Release = (decisions) => decisions.map(({ verdict }) => verdict),
  ) {}

  async review(eviction: Eviction, deadline: number): Promise<Verdict> {
    return this.verdictFromView(eviction) ?? new Promise((answer) => this.enqueue({ eviction, deadline, answer }));
  }

  private verdictFromView(eviction: Eviction): Verdict | undefined {
    const { state } = this;
    const { topology } = state;
    if (state.budgets.in(eviction.namespace).size === 0) return pass('NotSelected');
    const pod = topology.pods.get(eviction.namespace, eviction.name);
    if (!pod || overrideOf(state, pod, state.clock.wallTime())) return undefined;
    const whenStale = state.isStale() ? this.stale(eviction, pod) : undefined;
    // Stale labels are no proof that no budget selects the pod.
    if (whenStale) return whenStale.allowed ? undefined : whenStale;
    if (isHarmless(pod, eviction)) return undefined;

    const snapshot = state.snapshot(eviction.namespace);
    const verdict = decide({ ...termsOf(state, eviction), snapshot, pod, justApproved: state.justApproved(snapshot) });
    if (verdict.allowed) return undefined;
    // An owner that was never looked up is no reason to refuse: the round waits for the look-up.
    const isUndecided = verdict.refusals.every((why) => why.reason === 'OwnerUnknown' && why.fleet.cause === 'pending');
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
    while (queue.length > 0) {
      const tickets = queue.splice(0, MOST_PER_ROUND);
      try {
        queue.unshift(...(await this.runRound(namespace, tickets)));
      } catch (error) {
        for (const ticket of tickets) this.fail(ticket, 'InternalError', messageOf(error));
      }
    }
    this.queues.delete(namespace);
  }

  /** Answers the tickets, except those that it returns to be decided again. */
  private async runRound(namespace: string, tickets: Ticket[]): Promise<Ticket[]> {
    const { state } = this;
    const ledger = state.ledgers.of(namespace);
    const reads = new LiveReads(state, namespace);
    const read = (await Promise.all(tickets.map((ticket) => this.prepare(ticket, ledger, reads)))).flat();
    if (read.length === 0) return [];

    await state.scales.lookUp(namespace, [...state.snapshot(namespace).fleets.scaled, ...reads.fleets.scaled]);
    const isCurrent = (await this.catchUp(ledger)) && !state.isStale();
    const pending = read.filter(({ ticket, candidate }) => {
      if (isCurrent || candidate.override) return !this.expire(ticket);
      ticket.answer(this.stale(ticket.eviction, candidate.pod));
      return false;
    });
    const again = pending.map(({ ticket }) => ticket);
    // The write would fail.
    if (state.ledgers.of(namespace).resourceVersion !== ledger.resourceVersion) return again;

    const snapshot = state.snapshot(namespace);
    const round = new ApprovalRound(state, snapshot, state.justApproved(snapshot), () => state.newId());
    const decided = pending.map(({ ticket, candidate }) => ({ ticket, candidate, verdict: round.decide(candidate) }));
    const spec = round.toWrite();
    if (spec) {
      if (!(await state.ledgers.write(ledger, spec))) return again;
    } else if (decided.some(({ verdict }) => isApproval(verdict))) {
      // A dry run makes no write that could reveal an old ledger, so it looks.
      if ((await state.ledgers.refresh(namespace)).resourceVersion !== ledger.resourceVersion) return again;
    }
    // The next round need not wait for the releases.
    for (const [index, verdict] of this.release(decided).entries()) decided[index]?.ticket.answer(verdict);
    return [];
  }

  private async prepare(
    ticket: Ticket,
    ledger: Ledger,
    reads: LiveReads,
  ): Promise<{ ticket: Ticket; candidate: Candidate }[]> {
    if (this.expire(ticket)) return [];
    try {
      const early = this.verdictFromView(ticket.eviction);
      const result = early ?? stillValid(ticket, ledger) ?? (await reads.read(ticket.eviction));
      if (typeof result === 'string') ticket.answer(pass(result));
      else if ('allowed' in result) ticket.answer(result);
      else {
        ticket.earlier = { candidate: result, ledger };
        return [{ ticket, candidate: result }];
      }
    } catch (error) {
      this.fail(ticket, 'InternalError', messageOf(error));
    }
    return [];
  }

  /** Waits a moment for the view to show the replacements that another replica has already seen. */
  private async catchUp({ namespace, spec: { settledVersion = '' } }: Ledger): Promise<boolean> {
    const { topology, ledgers, clock } = this.state;
    // A view that is still behind after this long is stale, unless the ledger came from another cluster's backup.
    if (ledgers.ageOf(namespace, `settled:${settledVersion}`) > STALE_AFTER_MS) return true;
    const giveUpAt = clock.now() + CATCH_UP_MS;
    while (!isAtLeast(topology.pods.version, settledVersion)) {
      if (clock.now() > giveUpAt) return false;
      await pause(clock, CATCH_UP_POLL_MS);
    }
    return true;
  }

  private expire(ticket: Ticket): boolean {
    const isLate = this.state.clock.now() >= ticket.deadline;
    if (isLate) this.fail(ticket, 'Timeout', 'the API server is slow');
    return isLate;
  }

  private stale(eviction: Eviction, pod: Pod): Verdict {
    const stale = this.state.watches.stale();
    const cause = stale.length > 0 ? `it cannot watch ${listSome(stale, 3)}` : 'behind the ledger';
    return failSafe(this.state, eviction, pod, 'StaleView', cause);
  }

  private fail(ticket: Ticket, reason: Failure, cause: string): void {
    ticket.answer(failSafe(this.state, ticket.eviction, undefined, reason, cause));
  }
}
