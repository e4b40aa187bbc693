import { Counter } from 'prom-client';
import type { BudgetState } from '../budget/index.js';
import type { Feature, FeatureContext } from '../feature/feature.js';
import { forEachSettled } from '../runtime/concurrency.js';
import { sampledGauge } from '../runtime/gauges.js';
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
  const patches = new Counter({
    name: 'zonewarden_hint_patches_total',
    help: 'Node patches that set or lifted autoscaler hints.',
    labelNames: ['action'],
    registers: [metrics],
  });
  sampledGauge(metrics, { name: 'zonewarden_hinted_nodes', help: 'Nodes that carry our autoscaler hints.' }, () => [
    [{}, [...topology.nodes.all()].filter(hasHints).length],
  ]);

  const focus = {
    name: 'zonewarden_autoscaler_turn',
    help: "1 for the zone that has the autoscalers' turn.",
    labelNames: ['topology_key', 'zone'],
  };
  sampledGauge(metrics, focus, function* () {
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
  return {
    controllers: [
      { task: 'autoscaler hints', runsOn: 'leader', intervalMs: INTERVAL_MS, wakeup, run: reconcile, standBy },
    ],
  };
}
