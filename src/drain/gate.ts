// Whether a zone may go. The server judges evictions, but nothing else asks about a cordon or a reboot.
import { Ahead, describeObstacle, isBeingReplaced, judge, type Obstacle } from '../budget/index.js';
import { groupBy } from '../runtime/maps.js';
import type { Node } from '../topology/node.js';
import { isLeaving, trimPod, type Pod } from '../topology/pod.js';
import { awaitedOn, progressOf } from './progress.js';
import { AwaitedWorkloads } from './recovery.js';
import type { Wait } from './report.js';
import type { DrainView } from './view.js';

// With no namespace and no labels, it is governed only by the policies that are meant for every pod.
const ANY_POD = trimPod({});

/** A cordon that came after the drain's uncordon says that someone has seen to the node. */
function hasFallen(node: Node): boolean {
  const progress = progressOf(node);
  return node.isDown && (node.isCordoned ? progress?.afterCommand === 'back' : progress?.finished !== undefined);
}

function waitForFallen({ name, isCordoned }: Node): Wait {
  const message = `went down after it was finished, so no other zone goes. To go on without it, ${isCordoned ? 'delete' : 'cordon'} it`;
  return { reason: 'NodeNotReady', subject: name, message };
}

/** Make it before the nodes are emptied, for it goes on asking about the pods that they held. */
export class ZoneGate {
  private residents: Pod[];
  /** Those on the run's other nodes, or evicted by it. Their budgets also speak for a node that holds no pod of theirs. */
  private readonly others: Pod[];

  constructor(
    private readonly view: DrainView,
    nodes: readonly Node[],
  ) {
    const names = new Set(nodes.map(({ name }) => name));
    // An earlier run may have left the nodes empty.
    const moved = new AwaitedWorkloads(view, awaitedOn(view.nodes(), {})).pods();
    const all = [...new Set([...view.nodes().flatMap((node) => view.podsAtStake(node)), ...moved])];
    this.residents = all.filter((pod) => names.has(pod.node ?? ''));
    const heard = new Set(this.residents.flatMap((pod) => view.enforcing(pod)));
    const isNews = (pod: Pod): boolean => view.enforcing(pod).some((census) => !heard.has(census) && heard.add(census));
    const others = all.filter((pod) => !names.has(pod.node ?? '') && (isNews(pod) || this.residents.length === 0));
    this.others = view.options.exec === undefined ? others : [...others, ANY_POD];
  }

  /** Why none of these nodes may be cordoned now, or have its command run. */
  waits(nodes: readonly Node[], as: 'cordon' | 'command'): Wait[] {
    const { state, topology } = this.view;
    if (state.isStale()) return [{ reason: 'StaleView', subject: 'This run', message: 'waits for a current view' }];
    const zoneOf = ({ labels }: Node): string | undefined => labels[this.view.options.topologyKey];
    const fallen = this.view
      .nodes()
      .filter((each) => hasFallen(each) && !nodes.some((own) => zoneOf(own) === zoneOf(each)));
    if (fallen.length > 0) return fallen.map(waitForFallen);
    // As they last were in service, since an override may be added at any time.
    this.residents = this.residents.map((pod) => {
      const current = topology.pods.get(pod.namespace, pod.name);
      return current?.uid === pod.uid && !isLeaving(current) ? current : pod;
    });
    const node = nodes[0]?.name;
    const pods = [
      ...this.residents.map((pod) => (as === 'cordon' ? pod : { ...pod, node })),
      ...this.others.map((pod) => ({ ...pod, node, uid: '', ready: true, allowEvictionUntil: undefined })),
    ];
    const ahead = new Ahead(state);
    const judged = pods.map((pod) => ({ pod, ...judge(state, pod, { as, ahead }) }));
    // By another topology key the nodes are in several zones, and one that is open is enough to begin.
    const isOpen = ({ budget, partition }: Obstacle): boolean =>
      judged.some(
        ({ pod, obstacles, override }) =>
          pod.ready &&
          pod.uid &&
          !override &&
          !isBeingReplaced(pod) &&
          !obstacles.some((each) => each.budget === budget) &&
          this.view.enforcing(pod).some((census) => census.budget === budget && census.partition === partition),
      );
    const all = judged.flatMap(({ pod, obstacles }) => obstacles.map((obstacle) => ({ pod, obstacle })));
    const bySource = groupBy(all, ({ obstacle }) => obstacle.policy ?? `${obstacle.budget?.uid} ${obstacle.partition}`);
    return [...bySource.values()].flatMap(([first]) =>
      first && !(as === 'cordon' && isOpen(first.obstacle)) ? this.waitFor(first.pod, first.obstacle) : [],
    );
  }

  /** A command takes down the pods that stay on its node, which no eviction charges. `busy` nodes have theirs under way. */
  waitsForRoom(node: Node, busy: readonly Node[]): Wait[] {
    const { view } = this;
    const ahead = new Ahead(view.state);
    const staying = (each: Node): Pod[] => view.podsOn(each).filter((pod) => !isLeaving(pod));
    for (const pod of busy.flatMap(staying)) ahead.add(pod, judge(view.state, pod, { as: 'command', ahead }));
    const isFirst = ahead.pods.length === 0;
    return staying(node).flatMap((pod) => {
      const judgement = judge(view.state, pod, { as: 'command', ahead });
      // A node that holds more than the limit could otherwise never go.
      if (!isFirst) ahead.add(pod, judgement);
      return judgement.obstacles.map((obstacle) => this.waitFor(pod, obstacle));
    });
  }

  private waitFor({ namespace }: Pod, obstacle: Obstacle): Wait {
    const message = describeObstacle(obstacle, this.view.clock.wallTime());
    return { reason: obstacle.policy ? 'Policy' : 'Budget', subject: namespace || 'Every namespace', message };
  }
}
