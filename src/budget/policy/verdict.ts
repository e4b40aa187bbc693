import type { UnknownFleet } from '../../topology/fleet.js';
import type { Zone } from '../../topology/zone.js';
import type { CheckWait } from '../check.js';
import type { Loss } from '../count/census.js';
import type { Budget } from '../schema.js';
import type { Caution } from './floor.js';

export type Failure = 'StaleView' | 'LedgerFull' | 'OverLimit' | 'InternalError' | 'Timeout';

/** Why one budget says no. `zone` is that of the pod being judged. */
export type Refusal = { budget: Budget; partition?: string; zone: Zone } & (
  | { reason: 'OtherZoneDisrupted'; disrupted: { zone: Zone; waitingFor: Loss[] }[] }
  | { reason: 'ZoneLimitReached'; fullZone: Zone; limit: number; waitingFor: Loss[] }
  | { reason: 'ZoneSettling'; settling: Zone; recoveredAt: number | undefined }
  | { reason: 'BelowFloor'; floor: number; available: number; waitingFor: Loss[] }
  | { reason: 'CheckFailing'; wait: CheckWait; settling?: Zone }
  | { reason: 'OutsideWindow'; opensAt?: number }
  | { reason: 'OtherZonesTurn'; turnOf: Zone }
  | { reason: 'OwnerUnknown'; fleet: UnknownFleet }
  | { reason: 'BuiltInBudget'; names: string[] }
  | { reason: Failure; cause: string }
);

/** Why an eviction passes. Only the first three are approvals, which the ledger records. */
export type Pass = 'WithinBudget' | 'PodUnhealthy' | 'Overridden' | 'NotSelected' | 'PodGone' | 'NotEnforced';

/** What let an eviction past these budgets, whatever they would have said. */
export interface Override {
  cause: string;
  budgets: Budget[];
}

export type Verdict =
  /** `warnings` are the refusals of budgets that only warn. */
  | { allowed: true; reason: Pass; warnings: Refusal[]; override?: Override; cautions?: Caution[] }
  | { allowed: false; refusals: [Refusal, ...Refusal[]] };

export function pass(reason: Pass): Verdict {
  return { allowed: true, reason, warnings: [] };
}

/** All the budgets that enforce must agree. */
export function conclude(reason: Pass, refusals: readonly Refusal[]): Verdict {
  const [first, ...others] = refusals.filter(({ budget }) => budget.spec.enforcement === 'Enforce');
  return first ? { allowed: false, refusals: [first, ...others] } : { allowed: true, reason, warnings: [...refusals] };
}

export function isApproval(verdict: Verdict): boolean {
  return verdict.allowed && ['WithinBudget', 'PodUnhealthy', 'Overridden'].includes(verdict.reason);
}
