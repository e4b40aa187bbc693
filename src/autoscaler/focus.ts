// Gives one zone the autoscalers' attention at a time, from their first sign of intent.
import type { Zone } from '../topology/zone.js';

/** A node with a budgeted pod that an autoscaler has tainted. */
export interface Intent {
  node: string;
  zone: Zone;
  /** Otherwise it is a mere candidate. */
  isRemoval: boolean;
  /** A budget would refuse one of its pods now. */
  isBlocked: boolean;
  isHinted: boolean;
}

// A hint makes the cluster-autoscaler drop its candidates. It names them again within one loop of the hint's lifting.
const SHOW_UP_MS = 15_000;

/** A new leader needs nothing of this: the zone that has the focus is the one whose tainted nodes have no hints. */
export class Focus {
  /** `isClosing`: it has had its time, and may only finish. */
  current?: { zone: Zone; since: number; hasBegun: boolean; isClosing: boolean };
  /** In the order of their first asking. */
  private readonly waiting = new Set<Zone>();
  /** Candidates, and removals that are refused, that have had the focus for all its time. */
  private spent = new Set<string>();

  advance(all: readonly Intent[], lost: ReadonlySet<Zone>, now: number, limitMs: number): void {
    this.spent = new Set(all.flatMap(({ node }) => (this.spent.has(node) ? node : [])));
    const intents = all.filter(({ node, isRemoval, isBlocked }) => (isRemoval && !isBlocked) || !this.spent.has(node));
    for (const { zone, isBlocked, isRemoval } of intents)
      if (zone !== this.current?.zone && (isRemoval || !isBlocked || this.current)) this.waiting.add(zone);
    if (this.current && !this.keeps(this.current, intents, lost, now, limitMs)) this.current = undefined;
    if (this.current) return;

    const rank = (zone: Zone): number => {
      const own = intents.filter((intent) => intent.zone === zone);
      if (own.some(({ isRemoval }) => isRemoval)) return lost.has(zone) ? 0 : 1;
      if (own.length > 0 && own.every(({ isBlocked }) => isBlocked)) return Infinity;
      return own.some(({ isHinted }) => !isHinted) ? 2 : 3;
    };
    const [zone] = [...this.waiting]
      .filter((each) => rank(each) < Infinity)
      .sort((left, right) => rank(left) - rank(right));
    if (zone === undefined) return this.waiting.clear();
    this.waiting.delete(zone);
    this.current = { zone, since: now, hasBegun: intents.some((intent) => intent.zone === zone), isClosing: false };
  }

  private keeps(
    focus: NonNullable<Focus['current']>,
    intents: readonly Intent[],
    lost: ReadonlySet<Zone>,
    now: number,
    limitMs: number,
  ): boolean {
    const own = intents.filter(({ zone }) => zone === focus.zone);
    const isOver = now - focus.since >= limitMs;
    focus.hasBegun ||= own.length > 0;
    focus.isClosing = isOver && this.waiting.size > 0;
    const removals = own.filter(({ isRemoval }) => isRemoval);
    // Removals that a budget refuses, with nothing to recover from, may never end.
    const isStuck = focus.isClosing && !lost.has(focus.zone) && removals.every(({ isBlocked }) => isBlocked);
    if (removals.length > 0 && !isStuck) return true;
    // Past its time a loss needs no focus: the budget that has it hints the other zones.
    if (lost.has(focus.zone) && focus.hasBegun && !isOver) return true;
    if (isOver) for (const { node } of own) this.spent.add(node);
    if (isOver) return false;
    // A removal that no hint could stop goes ahead of mere candidates.
    if (intents.some(({ isRemoval }) => isRemoval)) {
      this.waiting.add(focus.zone);
      return false;
    }
    return own.length > 0 || (!focus.hasBegun && now - focus.since < SHOW_UP_MS);
  }
}
