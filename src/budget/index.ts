// What other folders may use. It leaves out `feature.ts`, so that a command does not load the server's code, and the
// parts of the judge, so that no caller can put together an answer of its own.
export type { EvictionWebhook } from './admission/webhook.js';
export { zoneLimit, type Census, type Loss } from './count/census.js';
export type { Scope } from './count/scope.js';
export { takeSnapshot, type Snapshot, type View } from './count/snapshot.js';
export { emptyLedger, type Ledger } from './ledger.js';
export { Ahead, type JudgeView } from './policy/ahead.js';
export { askOf, isHarmless, type Eviction } from './policy/eviction.js';
export { failSafe } from './policy/fail-safe.js';
export { judge } from './policy/judge.js';
export { describeLasting, describeLoss, describeObstacle } from './policy/messages.js';
export {
  asksToReplaceFirst,
  deploymentOf,
  isBeingReplaced,
  podsOfDeployment,
  replacementOf,
  whyStuck,
} from './policy/replace-first.js';
export { verdictOf, type Judgement, type Obstacle, type Verdict } from './policy/verdict.js';
export { viewWith, wavesOf } from './policy/what-if.js';
export { reportBudgets, type BudgetReport, type ZoneReport } from './report/budget-report.js';
export { explainPods, type Gatekeepers, type PodExplanation } from './report/explain.js';
export { describeOpening } from './report/history.js';
export type { Budget, BudgetSpec } from './schema.js';
export { Observation } from './state/observation.js';
export type { BudgetState } from './state/state.js';
