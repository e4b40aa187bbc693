import { hintsFeature } from '../autoscaler/feature.js';
import { backoffFeature } from '../backoff/feature.js';
import { budgetFeature } from '../budget/feature.js';
import { checkpointFeature } from '../checkpoint/feature.js';
import type { Feature, FeatureContext } from '../feature/feature.js';
import { withReplaceFirst } from '../replace/feature.js';
import { rolloutFeature } from '../rollout/feature.js';
import { Stopwatches } from '../runtime/stopwatches.js';
import type { Settings } from '../settings/settings.js';
import { surgeFeature } from '../surge/feature.js';

const SWITCHED = ['budgets', 'surge', 'rollouts', 'backoff', 'checkpoint'] as const;

export type Switches = Record<(typeof SWITCHED)[number], boolean>;
export type FeatureName = keyof Switches | 'autoscalerHints';
export type AddFeature = <Name extends FeatureName, Made extends Feature>(
  name: Name,
  create: (context: FeatureContext<Settings[Name]>) => Made,
) => Made;

/** Which features are on. A feature that is off has no RBAC, so its watches must not run. */
export function switchesOf(settings: Settings): Switches {
  return Object.fromEntries(SWITCHED.map((name) => [name, settings[name].enabled])) as Switches;
}

/** Where budgets run, their ledger controller does this. */
function departureSweeper({ connection, topology }: FeatureContext): Feature {
  const stopwatches = new Stopwatches(connection.clock);
  const run = (): void => topology.departures.forgetOld(stopwatches);
  return { controllers: [{ task: 'departures', runsOn: 'everyReplica', intervalMs: 60_000, run }] };
}

export function addFeatures(on: Switches, add: AddFeature): void {
  const surge = on.surge ? add('surge', surgeFeature) : undefined;
  const budgets = on.budgets
    ? add('budgets', (context) => withReplaceFirst(context, budgetFeature(context), surge?.overlapObstacle)).state
    : undefined;
  if (!budgets) add('budgets', departureSweeper);
  // Even when switched off, it lifts the hints that it once set.
  add('autoscalerHints', (context) => hintsFeature(context, budgets));
  if (on.rollouts) add('rollouts', (context) => rolloutFeature(context, budgets));
  if (on.backoff) add('backoff', backoffFeature);
  if (on.checkpoint) add('checkpoint', checkpointFeature);
}
