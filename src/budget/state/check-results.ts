import type { Clock } from '../../runtime/clock.js';
import { entryOf } from '../../runtime/maps.js';
import { AWAITING_SAMPLE, CHECKS_PASSING, type Check, type CheckWait, type FailedSample } from '../check.js';
import { COPIES_KNOWN, isCopySource, type Copies, type Placement } from '../copies.js';
import type { Budget } from '../schema.js';
import { storedPlacement } from './stored-copies.js';

/** The last sample. Times are on the monotonic clock. */
interface Result {
  begunAt: number;
  endedAt: number;
  failure: FailedSample | undefined;
  /** When the first of the present run of passes began. */
  passingSince: number;
  /** Of copies: the last complete answer. */
  placement?: Placement;
}

interface Watch {
  /** The selector and checks that these results are for. */
  basis: string;
  results: Map<string, Result>;
  /** When a pod was last seen to be back. */
  returnedAt: number;
  /** When a pod was last seen to be lost or to be back, or else when this process began to look. */
  recoveredAt: number;
  /** Every look at the namespace asks for it, so it is kept until a result changes or lapses. */
  stamp?: { text: string; until: number };
}

export const REST_PERIOD_MS = 15_000;
// On top of a period, so that only a sampler that has stopped lets a pass lapse.
const LAPSE_MS = 10_000;

export interface CheckSource {
  /** Why the budget's checks let no zone open. */
  waitOf(budget: Budget): CheckWait | undefined;
  copiesOf(budget: Budget): Copies[];
  /** Changes when the answers of these two may have, though the budget has not. */
  stampOf?(budget: Budget): string;
  /** A pod was lost or is back, so earlier samples no longer count. */
  noteChange?(budget: Budget): void;
  /** A pod is back or new, so copies may have moved. */
  noteReturn?(budget: Budget): void;
}

export function probesOf({ spec }: Budget): Check[] {
  return [...(spec.checks ?? []), ...(spec.copies ?? [])];
}

export function keyOf(check: Check): string {
  return isCopySource(check) ? `copies ${check.name}` : check.name;
}

function lapsesAt({ begunAt, endedAt }: Result, { periodSeconds = REST_PERIOD_MS / 1000 }: Check): number {
  return endedAt + periodSeconds * 1000 + Math.max(LAPSE_MS, 3 * (endedAt - begunAt));
}

/** What this replica's own samples say. Nothing is stored, so a new process opens no zone until it has seen a pass. */
export class CheckResults implements CheckSource {
  private readonly watches = new Map<string, Watch>();
  private readonly bases = new WeakMap<object, string>();

  constructor(private readonly clock: Clock) {}

  lastSample(budget: Budget, check: Check): Result | undefined {
    return this.watchOf(budget).results.get(keyOf(check));
  }

  changedAt(budget: Budget, check: Check): number {
    return this.watchOf(budget)[isCopySource(check) ? 'returnedAt' : 'recoveredAt'];
  }

  /** On the wall clock, in seconds. */
  recoveredAt(budget: Budget): number {
    return (this.clock.wallTime() - (this.clock.now() - this.watchOf(budget).recoveredAt)) / 1000;
  }

  /** Gives the function that records the sample. It does nothing if the budget has changed meanwhile. */
  begin(budget: Budget, check: Check): (failure: FailedSample | undefined, placement?: Placement) => void {
    const watch = this.watchOf(budget);
    const begunAt = this.clock.now();
    return (failure, placement) => {
      watch.stamp = undefined;
      const last = watch.results.get(keyOf(check));
      const isUnbroken = last && !last.failure && begunAt <= lapsesAt(last, check);
      watch.results.set(keyOf(check), {
        begunAt,
        endedAt: this.clock.now(),
        failure,
        placement: placement ?? last?.placement,
        passingSince: isUnbroken ? last.passingSince : begunAt,
      });
    };
  }

  noteChange(budget: Budget): void {
    Object.assign(this.watchOf(budget), { recoveredAt: this.clock.now(), stamp: undefined });
  }

  noteReturn(budget: Budget): void {
    Object.assign(this.watchOf(budget), { returnedAt: this.clock.now(), stamp: undefined });
  }

  copiesOf(budget: Budget): Copies[] {
    return (budget.spec.copies ?? []).map((source) => ({
      source,
      placement: this.lastSample(budget, source)?.placement ?? storedPlacement(budget, source),
      wait: this.waitFor(budget, source),
    }));
  }

  stampOf(budget: Budget): string {
    const [watch, now] = [this.watchOf(budget), this.clock.now()];
    if (watch.stamp && now <= watch.stamp.until) return watch.stamp.text;
    let until = Infinity;
    const stamps = probesOf(budget).map((check) => {
      const last = this.lastSample(budget, check);
      if (last && now <= lapsesAt(last, check)) until = Math.min(until, lapsesAt(last, check));
      return [this.waitFor(budget, check)?.kind, last?.failure, last?.placement && last.endedAt];
    });
    watch.stamp = { text: JSON.stringify(stamps), until };
    return watch.stamp.text;
  }

  waitOf(budget: Budget): CheckWait | undefined {
    const waits = (budget.spec.checks ?? []).flatMap((check) => this.waitFor(budget, check) ?? []);
    return waits.find((wait) => 'subject' in wait) ?? waits.find(({ kind }) => kind !== 'recovering') ?? waits[0];
  }

  waitFor(budget: Budget, check: Check): CheckWait | undefined {
    const { results, recoveredAt } = this.watchOf(budget);
    const result = results.get(keyOf(check));
    if (result?.failure) return { check, ...result.failure };
    if (!result || this.clock.now() > lapsesAt(result, check)) return { check, kind: 'unsampled' };
    if (result.begunAt <= this.changedAt(budget, check)) return { check, kind: 'recovering' };
    const passedMs = result.begunAt - Math.max(result.passingSince, recoveredAt);
    return check.holdSeconds && passedMs < check.holdSeconds * 1000 ? { check, kind: 'holding' } : undefined;
  }

  forget({ uid }: Budget): void {
    this.watches.delete(uid);
  }

  private watchOf({ uid, spec }: Budget): Watch {
    const basis = entryOf(this.bases, spec, () => JSON.stringify([spec.selector, spec.checks, spec.copies]));
    if (this.watches.get(uid)?.basis !== basis) this.watches.delete(uid);
    return entryOf(this.watches, uid, () => ({
      basis,
      results: new Map(),
      recoveredAt: this.clock.now(),
      returnedAt: this.clock.now(),
    }));
  }
}

function reportedWait({ status, generation }: Budget, type: string, check: Check | undefined): CheckWait | undefined {
  const condition = status?.conditions?.find((each) => each.type === type);
  if (condition?.observedGeneration !== generation) return check && { check, kind: 'unsampled' };
  if (condition.reason === AWAITING_SAMPLE) return check && { check, kind: 'recovering' };
  return condition.status === 'True' ? undefined : { kind: 'reported', message: condition.message };
}

/** For a command, which cannot reach the pods, and so takes the server's word. */
export const REPORTED_CHECKS: CheckSource = {
  waitOf: (budget) => reportedWait(budget, CHECKS_PASSING, budget.spec.checks?.[0]),
  copiesOf: (budget) =>
    (budget.spec.copies ?? []).map((source) => ({
      source,
      placement: storedPlacement(budget, source),
      wait: reportedWait(budget, COPIES_KNOWN, source),
    })),
};
