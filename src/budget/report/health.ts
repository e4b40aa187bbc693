// The conditions that all of a namespace's budgets share.
import { toConditions, type ConditionInput } from '../../kube/conditions.js';
import type { Budget, BudgetStatus } from '../schema.js';
import { historyOf } from './history.js';

const LEDGER_WRITABLE = 'LedgerWritable';

export function limitsCondition(excess?: string): ConditionInput {
  const type = 'WithinLimits';
  return excess
    ? { type, holds: false, reason: 'OverLimit', message: `No pod that has a budget can be evicted: ${excess}.` }
    : { type, holds: true, reason: 'AsExpected', message: 'The namespace is within its limits.' };
}

export function ledgerCondition(failure?: string): ConditionInput {
  return failure
    ? {
        type: LEDGER_WRITABLE,
        holds: false,
        reason: 'LedgerNotWritable',
        message: `Only overrides pass, since the ZoneLedger cannot be written: ${failure}`,
      }
    : { type: LEDGER_WRITABLE, holds: true, reason: 'AsExpected', message: 'No write of the ledger is failing.' };
}

export function reportsLedgerFailure({ status }: Budget): boolean {
  return status?.conditions?.some(({ type, status: holds }) => type === LEDGER_WRITABLE && holds === 'False') ?? false;
}

/** The stored status with one more problem. */
export function withProblem({ status = {}, generation }: Budget, problem: ConditionInput, now: Date): BudgetStatus {
  const others = status.conditions?.filter(({ type }) => type !== problem.type) ?? [];
  const conditions = [...others, ...toConditions([problem], status.conditions, generation, now)];
  const problems = conditions.filter((condition) => condition.status === 'False').map(({ reason }) => reason);
  return { ...status, conditions, problems: problems.join(',') };
}

export const NOT_RUNNING: ConditionInput = {
  type: 'Enforced',
  holds: false,
  reason: 'NotRunning',
  message: 'Zonewarden is not running, or its webhooks were deleted, so this budget counts and refuses nothing.',
};

/** With one problem and no counts, since none can be vouched for. */
export function withdrawnStatus({ generation, status }: Budget, problem: ConditionInput, now: Date): BudgetStatus {
  return {
    observedGeneration: generation,
    problems: problem.reason,
    conditions: toConditions([problem], status?.conditions, generation, now),
    ...historyOf(status),
    ...(status?.roster && { roster: status.roster }),
  };
}
