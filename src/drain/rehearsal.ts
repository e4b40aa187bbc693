// Plays a drain in waves, over the judge and a copy of the cluster, with every replacement Ready before the next wave.
import { Ahead, judge, type Judgement } from '../budget/index.js';
import { groupBy } from '../runtime/maps.js';
import { Scheduler } from '../surge/scheduler.js';
import { isAvailable } from '../topology/availability.js';
import type { Node } from '../topology/node.js';
import { isLeaving, type Pod } from '../topology/pod.js';
import { inWaves } from './evictor.js';
import { canariesAmong, canaryLeft } from './plan.js';
import { awaitedOn, hasOthersCordon, isMidDrain } from './progress.js';
import { AwaitedWorkloads, isReplaced } from './recovery.js';
import type { DrainView } from './view.js';

export interface Played {
  /** `down` are the pods that are out at a wave's worst moment. */
  waves: { evicted: Pod[]; down: Pod[] }[];
  /** The pods that could not go. */
  left: Pod[];
  isStuck: boolean;
}

export class Rehearsal {
  /** Those whose replacements no node takes. */
  readonly pending = new Map<Pod, Judgement>();
  private readonly scheduler = new Scheduler();
  private readonly start: Ahead;
  private podsOn = new Map<string | undefined, Pod[]>();
  private canary: number;

  constructor(private readonly view: DrainView) {
    this.start = new Ahead(view.state, true);
    this.canary = canaryLeft(view);
  }

  async load(nodes: readonly Node[]): Promise<void> {
    const { view } = this;
    // The replacement of a pod that is down already is awaited only by its budgets.
    const matters = (pod: Pod): boolean =>
      isAvailable(view.topology, pod) || (!isLeaving(pod) && view.enforcing(pod).length > 0);
    const moving = nodes.flatMap((node) => view.podsToMove(node)).filter(matters);
    const inherited = new AwaitedWorkloads(view, awaitedOn(view.nodes(), view.options)).unscheduled(false);
    await this.scheduler.load(view.client, view.topology, new Set([...moving, ...inherited].map(({ uid }) => uid)));
    this.podsOn = groupBy(moving, ({ node }) => node);
    for (const pod of inherited) this.pending.set(pod, judge(view.state, pod, { as: 'evict' }));
    if (view.options.uncordon) for (const node of view.nodes()) this.cordon(node, false);
    this.schedule();
  }

  playZone(nodes: readonly Node[]): Played {
    const canaries = this.canary > 0 ? canariesAmong(nodes, this.canary) : [];
    this.canary -= canaries.length;
    const waves: Played['waves'] = [];
    for (const batch of [canaries, nodes.filter((node) => !canaries.includes(node))]) {
      // As in the drain, no node begins until the pods of those before it have recovered.
      if (batch.length > 0 && this.pending.size > 0 && !batch.some(isMidDrain))
        return { waves, left: [], isStuck: true };
      const left = this.play(batch, waves);
      if (left.length > 0) return { waves, left, isStuck: true };
    }
    return { waves, left: [], isStuck: false };
  }

  /** Adds to the waves, and gives the pods that could not go. */
  private play(nodes: readonly Node[], waves: Played['waves']): Pod[] {
    const { uncordon, maxParallel = Infinity } = this.view.options;
    const on = ({ name }: Node): Pod[] => this.podsOn.get(name) ?? [];
    const [queued, order] = [[...nodes], new Map<string, number>()];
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
      const loan = isStuck && uncordon && out.length > 1 ? out.splice(-1) : [];
      if (isStuck && loan.length === 0) return [...out, ...lent].flatMap(on);
      lent.push(...loan);
      for (const node of uncordon ? [...emptied, ...loan] : []) this.cordon(node, false);
      this.schedule();
    }
    return [];
  }

  private cordon(node: Node, isCordoned: boolean): void {
    if (hasOthersCordon(node)) return;
    const taints = node.taints.filter(({ key }) => !key.startsWith('node.kubernetes.io/'));
    this.scheduler.topology.nodes.put({ ...node, taints, isCordoned, isDown: false });
  }

  private evict(pods: readonly Pod[]): Played['waves'][number] {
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
      if (isReplaced(pod) && !this.view.ignoresCordon(pod)) this.pending.set(pod, judgement);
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
