import type { BudgetState } from '../budget/index.js';
import { onLeader } from '../feature/controller.js';
import type { Feature, FeatureContext } from '../feature/feature.js';
import { forEachSettled } from '../runtime/concurrency.js';
import { Wakeup } from '../runtime/wakeup.js';
import { hasHints, hasIntent, patchNode } from './annotations.js';
import { Hinter } from './hinter.js';
import { Planner } from './planner.js';
import type { HintSettings } from './settings.js';

const INTERVAL_MS = 250;
const PATCHES_AT_ONCE = 8;
// The other zones' hints are wanted all at once, so the rate may be saved up for this long.
const BURST_SECONDS = 5;

/** Keeps autoscalers off the nodes that we would not let them drain. */
export function hintsFeature(context: FeatureContext<HintSettings>, budgets: BudgetState | undefined): Feature {
  const { connection, topology, settings, metrics } = context;
  context.reads('nodes', 'namespaces');
  if (budgets) context.watches.include(budgets.watches);
  const hinter = new Hinter(connection.clock);
  const planner = budgets && new Planner(context, budgets);
  const help = 'Node patches that set or lifted autoscaler hints.';
  const patches = metrics.counter('zonewarden_hint_patches_total', help, 'action');
  const hinted = (): number => [...topology.nodes.all()].filter(hasHints).length;
  metrics.value('zonewarden_hinted_nodes', 'Nodes that carry our autoscaler hints.', hinted);
  const focusHelp = "1 for the zone that has the autoscalers' turn.";
  metrics.gauge('zonewarden_autoscaler_turn', focusHelp, ['topology_key', 'zone'], function* () {
    for (const [key, { current }] of planner?.focuses ?? [])
      if (current) yield [{ topology_key: key, zone: current.zone }, 1];
  });
  const wakeup = new Wakeup();
  topology.nodes.onChange((_previous, next) => {
    if (next && hasIntent(next)) wakeup.ring();
  });

  let allowance = { patches: 0, at: -Infinity };
  const reconcile = async (): Promise<void> => {
    const wanted = settings().enabled ? await planner?.plan() : undefined;
    const { patchesPerSecond } = settings();
    const now = connection.clock.now();
    const saved = Math.min(
      patchesPerSecond * BURST_SECONDS,
      allowance.patches + (patchesPerSecond * (now - allowance.at)) / 1000,
    );
    const due = hinter
      .due(topology.nodes.all(), wanted?.lasting ?? new Set(), wanted?.urgent)
      .slice(0, Math.floor(saved));
    allowance = { patches: saved - due.length, at: now };
    await forEachSettled(due, PATCHES_AT_ONCE, async ({ node, changes, action }) => {
      if (!(await patchNode(connection.client, node, changes))) return;
      patches.inc({ action });
      connection.log.info({ node: node.name, action }, 'autoscaler hints');
    });
  };
  const standBy = (): void => {
    hinter.due([], new Set());
    planner?.focuses.clear();
  };
  return { controllers: [{ ...onLeader('autoscaler hints', INTERVAL_MS, reconcile), wakeup, standBy }] };
}
