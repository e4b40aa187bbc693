import { matches } from '../../kube/selector.js';
import { entryOf } from '../../runtime/maps.js';
import { zoneBy, type Zone } from '../../topology/zone.js';
import type { Census } from '../count/census.js';
import type { Snapshot } from '../count/snapshot.js';
import type { Reservation, Turn } from '../ledger.js';
import { heldByOthers } from '../policy/rule.js';
import type { Verdict } from '../policy/verdict.js';
import type { BudgetState } from './state.js';

// The slowest client retries every 20 s, and its retries are shared between the replicas.
const CHANCE_MS = 30_000;
const GIVEN_UP_MS = 90_000;
const WAITS_FOR_ANOTHER_ZONE = new Set(['OtherZoneDisrupted', 'ZoneSettling', 'CheckFailing', 'OtherZonesTurn']);

/** The zones that wait on one budget, or on one partition of it. */
interface Line {
  budget: string;
  partition: string | undefined;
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
  /** By namespace. */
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
    // A zone that a policy holds could not use a turn.
    if (verdict.allowed || verdict.refusals.some(({ policy }) => policy)) return;
    const now = this.state.clock.now();
    for (const { reason, budget, partition, zone } of verdict.refusals) {
      if (!budget || !WAITS_FOR_ANOTHER_ZONE.has(reason)) continue;
      const { waits } = this.lineOf(budget.namespace, budget.name, partition);
      entryOf(waits, zone, () => ({ since: now, queuedAt: now, lastAskedAt: now })).lastAskedAt = now;
    }
  }

  /** How long each zone has been kept waiting. */
  *waiting(): Generator<{ namespace: string; budget: string; zone: Zone; milliseconds: number }> {
    for (const [namespace, lines] of this.lines) {
      for (const { budget, waits } of lines.values()) {
        for (const [zone, { since }] of waits) {
          yield { namespace, budget, zone, milliseconds: this.state.clock.now() - since };
        }
      }
    }
  }

  /** The turns that the ledger should hold now. */
  due({ ledger, censuses }: Snapshot): Turn[] {
    const { namespace, spec } = ledger;
    for (const { budget, partition } of spec.turns) this.lineOf(namespace, budget, partition);
    const lines = this.lines.get(namespace);
    const turns: Turn[] = [];
    for (const [key, line] of lines ?? []) {
      const census = censuses.find(({ budget }) => budget.name === line.budget)?.partNamed(line.partition);
      const isCurrent = census?.isSubjectOf(line) ?? false;
      const turn =
        census &&
        isCurrent &&
        this.dueFor(
          line,
          census,
          spec.turns.find((stored) => census.isSubjectOf(stored)),
        );
      if (turn) turns.push(turn);
      const isIdle = line.waits.size === 0 && !line.current && this.state.clock.now() >= line.quietUntil;
      if (isIdle || !isCurrent) lines?.delete(key);
    }
    if (lines?.size === 0) this.lines.delete(namespace);
    // In the ledger's order, so that replicas do not rewrite each other's list.
    return turns.sort((left, right) => spec.turns.indexOf(left) - spec.turns.indexOf(right));
  }

  private dueFor(line: Line, census: Census, stored: Turn | undefined): Turn | undefined {
    const now = this.state.clock.now();
    const turnMs = this.turnMs();
    for (const [zone, wait] of line.waits) if (now - wait.lastAskedAt > GIVEN_UP_MS) line.waits.delete(zone);

    if (line.current && line.current.turn.id !== stored?.id) {
      // The others get as long as they were held back, so that turns cannot follow each other without a gap.
      line.quietUntil = now + Math.max(now - line.current.since, Math.min(turnMs, CHANCE_MS));
      const ending = line.waits.get(line.current.turn.zone);
      if (ending) ending.queuedAt = now;
      line.current = undefined;
    }
    if (stored) {
      const current = (line.current ??= { turn: stored, since: now });
      const isShut = heldByOthers(census, stored.zone) ?? census.checks.wait ?? census.checks.window?.closure;
      current.openSince = isShut ? undefined : (current.openSince ?? now);
      const hadChance = now - (current.openSince ?? now) > CHANCE_MS;
      return hadChance || now - current.since >= turnMs ? undefined : stored;
    }
    const [first] = [...line.waits].sort(([, left], [, right]) => left.queuedAt - right.queuedAt);
    if (!first || now - first[1].queuedAt < turnMs || now < line.quietUntil) return undefined;
    return { id: this.state.newId(), ...census.key(), zone: first[0] };
  }

  private noteApproval(namespace: string, { labels, zones, hadBeenReady }: Reservation): void {
    for (const { budget, partition, waits } of this.lines.get(namespace)?.values() ?? []) {
      const spec = this.state.budgets.get(namespace, budget)?.spec;
      if (!hadBeenReady || !spec || !matches(spec.selector, labels)) continue;
      if (!spec.partitionKey || (labels[spec.partitionKey] ?? '') === partition)
        waits.delete(zoneBy(this.state.topology, spec, { labels, zones }) ?? '');
    }
  }

  private lineOf(namespace: string, budget: string, partition: string | undefined): Line {
    const lines = entryOf(this.lines, namespace, () => new Map<string, Line>());
    return entryOf(lines, JSON.stringify([budget, partition]), () => ({
      budget,
      partition,
      waits: new Map(),
      quietUntil: 0,
    }));
  }
}
