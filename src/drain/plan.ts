// Which zone goes next, and what would happen in each.
import { Ahead, judge, type Census, type Obstacle } from '../budget/index.js';
import { groupBy } from '../runtime/maps.js';
import { naturally } from '../runtime/text.js';
import type { Node } from '../topology/node.js';
import { isFinished } from '../topology/pod.js';
import { UNLABELLED, zoneOf, type Zone } from '../topology/zone.js';
import type { ZoneForecast } from './forecast.js';
import { nameOf, type Objector } from './pods.js';
import { hasOthersCordon, isMidDrain, progressOf, remainingFor } from './progress.js';
import type { DrainView } from './view.js';

/** Why a zone goes early, most pressing first. One that a policy holds goes last. */
const PRIORITIES = ['resumed', 'disrupted', 'unhealthy', 'none', 'held'] as const;
export type Priority = (typeof PRIORITIES)[number];

export interface Group {
  zone: Zone;
  priority: Priority;
  /** Those with work left. */
  nodes: Node[];
}

export interface Blocker {
  reason: Obstacle['reason'] | 'NowhereToGo';
  cause: string;
  remedy: string;
  pods: string[];
}

export interface Plan {
  zones: {
    zone: Zone;
    priority: Priority;
    nodes: { name: string; evict: string[]; leave: string[]; alreadyCordoned: boolean }[];
    budgets: string[];
    /** With `--dry-run`. */
    forecast?: ZoneForecast;
    /** With `--dry-run`: why it could not begin now. */
    waits?: string[];
  }[];
  /** Nodes that an earlier run has finished. */
  skipped: { name: string; finishedAt: string }[];
  /** Nodes that were named, and that an earlier run may have deleted. */
  missing?: string[];
  objections: Objector[];
  /** With `--dry-run`: what would block for good. */
  blockers?: Blocker[];
}

export function inOrder<T extends Pick<Group, 'zone' | 'priority'>>(
  groups: readonly T[],
  zoneOrder: readonly string[] = [],
): T[] {
  const placeOf = ({ zone, priority }: T): number =>
    priority === 'resumed' ? -1 : zoneOrder.includes(zone) ? zoneOrder.indexOf(zone) : zoneOrder.length;
  return groups.toSorted(
    (left, right) =>
      placeOf(left) - placeOf(right) ||
      PRIORITIES.indexOf(left.priority) - PRIORITIES.indexOf(right.priority) ||
      Number(left.zone === UNLABELLED) - Number(right.zone === UNLABELLED) ||
      naturally(left.zone, right.zone),
  );
}

/** Each budget over the nodes' pods, with the zones that they are in by its own topology key. */
export function budgetsOver(view: DrainView, nodes: readonly Node[]): { census: Census; zone: Zone }[] {
  const places = nodes
    .flatMap((node) => view.podsAtStake(node))
    .flatMap((pod) => view.censusesOf(pod).map((census) => ({ census, zone: census.zoneOf(pod) })));
  return [...groupBy(places, ({ census }) => census)].flatMap(([census, group]) =>
    [...new Set(group.map(({ zone }) => zone))].map((zone) => ({ census, zone })),
  );
}

function priorityOf(view: DrainView, nodes: readonly Node[]): Priority {
  if (nodes.some(isMidDrain)) return 'resumed';
  const ahead = new Ahead(view.state);
  const obstacles = nodes
    .flatMap((node) => view.podsAtStake(node))
    .flatMap((pod) => judge(view.state, pod, { as: 'cordon', ahead }).obstacles);
  if (obstacles.some(({ policy }) => policy)) return 'held';
  const isDisrupted = budgetsOver(view, nodes).some(({ census, zone }) => census.disruptedZones().has(zone));
  if (isDisrupted && obstacles.length === 0) return 'disrupted';
  const ails = (node: Node): boolean =>
    node.isDown || view.podsToMove(node).some((pod) => !pod.ready && !isFinished(pod));
  return isDisrupted || nodes.some(ails) ? 'unhealthy' : 'none';
}

/** The nodes by zone, in the order that suits the cluster as it stands. */
export function groupsOf(view: DrainView, nodes: readonly Node[]): Group[] {
  const { topology, options } = view;
  const byZone = groupBy(nodes, ({ name }) => zoneOf(topology, options.topologyKey, { node: name }) ?? UNLABELLED);
  const begunFirst = (members: Node[]): Node[] =>
    members.sort((left, right) => Number(isMidDrain(right)) - Number(isMidDrain(left)));
  const groups = [...byZone].map(([zone, members]) => ({
    zone,
    nodes: begunFirst(members),
    priority: priorityOf(view, members),
  }));
  return inOrder(groups, options.zoneOrder);
}

export function unfinishedNodes(view: DrainView): Node[] {
  if (view.completed()) return [];
  return view.nodes().filter((node) => remainingFor(node, view.options) !== 'nothing');
}

export function objectorsOn(view: DrainView, nodes: readonly Node[]): Objector[] {
  const toEmpty = nodes.filter((node) => remainingFor(node, view.options) === 'everything');
  return view.objectorsAmong(toEmpty.flatMap((node) => view.podsOn(node)));
}

export function planOf(view: DrainView): Plan {
  const planNode = (node: Node): Plan['zones'][number]['nodes'][number] => {
    const moved = new Set(remainingFor(node, view.options) === 'everything' ? view.podsToMove(node) : []);
    const left = view.podsOn(node).filter((pod) => !moved.has(pod));
    return {
      name: node.name,
      evict: [...moved].map(nameOf).sort(naturally),
      leave: left.map(nameOf).sort(naturally),
      alreadyCordoned: hasOthersCordon(node),
    };
  };
  const unfinished = unfinishedNodes(view);
  const missing = (view.options.names ?? []).filter((name) => !view.topology.nodes.named(name));
  return {
    zones: groupsOf(view, unfinished).map(({ zone, priority, nodes }) => ({
      zone,
      priority,
      nodes: nodes.map(planNode),
      budgets: [...new Set(budgetsOver(view, nodes).map(({ census }) => nameOf(census.budget)))].sort(naturally),
    })),
    skipped: view
      .nodes()
      .filter((node) => !unfinished.includes(node))
      .map((node) => ({ name: node.name, finishedAt: progressOf(node)?.finished?.at ?? '' })),
    missing: missing.length > 0 ? missing : undefined,
    objections: objectorsOn(view, unfinished),
  };
}
