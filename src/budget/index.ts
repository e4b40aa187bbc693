// What other folders may use. It leaves out `feature.ts`, so that a command does not load the server's code.
export { zoneLimit, type Census, type Loss } from './count/census.js';
export { takeSnapshot, type Snapshot, type View } from './count/snapshot.js';
export { emptyLedger, type Ledger } from './ledger.js';
export { blockingBuiltInBudgets, builtInBudgetsOf } from './policy/built-in-budget.js';
export { describeLoss, describeRefusal } from './policy/messages.js';
export { isOpen, refuseReady, roomIn } from './policy/rule.js';
export type { Refusal } from './policy/verdict.js';
export { reportBudgets, type BudgetReport, type ZoneReport } from './report/budget-report.js';
export { explainPods, type Gatekeepers, type PodExplanation } from './report/explain.js';
export type { Budget } from './schema.js';
export { Observation } from './state/observation.js';
export type { BudgetState } from './state/state.js';
export { describePolicyRefusal, isEnforced, PolicyJudge } from './state/policies.js';
export type { Scope } from './count/scope.js';
export { overrideOf } from './policy/override.js';
export { floorOf } from './policy/floor.js';
export { neverEvictable } from './report/never.js';
export { evictionOf } from './admission/requests.js';
export { isHarmless, type Eviction } from './policy/decide.js';
export {
  asksToReplaceFirst,
  deploymentOf,
  isBeingReplaced,
  isReplaced,
  podsOfDeployment,
  replacesFirst,
} from './policy/replace-first.js';
export { describeOpening } from './report/history.js';
export type { BudgetSpec } from './schema.js';
