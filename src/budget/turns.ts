import { matches } from '../kube/selector.js';
import { entryOf } from '../runtime/maps.js';
import type { Census } from './census.js';
import type { Reservation, Turn } from './ledger.js';
import { isOpen } from './rule.js';
import type { BudgetState } from './state.js';
import type { Survey } from './survey.js';
import type { Verdict } from './verdict.js';
import type { Zone } from './zone.js';

// As shares of the turn, which is five minutes by default. The slowest client retries every 20 s.
const CHANCE_SHARE = 0.1;
const GIVEN_UP_SHARE = 0.3;

interface Line {
  /** `queuedAt` starts again when the zone has had a turn. */
  waits: Map<Zone, { since: number; queuedAt: number; lastAskedAt: number }>;
  current?: { turn: Turn; since: number; openSince?: number };
  quietUntil: number;
}

/**
 * Keeps one zone from holding a budget for ever. Waiting is timed in memory, so that a refusal writes nothing. The
 * turn itself goes into the ledger, so that every replica honours it.
 */
export class Turns {
  /** By namespace, then by budget name. */
  private readonly lines = new Map<string, Map<string, Line>>();

  constructor(
    private readonly state: BudgetState,
    private readonly turnMs: () => number,
  ) {
    state.ledgers.onApproval((namespace, reservation) => this.noteApproval(namespace, reservation));
  }

  namespaces(): Iterable<string> {
    return this.lines.keys();
  }

  noteVerdict(verdict: Verdict): void {
    if (verdict.allowed) return;
    const now = this.state.clock.now();
    for (const { reason, budget, zone } of verdict.refusals) {
      if (reason !== 'OtherZoneDisrupted' && reason !== 'OtherZonesTurn') continue;
      const { waits } = this.lineOf(budget.namespace, budget.name);
      entryOf(waits, zone, () => ({ since: now, queuedAt: now, lastAskedAt: now })).lastAskedAt = now;
    }
  }

  /** How long each zone has been kept waiting. */
  *waiting(): Generator<{ namespace: string; budget: string; zone: Zone; milliseconds: number }> {
    for (const [namespace, lines] of this.lines) {
      for (const [budget, { waits }] of lines) {
        for (const [zone, { since }] of waits) {
          yield { namespace, budget, zone, milliseconds: this.state.clock.now() - since };
        }
      }
    }
  }

  /** The turns that the ledger should hold now. */
  due({ ledger, censuses }: Survey): Turn[] {
    const turns = censuses.flatMap((census) => {
      const stored = ledger.spec.turns.find(({ budget }) => budget === census.budget.name);
      return this.dueFor(census, stored) ?? [];
    });
    const lines = this.lines.get(ledger.namespace);
    for (const [budget, line] of lines ?? []) {
      const isIdle = line.waits.size === 0 && !line.current && this.state.clock.now() >= line.quietUntil;
      if (isIdle || !this.state.budgets.get(ledger.namespace, budget)) lines?.delete(budget);
    }
    if (lines?.size === 0) this.lines.delete(ledger.namespace);
    return turns;
  }

  private dueFor(census: Census, stored: Turn | undefined): Turn | undefined {
    const { namespace, name } = census.budget;
    const now = this.state.clock.now();
    const turnMs = this.turnMs();
    const line = this.lineOf(namespace, name);
    for (const [zone, wait] of line.waits)
      if (now - wait.lastAskedAt > turnMs * GIVEN_UP_SHARE) line.waits.delete(zone);

    if (line.current && line.current.turn.id !== stored?.id) {
      // The others get as long as they were held back, so that turns cannot follow each other without a gap.
      line.quietUntil = now + Math.max(now - line.current.since, turnMs * CHANCE_SHARE);
      const served = line.waits.get(line.current.turn.zone);
      if (served) served.queuedAt = now;
      line.current = undefined;
    }
    if (stored) {
      const current = (line.current ??= { turn: stored, since: now });
      current.openSince = isOpen(census, stored.zone) ? (current.openSince ?? now) : undefined;
      const hadChance = now - (current.openSince ?? now) > turnMs * CHANCE_SHARE;
      return hadChance || now - current.since >= turnMs ? undefined : stored;
    }
    const [first] = [...line.waits].sort(([, left], [, right]) => left.queuedAt - right.queuedAt);
    if (!first || now - first[1].queuedAt < turnMs || now < line.quietUntil) return undefined;
    return { id: this.state.newId(), budget: name, zone: first[0] };
  }

  private noteApproval(namespace: string, { labels, zones, hadBeenReady }: Reservation): void {
    for (const [name, { waits }] of this.lines.get(namespace) ?? []) {
      const spec = this.state.budgets.get(namespace, name)?.spec;
      if (hadBeenReady && spec && matches(spec.selector, labels)) waits.delete(zones[spec.topologyKey] ?? '');
    }
  }

  private lineOf(namespace: string, budget: string): Line {
    const lines = entryOf(this.lines, namespace, () => new Map<string, Line>());
    return entryOf(lines, budget, () => ({ waits: new Map(), quietUntil: 0 }));
  }
}
