import { Ahead, describeLasting, describeObstacle, judge, type Obstacle } from '../budget/index.js';
import { entryOf } from '../runtime/maps.js';
import { listSome } from '../runtime/text.js';
import type { Pod } from '../topology/pod.js';
import { forecastZone } from './forecast.js';
import { ZoneGate } from './gate.js';
import { planOf, refuseObjectors, unfinishedNodes, type Blocker } from './plan.js';
import { nameOf } from './pods.js';
import { remainingFor } from './progress.js';
import { Rehearsal } from './rehearsal.js';
import type { Reporter } from './report.js';
import type { DrainView } from './view.js';

// The gate does not ask about these, since they hold single pods and not a zone.
const OF_ONE_POD = new Set<Obstacle['reason']>(['BuiltInBudget', 'TooFewCopies', 'OrderedReady']);
const NOWHERE_TO_GO = 'their replacements, or those that they wait for, have nowhere to go';

/** Prints the plan with its forecast, and throws if the drain could not finish. */
export async function dryRun(view: DrainView, reporter: Reporter): Promise<void> {
  const [plan, ahead, rehearsal] = [planOf(view), new Ahead(view.state), new Rehearsal(view)];
  const nodes = unfinishedNodes(view).filter((node) => remainingFor(node, view.options) === 'everything');
  await rehearsal.load(nodes);
  const blockers = new Map<string, Blocker>();
  const block = (pod: Pod, blocker: Omit<Blocker, 'pods'>): unknown =>
    entryOf(blockers, `${pod.namespace} ${blocker.cause}`, () => ({ ...blocker, pods: [] })).pods.push(nameOf(pod));
  const remedy = `Add or uncordon a node that fits them${view.options.uncordon ? '' : ', or add --uncordon'}.`;
  let isOver = false;
  for (const zone of plan.zones) {
    const members = zone.nodes.flatMap(({ name }) => nodes.find((node) => node.name === name) ?? []);
    if (members.length === 0) continue;
    zone.waits = new ZoneGate(view, members).waits(members, 'cordon').map(({ message }) => message);
    const notes = new Set<string>();
    const moving = new Set(members.flatMap((node) => view.podsToMove(node)));
    for (const pod of members.flatMap((node) => view.podsAtStake(node))) {
      for (const obstacle of judge(view.state, pod, { as: moving.has(pod) ? 'evict' : 'command', ahead }).obstacles) {
        if (obstacle.lasting) block(pod, { reason: obstacle.reason, ...describeLasting(obstacle) });
        else if (OF_ONE_POD.has(obstacle.reason))
          notes.add(`${nameOf(pod)} waits until this changes: ${describeObstacle(obstacle)}`);
      }
    }
    if (isOver) continue;
    const played = rehearsal.playZone(members);
    const pending = [...rehearsal.pending.keys()];
    isOver = played.isStuck;
    // Pods that could not go wait for a replacement, unless something else holds them for good.
    const stuck = isOver ? [...pending, ...(blockers.size === 0 ? played.left : [])] : [];
    for (const pod of stuck) block(pod, { reason: 'NowhereToGo', cause: NOWHERE_TO_GO, remedy });
    if (!isOver && pending.length > 0) notes.add(`${listSome(pending.map(nameOf))} will have nowhere to go. ${remedy}`);
    zone.forecast = forecastZone(view, played, [...notes]);
  }
  plan.blockers = [...blockers.values()];
  reporter.plan(plan, true);
  refuseObjectors(view, nodes);
  const lines = plan.blockers.map((each) => `\n  ${listSome(each.pods.sort(), 3)}: ${each.cause}. ${each.remedy}`);
  if (lines.length > 0) throw new Error(`this drain would be blocked for good:${lines.join('')}`);
}
