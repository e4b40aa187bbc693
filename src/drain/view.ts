import { Observation, type BudgetState, type Census } from '../budget/index.js';
import { type KubeClient } from '../kube/client.js';
import { type Identity } from '../kube/identity.js';
import { DAEMON_SETS, pathOf } from '../kube/resources.js';
import { labelValue } from '../kube/selector.js';
import { pause, type Clock } from '../runtime/clock.js';
import { entryOf } from '../runtime/maps.js';
import { listSome } from '../runtime/text.js';
import type { Node } from '../topology/node.js';
import { PodDetail } from '../topology/pod-detail.js';
import type { Pod } from '../topology/pod.js';
import type { Topology } from '../topology/topology.js';
import { ZONE_LABEL } from '../topology/zone.js';
import type { DrainOptions } from './options.js';
import { detailOf, nameOf, treatmentOf, type Detail, type Objector, type Treatment } from './pods.js';
import { fingerprint, progressOf, type Progress } from './progress.js';
import { matchingUids, selectNodes } from './selection.js';

const TICK_MS = 40;

/** The watched cluster, as a drain asks about it. It writes nothing. */
export class DrainView {
  private observation!: Observation;
  private details!: PodDetail<Detail>;
  private selected: Identity[] = [];
  private readonly podsByNode = new Map<string, Map<string, Pod>>();
  /** Pods that were created on a node, without the scheduler, while we watched. */
  private readonly bornBound = new Set<string>();
  private readonly daemonSetExists = new Map<string, boolean>();

  private constructor(
    readonly client: KubeClient,
    readonly options: DrainOptions,
    readonly clock: Clock,
  ) {}

  static async take(client: KubeClient, options: DrainOptions, clock: Clock): Promise<DrainView> {
    const { topologyKey, zoneOrder = [] } = options;
    const matching = await matchingUids(client, options);
    const view = new DrainView(client, options, clock);
    view.observation = await Observation.take(client, { clock, prepare: (topology) => view.index(topology) });
    view.selected = selectNodes([...view.topology.nodes.all()], matching, options);
    const zones = new Set(
      [...view.topology.nodes.all()].flatMap(({ labels }) => labelValue(labels, topologyKey) ?? []),
    );
    // A mistyped key would put every node in one group, to be drained at once.
    if (topologyKey !== ZONE_LABEL && zones.size === 0) throw new Error(`no node has the label ${topologyKey}`);
    const unknown = zoneOrder.filter((zone) => !zones.has(zone));
    if (unknown.length > 0) throw new Error(`--zone-order names ${listSome(unknown)}, but no node is in such a zone`);
    await view.lookUpDaemonSets(view.selected);
    return view;
  }

  get topology(): Topology {
    return this.observation.topology;
  }

  get state(): BudgetState {
    return this.observation.state;
  }

  follow(): void {
    this.topology.pods.onChange((previous, next) => {
      if (!previous && next?.node !== undefined) this.bornBound.add(next.uid);
      if (previous && !next) this.bornBound.delete(previous.uid);
    });
    this.observation.follow();
  }

  stop(): void {
    this.observation.stop();
  }

  /** Asks until the answer is yes, and throws if the signal aborts first. A costly question is asked less often. */
  async until(signal: AbortSignal, isOver: () => boolean): Promise<void> {
    for (;;) {
      await this.observation.refresh();
      signal.throwIfAborted();
      const startedAt = this.clock.now();
      if (isOver()) return;
      await pause(this.clock, Math.max(TICK_MS, 3 * (this.clock.now() - startedAt)), signal);
    }
  }

  /** The selected nodes that still exist. */
  nodes(): Node[] {
    return this.selected.flatMap((node) => this.current(node) ?? []);
  }

  current({ name, uid }: Identity): Node | undefined {
    const node = this.topology.nodes.named(name);
    return node?.uid === uid ? node : undefined;
  }

  /** As it was last seen, if it has gone. */
  latest(node: Node): Node {
    return this.current(node) ?? node;
  }

  podsOn({ name }: Identity): Pod[] {
    return [...(this.podsByNode.get(name)?.values() ?? [])];
  }

  /** The pods that a drain takes, or would with the user's consent. */
  podsToMove(node: Identity): Pod[] {
    return this.podsOn(node).filter((pod) => this.treatmentOf(pod) !== 'leave');
  }

  /** A command such as a reboot also takes down the pods that are never evicted. */
  podsAtStake(node: Identity): Pod[] {
    return this.options.exec === undefined ? this.podsToMove(node) : this.podsOn(node);
  }

  /** The node on which this same run had got as far as removing its annotations. */
  completed(): Node | undefined {
    const { restart, selector = '' } = this.options;
    const isOurs = (progress?: Progress): boolean =>
      progress?.selector === selector && progress.finished?.command === fingerprint(this.options.exec);
    return restart ? undefined : this.nodes().find((node) => progressOf(node)?.isComplete && isOurs(progressOf(node)));
  }

  /** As in kubectl, the time counts from the end of the grace period. */
  isOverdue(pod: Pod): boolean {
    const patienceMs = (this.options.skipWaitForDeleteTimeout || Infinity) * 1000;
    return this.clock.wallTime() > (this.detailOf(pod).deletedAt ?? Infinity) + patienceMs;
  }

  enforcing(pod: Pod): Census[] {
    return this.censusesOf(pod).filter(({ budget }) => budget.spec.enforcement !== 'Warn');
  }

  detailOf(pod: Pod): Detail {
    return this.details.of(pod) ?? {};
  }

  ignoresCordon(pod: Pod): boolean {
    return this.detailOf(pod).toleratesCordon === true || this.bornBound.has(pod.uid);
  }

  objectorsAmong(pods: readonly Pod[]): Objector[] {
    return pods.flatMap((pod) => {
      const treatment = this.treatmentOf(pod);
      return Array.isArray(treatment) ? treatment.map((objection) => ({ pod: nameOf(pod), objection })) : [];
    });
  }

  /** The census of each budget that selects the pod. */
  censusesOf(pod: Pod): Census[] {
    if (this.state.budgets.in(pod.namespace).size === 0) return [];
    const { censuses } = this.state.snapshot(pod.namespace);
    return censuses.filter((census) => census.selects(pod)).map((census) => census.partOf(pod));
  }

  private treatmentOf(pod: Pod): Treatment {
    const isOrphan = this.daemonSetExists.get(pod.owner?.uid ?? '') === false;
    return treatmentOf(pod, this.detailOf(pod), isOrphan, this.options);
  }

  private async lookUpDaemonSets(nodes: readonly Identity[]): Promise<void> {
    for (const { namespace, owner } of nodes.flatMap((node) => this.podsOn(node))) {
      if (owner?.kind !== 'DaemonSet' || this.daemonSetExists.has(owner.uid)) continue;
      // Another group's DaemonSet, such as OpenKruise's, is not ours to look up.
      const path = pathOf(DAEMON_SETS, namespace, owner.name);
      const isBuiltIn = owner.apiVersion === DAEMON_SETS.apiVersion;
      this.daemonSetExists.set(owner.uid, !isBuiltIn || (await this.client.find(path)) !== undefined);
    }
  }

  private index(topology: Topology): void {
    this.details = new PodDetail(topology, detailOf);
    topology.pods.onChange((previous, next) => {
      if (next?.node !== undefined) entryOf(this.podsByNode, next.node, () => new Map()).set(next.uid, next);
      else if (previous?.node !== undefined) this.podsByNode.get(previous.node)?.delete(previous.uid);
    });
  }
}
