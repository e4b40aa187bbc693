// The conditions that all of a namespace's budgets share.
import { toConditions, unless, type ConditionInput } from '../../kube/conditions.js';
import type { Budget, BudgetStatus } from '../schema.js';
import { historyOf } from './history.js';

const LEDGER_WRITABLE = 'LedgerWritable';

export function limitsCondition(excess?: string): ConditionInput {
  const problem = ['OverLimit', `No pod that has a budget can be evicted: ${excess}.`] as const;
  return unless('WithinLimits', Boolean(excess) && problem, 'The namespace is within its limits.');
}

export function ledgerCondition(failure?: string): ConditionInput {
  const message = `Only overrides pass, since the ZoneLedger cannot be written: ${failure}`;
  return unless(
    LEDGER_WRITABLE,
    Boolean(failure) && ['LedgerNotWritable', message],
    'No write of the ledger is failing.',
  );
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
    ...(status?.copies && { copies: status.copies }),
    ...(status?.roster && { roster: status.roster }),
  };
}
