import type { UnknownFleet } from '../../topology/fleet.js';
import type { Zone } from '../../topology/zone.js';
import type { CheckWait } from '../check.js';
import type { Copies, MemberSet } from '../copies.js';
import type { Census, Loss } from '../count/census.js';
import type { Budget } from '../schema.js';
import type { ZonePolicy } from '../zone-policy.js';
import type { Caution } from './floor.js';
import type { Override } from './override.js';

export type Failure = 'StaleView' | 'LedgerFull' | 'OverLimit' | 'InternalError' | 'Timeout';

/** `lasting`: no wait will end it. */
export type Cause = { lasting?: boolean } & (
  | { reason: 'OtherZoneDisrupted'; census: Census }
  | { reason: 'ZoneLimitReached'; census: Census; fullZone: Zone }
  | { reason: 'BelowFloor'; census: Census; floor: number; available: number }
  | { reason: 'ZoneSettling'; settling: Zone; recoveredAt: number | undefined }
  | { reason: 'CheckFailing'; wait: CheckWait; settling?: Zone }
  | {
      reason: 'TooFewCopies';
      copies: Copies;
      set: MemberSet;
      pod: string;
      left: number;
      size: number;
      waitingFor: Loss[];
    }
  | { reason: 'CopiesUnknown'; copies: Copies; waitingFor: Loss[] }
  | { reason: 'OrderedReady'; waitingFor: Loss[] }
  | { reason: 'OutsideWindow'; opensAt?: number }
  | { reason: 'OtherZonesTurn'; turnOf: Zone }
  | { reason: 'OwnerUnknown'; fleet: UnknownFleet }
  | { reason: 'BuiltInBudget'; names: string[]; wants?: string; failure?: string }
  | { reason: 'Frozen' | 'ZoneNotListed' }
  | { reason: 'ReplacingFirst'; stuck?: string }
  /** `by` is the budget that has lost that zone, if it is known yet. */
  | { reason: 'NotSameZone'; other: Zone; by?: string; isBeingDrained?: boolean }
  | { reason: Failure; cause: string }
);

/** One reason why a pod may not go. `zone` is the pod's. */
export type Obstacle = Cause & {
  source: 'budget' | 'policy' | 'builtInBudget' | 'replacement';
  zone: Zone;
  budget?: Budget;
  partition?: string;
  policy?: ZonePolicy;
};

/** Why an eviction passes. Only the first three are approvals, which the ledger records. */
export type Pass =
  'WithinBudget' | 'PodUnhealthy' | 'Overridden' | 'NotSelected' | 'PodGone' | 'NotEnforced' | 'Replaced';

export interface Judgement {
  /** Empty if the pod may go. */
  obstacles: Obstacle[];
  /** Those of the budgets and policies that only warn. */
  warnings: Obstacle[];
  /** How many pods like it may go now, itself included. */
  room: number;
  /** What lets it past the budgets and policies in `overridden`. */
  override?: string;
  overridden?: { budgets: Budget[]; policies: ZonePolicy[] };
  /** Those that its going is charged to. */
  censuses: Census[];
  cautions?: Caution[];
  isReplacing?: boolean;
}

/** Sorts the objections by whether they are enforced, and whether an override passes them. */
export function conclude(all: Obstacle[], override: Override | undefined, over: { budget: Budget }[]): Judgement {
  const isPassed = ({ source }: Obstacle): boolean =>
    override !== undefined && (source === 'budget' || (source === 'policy' && override.passesPolicies));
  const isWarning = ({ source, budget, policy }: Obstacle): boolean =>
    source !== 'builtInBudget' && (policy ?? budget)?.spec.enforcement === 'Warn';
  const left = all.filter((each) => !isPassed(each));
  const [obstacles, warnings] = [left.filter((each) => !isWarning(each)), left.filter(isWarning)];
  const policies = all.filter(isPassed).flatMap(({ policy }) => policy ?? []);
  const overridden =
    override && over.length + policies.length > 0 ? { budgets: over.map(({ budget }) => budget), policies } : undefined;
  return { obstacles, warnings, room: 0, censuses: [], override: overridden && override?.cause, overridden };
}

/** The webhook's answer. */
export type Verdict =
  | ({ allowed: true; reason: Pass } & Pick<Judgement, 'warnings' | 'override' | 'overridden' | 'cautions'>)
  | { allowed: false; refusals: [Obstacle, ...Obstacle[]] };

export function pass(reason: Pass): Verdict {
  return { allowed: true, reason, warnings: [] };
}

/** A built-in budget is left to the API server, unless an enforcing budget would hold a zone for nothing. */
export function verdictOf(judgement: Judgement, reason: Pass): Verdict {
  const { obstacles, warnings, override } = judgement;
  const [first, ...others] = obstacles.filter(({ source }) => source !== 'builtInBudget');
  if (first) return { allowed: false, refusals: [first, ...others] };
  const [builtIn] = obstacles;
  if (!builtIn) return { allowed: true, reason: override ? 'Overridden' : reason, ...judgement };
  if (builtIn.budget?.spec.enforcement === 'Enforce') return { allowed: false, refusals: [builtIn] };
  return { allowed: true, reason: 'NotEnforced', warnings: builtIn.budget ? [...warnings, builtIn] : warnings };
}

export function isApproval(verdict: Verdict): boolean {
  return verdict.allowed && ['WithinBudget', 'PodUnhealthy', 'Overridden'].includes(verdict.reason);
}
