// Plays a drain in waves, over the judge and a copy of the cluster, with every replacement Ready before the next wave.
import { Ahead, judge, type Judgement } from '../budget/index.js';
import { groupBy } from '../runtime/maps.js';
import type { Scheduler } from '../surge/scheduler.js';
import { isAvailable } from '../topology/availability.js';
import type { Node } from '../topology/node.js';
import type { Pod } from '../topology/pod.js';
import { inWaves } from './evictor.js';
import { hasOthersCordon } from './progress.js';
import type { DrainView } from './view.js';

/** `down` are the pods that are out at its worst moment. */
export type Wave = { evicted: Pod[]; down: Pod[] };

export class Rehearsal {
  /** Those whose replacements no node takes. */
  readonly pending = new Map<Pod, Judgement>();
  private readonly podsOn: Map<string | undefined, Pod[]>;
  private readonly start: Ahead;

  constructor(
    private readonly view: DrainView,
    private readonly scheduler: Scheduler,
    nodes: readonly Node[],
  ) {
    const moving = nodes.flatMap((node) => view.podsToMove(node)).filter((pod) => isAvailable(view.topology, pod));
    this.podsOn = groupBy(moving, ({ node }) => node);
    this.start = new Ahead(view.state, true);
    if (view.options.uncordon) for (const node of view.nodes()) this.cordon(node, false);
  }

  /** Gives the zone's waves, and the pods that could not go. */
  play(nodes: readonly Node[]): { waves: Wave[]; left: Pod[] } {
    const { uncordon, maxParallel = Infinity } = this.view.options;
    const on = ({ name }: Node): Pod[] => this.podsOn.get(name) ?? [];
    const [queued, waves, order] = [[...nodes], [] as Wave[], new Map<string, number>()];
    let [out, lent] = [[] as Node[], [] as Node[]];
    while (queued.length + out.length > 0) {
      out.push(...queued.splice(0, maxParallel - out.length - lent.length));
      for (const node of out) this.cordon(node, true);
      out.sort((left, right) => on(left).length - on(right).length);
      const wave = this.evict(inWaves(this.view, out.flatMap(on), order));
      if (wave.evicted.length > 0) waves.push(wave);
      this.schedule();
      const emptied = out.filter((node) => on(node).length === 0);
      out = out.filter((node) => !emptied.includes(node));
      if (emptied.length > 0) [out, lent] = [[...out, ...lent], []];
      const isStuck = wave.evicted.length + emptied.length === 0;
      const loan = isStuck && uncordon && this.pending.size > 0 && out.length > 1 ? out.splice(-1) : [];
      if (isStuck && loan.length === 0) return { waves, left: out.flatMap(on) };
      lent.push(...loan);
      for (const node of uncordon ? [...emptied, ...loan] : []) this.cordon(node, false);
      this.schedule();
    }
    return { waves, left: [] };
  }

  private cordon(node: Node, isCordoned: boolean): void {
    if (hasOthersCordon(node)) return;
    const taints = node.taints.filter(({ key }) => !key.startsWith('node.kubernetes.io/'));
    this.scheduler.topology.nodes.put({ ...node, taints, isCordoned, isDown: false });
  }

  private evict(pods: readonly Pod[]): Wave {
    const { state } = this.view;
    const [ahead, wave] = [this.start.afresh(), { evicted: [] as Pod[], down: [...this.pending.keys()] }];
    for (const [pod, judgement] of this.pending) ahead.add(pod, judgement);
    // An owner's pods fare alike but for their copies and partitions, and asking for each would take long.
    const full = new Set<string | undefined>();
    for (const pod of pods) {
      if (pod.owner && full.has(pod.owner.uid)) continue;
      let judgement = judge(state, pod, { as: 'evict', ahead });
      if (judgement.isReplacing && this.scheduler.hostsFor(pod).length === 0)
        judgement = judge(state, pod, { as: 'evict', ahead, canOverlap: false });
      const [obstacle] = judgement.obstacles;
      if (obstacle && obstacle.partition === undefined && obstacle.reason !== 'TooFewCopies') full.add(pod.owner?.uid);
      if (obstacle) continue;
      ahead.add(pod, judgement);
      wave.evicted.push(pod);
      if (!judgement.isReplacing) wave.down.push(pod);
      this.podsOn.set(pod.node, this.podsOn.get(pod.node)?.filter((other) => other !== pod) ?? []);
      this.scheduler.move(pod);
      if (pod.owner && pod.owner.kind !== 'Job' && !this.view.ignoresCordon(pod)) this.pending.set(pod, judgement);
    }
    return wave;
  }

  /** The scheduler prefers a node with few of the workload's pods. */
  private schedule(): void {
    for (const pod of this.pending.keys()) {
      const peers = groupBy(this.scheduler.topology.podsOf(pod.namespace, pod.owner?.uid), ({ node }) => node);
      const load = ({ name }: Node): number => peers.get(name)?.length ?? 0;
      const [host] = this.scheduler.hostsFor(pod).sort((left, right) => load(left) - load(right));
      if (!host) continue;
      this.pending.delete(pod);
      this.scheduler.move(pod, host.name);
      this.podsOn.set(host.name, [...(this.podsOn.get(host.name) ?? []), { ...pod, node: host.name }]);
    }
  }
}
