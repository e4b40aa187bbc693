// Which zone goes next, and what would happen in each.
import { Ahead, judge, type Census, type Obstacle } from '../budget/index.js';
import { groupBy } from '../runtime/maps.js';
import { naturally } from '../runtime/text.js';
import type { Node } from '../topology/node.js';
import { isFinished, type Pod } from '../topology/pod.js';
import { UNLABELLED, zoneOf, type Zone } from '../topology/zone.js';
import type { ZoneForecast } from './forecast.js';
import { describeObjectors, nameOf, type Objector } from './pods.js';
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

export function censusesOver(view: DrainView, nodes: readonly Node[]): Census[] {
  return [...new Set(nodes.flatMap((node) => view.podsAtStake(node)).flatMap((pod) => view.censusesOf(pod)))];
}

function priorityOf(view: DrainView, nodes: readonly Node[]): Priority {
  if (nodes.some(isMidDrain)) return 'resumed';
  const ahead = new Ahead(view.state);
  const pods = nodes.flatMap((node) => view.podsAtStake(node));
  const obstacles = pods.flatMap((pod) => judge(view.state, pod, { as: 'cordon', ahead }).obstacles);
  if (obstacles.some(({ policy }) => policy)) return 'held';
  const isDisrupted = pods.some((pod) =>
    view.censusesOf(pod).some((each) => each.disruptedZones().has(each.zoneOf(pod))),
  );
  if (isDisrupted && obstacles.length === 0) return 'disrupted';
  const ails = (node: Node): boolean =>
    node.isDown || view.podsToMove(node).some((pod) => !pod.ready && !isFinished(pod));
  return isDisrupted || nodes.some(ails) ? 'unhealthy' : 'none';
}

/** The nodes by zone, in the order that suits the cluster as it stands. */
export function groupsOf(view: DrainView, nodes: readonly Node[]): Group[] {
  const { topology, options } = view;
  const byZone = groupBy(nodes, ({ name }) => zoneOf(topology, options.topologyKey, { node: name }) ?? UNLABELLED);
  const groups = [...byZone].map(([zone, members]) => ({
    zone,
    nodes: members.sort((left, right) => Number(isMidDrain(right)) - Number(isMidDrain(left))),
    priority: priorityOf(view, members),
  }));
  return inOrder(groups, options.zoneOrder);
}

export function unfinishedNodes(view: DrainView): Node[] {
  if (view.completed()) return [];
  return view.nodes().filter((node) => remainingFor(node, view.options) !== 'nothing');
}

/** How many more nodes must be finished to end the canary. It is 0 only if the canary is just what has been finished. */
export function canaryLeft(view: DrainView): number {
  const proven = view.nodes().filter((node) => remainingFor(node, view.options) !== 'everything');
  return (view.options.canary ?? -1) - proven.length;
}

/** The canary's pods could not recover while an earlier run's cordons stayed, so those nodes go with it. */
export function canariesAmong(nodes: readonly Node[], canary: number): Node[] {
  return nodes.filter((node, index) => index < canary || isMidDrain(node));
}

function podsToEvict(view: DrainView, nodes: readonly Node[]): Pod[] {
  return nodes.flatMap((node) => (remainingFor(node, view.options) === 'everything' ? view.podsToMove(node) : []));
}

export function refuseObjectors(view: DrainView, nodes: readonly Node[]): void {
  const objectors = view.objectorsAmong(podsToEvict(view, nodes));
  if (objectors.length > 0) throw new Error(`cannot drain nodes that hold${describeObjectors(objectors)}`);
}

export function planOf(view: DrainView): Plan {
  const planNode = (node: Node): Plan['zones'][number]['nodes'][number] => {
    const moved = new Set(podsToEvict(view, [node]));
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
      budgets: [...new Set(censusesOver(view, nodes).map(({ budget }) => nameOf(budget)))].sort(naturally),
    })),
    skipped: view
      .nodes()
      .filter((node) => !unfinished.includes(node))
      .map((node) => ({ name: node.name, finishedAt: progressOf(node)?.finished?.at ?? '' })),
    missing: missing.length > 0 ? missing : undefined,
    objections: view.objectorsAmong(podsToEvict(view, unfinished)),
  };
}
