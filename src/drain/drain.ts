import { within } from '../runtime/clock.js';
import { listSome } from '../runtime/text.js';
import type { Node } from '../topology/node.js';
import { ZoneGate } from './gate.js';
import { Hold } from './hold.js';
import type { Run } from './node-drain.js';
import { NodeEvents } from './node-events.js';
import {
  canariesAmong,
  canaryLeft,
  censusesOver,
  groupsOf,
  refuseObjectors,
  unfinishedNodes,
  type Group,
} from './plan.js';
import { nameOf } from './pods.js';
import { awaitedOn, isMidDrain, remainingFor } from './progress.js';
import { AwaitedWorkloads, PATIENCE_MS } from './recovery.js';
import type { Reporter, Wait } from './report.js';
import type { DrainView } from './view.js';
import { Watchdog } from './watchdog.js';
import { SCHEDULER_LAG_MS, ZoneDrain } from './zone-drain.js';

// An API server that has just restarted, as when its own node is drained, refuses everyone for a moment.
const FORBIDDEN_PATIENCE_MS = 15_000;
const LAST_WRITES_MS = 5000;

/** Finds out before any node is cordoned. */
export async function requireRightToEvict(view: DrainView): Promise<void> {
  const mayEvictIn = (namespace: string): Promise<boolean> =>
    view.client.may({ namespace, verb: 'create', resource: 'pods', subresource: 'eviction' });
  if (await mayEvictIn('')) return;
  const pods = unfinishedNodes(view).flatMap((node) => view.podsToMove(node));
  const denied: string[] = [];
  for (const namespace of new Set(pods.map((pod) => pod.namespace))) {
    if (!(await mayEvictIn(namespace))) denied.push(namespace);
  }
  if (denied.length > 0) throw new Error(`you are forbidden to create pods/eviction in namespace ${listSome(denied)}`);
}

/** The budgets that are still waiting for the zone of these nodes. */
function unsettled(view: DrainView, nodes: readonly Node[]): Wait[] {
  return censusesOver(view, view.nodes()).flatMap((census): Wait | [] => {
    const zones = nodes.flatMap(({ name }) => census.knownZoneOf({ node: name }) ?? []);
    const isOver = zones.every((zone) => !census.isBeingDrained(zone) && !census.settling.has(zone));
    if (isOver || census.budget.spec.enforcement === 'Warn') return [];
    return { reason: 'Budget', subject: nameOf(census.budget), message: 'has not yet recovered from the canary' };
  });
}

function onlyUncordons(view: DrainView, { nodes }: Group): boolean {
  return nodes.every((node) => remainingFor(node, view.options) === 'uncordon');
}

/** How far a run has got. */
interface Course {
  left: Set<string>;
  isFirst: boolean;
  /** How many more nodes must be finished to end the canary. */
  canary: number;
  followsCanary: boolean;
}

/** Waits until what has been drained has recovered and another zone may go, and gives the nodes to take next. */
async function nextBatch(run: Run, { left, isFirst, canary, followsCanary }: Course): Promise<Group | undefined> {
  const { view, recovery, reporter, hold, signal } = run;
  const { uncordon } = view.options;
  const startedAt = view.clock.now();
  let next: Group | undefined;
  await view.until(signal, () => {
    [next] = groupsOf(
      view,
      view.nodes().filter(({ uid }) => left.has(uid)),
    );
    if (!next) return true;
    // A canary that an earlier run did not see back is still on trial.
    const isOnTrial = followsCanary && next.nodes.some((node) => remainingFor(node, view.options) === 'uncordon');
    if (canary > 0 || isOnTrial) next.nodes = canariesAmong(next.nodes, canary);
    if (!hold.isHeld()) return false;
    // A zone that was left half drained may be unable to recover until it is finished. It asks the gate itself.
    if (onlyUncordons(view, next) || (isFirst && next.priority === 'resumed')) return true;

    const waitedMs = view.clock.now() - startedAt;
    const drained = view.nodes().filter(({ uid }) => !left.has(uid));
    const waits = [
      ...recovery.shortfalls(waitedMs < PATIENCE_MS),
      ...(followsCanary ? unsettled(view, drained) : []),
      ...new ZoneGate(view, next.nodes).waits(next.nodes, 'cordon'),
    ];
    if (waits.length === 0) {
      recovery.clear();
      return true;
    }
    const stranded = uncordon && waitedMs < SCHEDULER_LAG_MS ? [] : recovery.stranded();
    // The awaited pods may need the nodes that an earlier run emptied in a second zone. Those cost no eviction.
    const emptied = next.nodes.filter((node) => isMidDrain(node) && view.podsToMove(node).length === 0);
    if (stranded.length > 0 && emptied.length > 0) {
      next.nodes = emptied;
      return true;
    }
    reporter.show({ zone: next.zone, waits: [...stranded, ...waits] });
    return false;
  });
  return next;
}

/** No zone waits for the last one, but the user should hear if its pods have nowhere to go. */
async function lastWaits({ view, recovery, signal }: Run): Promise<Wait[]> {
  if (view.options.uncordon) return recovery.shortfalls(false);
  const deadline = view.clock.now() + SCHEDULER_LAG_MS;
  // The work is done, so an interruption only cuts this look short.
  await view.until(signal, () => recovery.isScheduled() || view.clock.now() > deadline).catch(() => undefined);
  return [...recovery.stranded(), ...recovery.shortfalls(false)];
}

async function drainZones(run: Run): Promise<{ nodes: number; zones: number; waits: Wait[] }> {
  const { view, reporter } = run;
  const left = new Set(unfinishedNodes(view).map(({ uid }) => uid));
  const nodes = left.size;
  const zones = new Set<string>();
  const canary = canaryLeft(view);
  const course: Course = { left, isFirst: true, canary, followsCanary: canary === 0 };
  for (let batch; (batch = await nextBatch(run, course)); zones.add(batch.zone)) {
    course.isFirst &&= onlyUncordons(view, batch);
    refuseObjectors(view, batch.nodes);
    reporter.tell({ event: 'zone', zone: batch.zone, nodes: batch.nodes.map(({ name }) => name) });
    for (const { uid } of batch.nodes) left.delete(uid);
    const later = view.nodes().filter(({ uid }) => left.has(uid));
    const finished = await new ZoneDrain(run, batch, course.canary, later).drain();
    if (finished > 0) course.followsCanary = course.canary > 0 && finished >= course.canary;
    course.canary -= finished;
  }
  return { nodes, zones: zones.size, waits: await lastWaits(run) };
}

/** Drains the selected nodes a zone at a time. It aborts `stopper` if it loses its Lease, and throws the reason. */
export async function drain(view: DrainView, reporter: Reporter, stopper: AbortController): Promise<void> {
  const { client, clock, options } = view;
  const startedAt = clock.now();
  const hold = new Hold(view, stopper);
  const watchdog = options.exec === undefined ? undefined : new Watchdog(clock, options.leaseDuration);
  const events = new NodeEvents(view);
  if (await client.may({ namespace: 'default', verb: 'create', resource: 'events' }))
    reporter.listener = (news) => events.record(news);
  view.follow();
  try {
    await hold.take(reporter);
    client.forbiddenPatienceMs = FORBIDDEN_PATIENCE_MS;
    const recovery = new AwaitedWorkloads(view, awaitedOn(view.nodes(), options));
    const result = await drainZones({ view, hold, watchdog, recovery, reporter, signal: stopper.signal });
    await hold.release(true);
    reporter.tell({ event: 'done', ...result, seconds: Math.round(clock.now() - startedAt) / 1000 });
  } catch (error) {
    // Claims that stay behind only make the next run wait for their Lease to run out.
    await within(clock, LAST_WRITES_MS, hold.release(false), () => undefined).catch(() => undefined);
    throw error;
  } finally {
    watchdog?.close();
    await within(clock, LAST_WRITES_MS, events.written(), () => undefined);
  }
}
