import type { BudgetState, EvictionWebhook } from '../budget/index.js';
import { onLeader } from '../feature/controller.js';
import type { Feature, FeatureContext } from '../feature/feature.js';
import { Passes } from '../runtime/concurrency.js';
import { FairShare } from '../runtime/fair-share.js';
import { ReplaceController } from './controller.js';
import { ReplaceGate } from './gate.js';
import { Overlaps, type SurgeFinding } from './overlaps.js';

const REPLACE_INTERVAL_MS = 100;
const REPORT_INTERVAL_MS = 1000;
const REPORT_SHARE = 0.02;

/** Adds replacing first to the budgets. It shares their view and their settings. */
export function withReplaceFirst<Budgets extends Feature & { state: BudgetState; eviction: EvictionWebhook }>(
  context: FeatureContext<{ reservationSeconds: number; replaceFirst?: boolean }>,
  budgets: Budgets,
  surgeFinding: SurgeFinding | undefined,
): Budgets {
  const { state } = budgets;
  const { client, clock } = context.connection;
  const isOn = (): boolean => context.settings().replaceFirst !== false;
  const patienceMs = (): number => context.settings().reservationSeconds * 1000;
  const overlaps = new Overlaps(state, client, surgeFinding);
  const gate = new ReplaceGate(state, client.on('approvals'), overlaps, patienceMs);
  const controller = new ReplaceController(context, state, patienceMs);
  const [reports, share] = [new Passes(clock), new FairShare(clock, REPORT_SHARE)];
  budgets.eviction.replacer = async (eviction) => (isOn() ? gate.review(eviction) : undefined);
  const hasWork = (): boolean => isOn() && controller.size > 0;
  const report = (namespace: string): Promise<void> | undefined =>
    share.restMs(namespace) > 0 ? undefined : share.spend(namespace, () => overlaps.report(namespace));
  const controllers = [
    onLeader('replacements', REPLACE_INTERVAL_MS, () => controller.run(), hasWork),
    onLeader('overlaps', REPORT_INTERVAL_MS, () => reports.over(state.budgets.namespaces(), report), isOn),
  ];
  return { ...budgets, controllers: [...(budgets.controllers ?? []), ...controllers] };
}
