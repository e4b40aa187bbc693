import { describeRefusal, isOpen, refuseReady } from '../budget/index.js';
import type { KubeClient } from '../kube/client.js';
import { forEachSettled } from '../runtime/concurrency.js';
import { listSome } from '../runtime/text.js';
import type { Node } from '../topology/node.js';
import { zoneOf } from '../topology/zone.js';
import { NodeClient } from './node-client.js';
import { budgetsOver, groupsOf, objectorsOn, unfinishedNodes, type Group } from './plan.js';
import { describeObjectors } from './pods.js';
import { progressOf, remainingFor } from './progress.js';
import { AwaitedWorkloads, PATIENCE_MS } from './recovery.js';
import type { Reporter, Wait } from './report.js';
import type { DrainView } from './view.js';
import { SCHEDULER_LAG_MS, WRITES_AT_ONCE, ZoneDrain, type Run } from './zone-drain.js';

const ACCESS_REVIEWS = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';

export function refuseObjectors(view: DrainView, nodes: readonly Node[]): void {
  const objectors = objectorsOn(view, nodes);
  if (objectors.length > 0) throw new Error(`cannot drain nodes that hold${describeObjectors(objectors)}`);
}

/** Finds out before any node is cordoned. */
export async function requireRightToEvict(client: KubeClient, view: DrainView): Promise<void> {
  const mayEvictIn = async (namespace: string): Promise<boolean> => {
    const resourceAttributes = { namespace, verb: 'create', resource: 'pods', subresource: 'eviction' };
    const review = await client.create<{ status: { allowed: boolean } }>(ACCESS_REVIEWS, {
      spec: { resourceAttributes },
    });
    return review.status.allowed;
  };
  if (await mayEvictIn('')) return;
  const pods = unfinishedNodes(view).flatMap((node) => view.podsToMove(node));
  const denied: string[] = [];
  for (const namespace of new Set(pods.map((pod) => pod.namespace))) {
    if (!(await mayEvictIn(namespace))) denied.push(namespace);
  }
  if (denied.length > 0) throw new Error(`you are forbidden to create pods/eviction in namespace ${listSome(denied)}`);
}

/**
 * The budgets for which a zone that we drained still holds back this one. Any other obstacle is left to the server,
 * which knows of overrides and gives turns only to those who ask.
 */
function heldBack(view: DrainView, { nodes }: Group, drained: readonly Node[]): Wait[] {
  return budgetsOver(view, nodes).flatMap(({ census, zone }) => {
    const { namespace, spec } = census.budget;
    if (spec.enforcement === 'Warn' || isOpen(census, zone) || census.disruptedZones().has(zone)) return [];
    const isOurDoing = drained.some(({ name }) => {
      const other = zoneOf(view.topology, spec.topologyKey, { node: name }) ?? '';
      return census.disruptedZones().has(other) || census.settling.has(other);
    });
    const refusal = isOurDoing && refuseReady(census, zone, '', []);
    return refusal
      ? { reason: 'Budget' as const, subject: namespace, message: describeRefusal(refusal, view.clock.wallTime()) }
      : [];
  });
}

function onlyUncordons(view: DrainView, { nodes }: Group): boolean {
  return nodes.every((node) => remainingFor(node, view.options) === 'uncordon');
}

/** Waits until what has been drained has recovered, and gives the zone to take next. */
async function nextGroup(run: Run, left: ReadonlySet<string>, isFirst: boolean): Promise<Group | undefined> {
  const { view, recovery, reporter, signal } = run;
  const startedAt = view.clock.now();
  let next: Group | undefined;
  await view.until(signal, () => {
    const nodes = view.nodes();
    const toDo = nodes.filter(({ uid }) => left.has(uid));
    [next] = groupsOf(view, toDo);
    // A zone that was left half drained may be unable to recover until it is finished.
    if (!next || onlyUncordons(view, next) || (isFirst && next.priority === 'resumed')) return true;

    const waitedMs = view.clock.now() - startedAt;
    const drained = nodes.filter(({ uid }) => !left.has(uid));
    const waits = [...recovery.shortfalls(waitedMs < PATIENCE_MS), ...heldBack(view, next, drained)];
    if (waits.length === 0 && !view.state.isStale()) {
      recovery.clear();
      return true;
    }
    const stranded = view.options.uncordon && waitedMs < SCHEDULER_LAG_MS ? [] : recovery.stranded();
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

/** Drains the selected nodes a zone at a time. Throws the signal's reason if it aborts. */
export async function drain(
  client: KubeClient,
  view: DrainView,
  reporter: Reporter,
  signal: AbortSignal,
): Promise<void> {
  const startedAt = view.clock.now();
  const { selector, restart } = view.options;
  const inherited = restart ? [] : view.nodes().flatMap((node) => progressOf(node)?.awaited ?? []);
  const nodeClient = new NodeClient(client, selector, signal, view.clock);
  const run: Run = { client, view, nodeClient, recovery: new AwaitedWorkloads(view, inherited), reporter, signal };
  const left = new Set(unfinishedNodes(view).map(({ uid }) => uid));
  const nodes = left.size;
  view.follow();

  let zones = 0;
  let isFirst = true;
  for (let group; (group = await nextGroup(run, left, isFirst)); zones++) {
    isFirst &&= onlyUncordons(view, group);
    refuseObjectors(view, group.nodes);
    reporter.tell({ event: 'zone', zone: group.zone, nodes: group.nodes.map(({ name }) => name) });
    await new ZoneDrain(run, group).drain();
    for (const { uid } of group.nodes) left.delete(uid);
  }
  const waits = await lastWaits(run);
  await forEachSettled(view.nodes(), WRITES_AT_ONCE, (node) => nodeClient.forget(node));
  reporter.tell({ event: 'done', nodes, zones, seconds: Math.round(view.clock.now() - startedAt) / 1000, waits });
}
