import { Counter } from 'prom-client';
import type { BudgetState, Snapshot } from '../budget/index.js';
import type { Feature, FeatureContext } from '../feature/feature.js';
import { evictionWebhooks } from '../kube/webhook-configuration.js';
import { forEachSettled } from '../runtime/concurrency.js';
import { sampledGauge } from '../runtime/gauges.js';
import { hasHints, patchNode } from './annotations.js';
import { blockedNodes } from './blocked-nodes.js';
import { Hinter } from './hinter.js';
import type { HintSettings } from './settings.js';

const INTERVAL_MS = 250;
const PATCHES_AT_ONCE = 4;

/** Keeps autoscalers off the nodes that we would not let them drain. */
export function hintsFeature(context: FeatureContext<HintSettings>, budgets: BudgetState | undefined): Feature {
  const { connection, topology, settings, metrics } = context;
  context.reads('nodes', 'namespaces');
  if (budgets) context.watches.include(budgets.watches);
  const hinter = new Hinter(connection.clock);
  const bySnapshot = new WeakMap<Snapshot, Set<string>>();
  const patches = new Counter({
    name: 'zonewarden_hint_patches_total',
    help: 'Node patches that set or lifted autoscaler hints.',
    labelNames: ['action'],
    registers: [metrics],
  });
  sampledGauge(metrics, { name: 'zonewarden_hinted_nodes', help: 'Nodes that carry our autoscaler hints.' }, () => [
    [{}, [...topology.nodes.all()].filter(hasHints).length],
  ]);

  const blocked = async (): Promise<Set<string>> => {
    const nodes = new Set<string>();
    if (!budgets || !settings().enabled) return nodes;
    for await (const snapshot of budgets.everySnapshot()) {
      // Where our webhook is not called, as after the emergency switch, nothing is refused.
      const labels = topology.namespaces.named(snapshot.ledger.namespace)?.labels ?? {};
      if (evictionWebhooks(context.validatingWebhooks(), labels).length === 0) continue;
      if (!bySnapshot.has(snapshot)) bySnapshot.set(snapshot, blockedNodes(topology, snapshot));
      for (const node of bySnapshot.get(snapshot) ?? []) nodes.add(node);
    }
    return nodes;
  };

  let allowance = 0;
  const reconcile = async (): Promise<void> => {
    const due = hinter.due(topology.nodes.all(), await blocked());
    allowance = (allowance % 1) + (settings().patchesPerSecond * INTERVAL_MS) / 1000;
    await forEachSettled(due.slice(0, Math.floor(allowance)), PATCHES_AT_ONCE, async ({ node, changes, action }) => {
      if (!(await patchNode(connection.client, node, changes))) return;
      patches.inc({ action });
      connection.log.info({ node: node.name, action }, 'autoscaler hints');
    });
  };
  const standBy = (): void => void hinter.due([], new Set());
  return {
    controllers: [{ task: 'autoscaler hints', runsOn: 'leader', intervalMs: INTERVAL_MS, run: reconcile, standBy }],
  };
}
