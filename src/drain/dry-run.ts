import type { KubeClient } from '../kube/client.js';
import { blockersOf, describeBlockers } from './blockers.js';
import { refuseObjectors } from './drain.js';
import { forecastZone } from './forecast.js';
import { ZoneGate } from './gate.js';
import { planOf, unfinishedNodes } from './plan.js';
import { remainingFor } from './progress.js';
import type { Reporter } from './report.js';
import type { DrainView } from './view.js';

/** Prints the plan with its forecast, and throws if the drain could not finish. */
export async function dryRun(client: KubeClient, view: DrainView, reporter: Reporter): Promise<void> {
  const plan = planOf(view);
  const nodes = unfinishedNodes(view).filter((node) => remainingFor(node, view.options) === 'everything');
  for (const zone of plan.zones) {
    const members = nodes.filter((node) => zone.nodes.some(({ name }) => name === node.name));
    if (members.length === 0) continue;
    zone.forecast = forecastZone(view, members);
    zone.waits = new ZoneGate(view, members).waits(members, 'cordon').map(({ message }) => message);
  }
  plan.blockers = await blockersOf(client, view, nodes);
  reporter.plan(plan, true);
  refuseObjectors(view, nodes);
  if (plan.blockers.length > 0)
    throw new Error(`this drain would be blocked for good:${describeBlockers(plan.blockers)}`);
}
