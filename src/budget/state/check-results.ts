import type { Clock } from '../../runtime/clock.js';
import { entryOf } from '../../runtime/maps.js';
import { CHECKS_PASSING, type Check, type CheckWait, type FailedSample } from '../check.js';
import type { Budget } from '../schema.js';

/** Times are on the monotonic clock. */
export interface Sample {
  begunAt: number;
  endedAt: number;
  failure: FailedSample | undefined;
}

interface Result extends Sample {
  /** When the first of the present run of passes began. */
  passingSince: number;
}

interface Watch {
  /** The selector and checks that these results are for. */
  basis: string;
  results: Map<string, Result>;
  /** When a pod was last seen to be lost or to be back, or else when this process began to look. */
  recoveredAt: number;
}

export const REST_PERIOD_MS = 15_000;
// On top of a period, so that only a sampler that has stopped lets a pass lapse.
const LAPSE_MS = 10_000;

export interface CheckSource {
  /** Why the budget's checks let no zone open. */
  waitOf(budget: Budget): CheckWait | undefined;
  /** A pod was lost or is back, so earlier samples no longer count. */
  noteChange?(budget: Budget): void;
}

function hasLapsed({ begunAt, endedAt }: Sample, { periodSeconds }: Check, now: number): boolean {
  return (
    now - endedAt >
    (periodSeconds ? periodSeconds * 1000 : REST_PERIOD_MS) + Math.max(LAPSE_MS, 3 * (endedAt - begunAt))
  );
}

/** What this replica's own samples say. Nothing is stored, so a new process opens no zone until it has seen a pass. */
export class CheckResults implements CheckSource {
  private readonly watches = new Map<string, Watch>();
  private readonly bases = new WeakMap<object, string>();

  constructor(private readonly clock: Clock) {}

  lastSample(budget: Budget, { name }: Check): Sample | undefined {
    return this.watchOf(budget).results.get(name);
  }

  changedAt(budget: Budget): number {
    return this.watchOf(budget).recoveredAt;
  }

  /** On the wall clock, in seconds. */
  recoveredAt(budget: Budget): number {
    return (this.clock.wallTime() - (this.clock.now() - this.watchOf(budget).recoveredAt)) / 1000;
  }

  /** Gives the function that records the sample. It does nothing if the budget has changed meanwhile. */
  begin(budget: Budget, check: Check): (failure: FailedSample | undefined) => void {
    const { results } = this.watchOf(budget);
    const begunAt = this.clock.now();
    return (failure) => {
      const last = results.get(check.name);
      const isUnbroken = last && !last.failure && !hasLapsed(last, check, begunAt);
      results.set(check.name, {
        begunAt,
        endedAt: this.clock.now(),
        failure,
        passingSince: isUnbroken ? last.passingSince : begunAt,
      });
    };
  }

  noteChange(budget: Budget): void {
    this.watchOf(budget).recoveredAt = this.clock.now();
  }

  waitOf(budget: Budget): CheckWait | undefined {
    const waits = (budget.spec.checks ?? []).flatMap((check) => this.waitFor(budget, check) ?? []);
    return waits.find((wait) => 'subject' in wait) ?? waits.find(({ kind }) => kind !== 'recovering') ?? waits[0];
  }

  waitFor(budget: Budget, check: Check): CheckWait | undefined {
    const { results, recoveredAt } = this.watchOf(budget);
    const result = results.get(check.name);
    if (result?.failure) return { check, ...result.failure };
    if (!result || hasLapsed(result, check, this.clock.now())) return { check, kind: 'unsampled' };
    if (result.begunAt <= recoveredAt) return { check, kind: 'recovering' };
    const passedMs = result.begunAt - Math.max(result.passingSince, recoveredAt);
    return passedMs < (check.holdSeconds ?? 0) * 1000 ? { check, kind: 'holding' } : undefined;
  }

  forget({ uid }: Budget): void {
    this.watches.delete(uid);
  }

  private watchOf({ uid, spec }: Budget): Watch {
    const basis = entryOf(this.bases, spec, () => JSON.stringify([spec.selector, spec.checks]));
    if (this.watches.get(uid)?.basis !== basis) this.watches.delete(uid);
    return entryOf(this.watches, uid, () => ({
      basis,
      results: new Map(),
      recoveredAt: this.clock.now(),
    }));
  }
}

/** For a command, which cannot reach the pods, and so takes the server's word. */
export const REPORTED_CHECKS: CheckSource = {
  waitOf({ spec, status, generation }) {
    const condition = status?.conditions?.find(({ type }) => type === CHECKS_PASSING);
    const [check] = spec.checks ?? [];
    if (!check) return undefined;
    if (condition?.observedGeneration !== generation) return { check, kind: 'unsampled' };
    return condition.status === 'True' ? undefined : { kind: 'reported', message: condition.message };
  },
};
