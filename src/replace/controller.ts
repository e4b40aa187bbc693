import type { Counter } from 'prom-client';
import {
  deploymentOf,
  isBeingReplaced,
  judge,
  podsOfDeployment,
  replacementOf,
  whyStuck,
  type BudgetState,
} from '../budget/index.js';
import type { FeatureContext } from '../feature/feature.js';
import type { Notice } from '../kube/events.js';
import { evict } from '../kube/eviction.js';
import { isAtLeast, type KubeObject } from '../kube/identity.js';
import { Passes } from '../runtime/concurrency.js';
import { messageOf } from '../runtime/errors.js';
import { groupBy } from '../runtime/maps.js';
import { isAvailable } from '../topology/availability.js';
import { isTerminating, type Pod } from '../topology/pod.js';
import type { Workload } from '../topology/workload.js';
import { budgetFor } from './gate.js';
import { isRefusal, letOut, note } from './labels.js';
import { tidy } from './tidy.js';

// Longer than an eviction that has just been passed takes to arrive.
const QUIET_MS = 10_000;
const RETRY_MS = 2000;
const SCHEDULING_MS = 10_000;
const REASONS = { started: 'ReplacementStarted', stuck: 'ReplacementStuck', abandoned: 'ReplacementAbandoned' };

/** Times are on this process's clock, so a new leader starts them again. */
interface Entry {
  pod: Pod;
  askedAt: number;
  retryAt: number;
  letOutAt?: number;
  /** The first pod that is created after this point in the topology's `order` is its replacement. */
  order?: number;
}

function referenceTo({ namespace, name, uid }: Pod): Notice['about'] {
  return { apiVersion: 'v1', kind: 'Pod', namespace, name, uid };
}

/** Starts the replacements that were asked for, within `maxSurge`, and ends those that nobody waits for. */
export class ReplaceController {
  private readonly asked = new Map<string, Entry>();
  private readonly passes: Passes;
  private readonly steps: Counter;
  /** By namespace: our last write, which the view must show before it is counted from again. */
  private readonly written = new Map<string, string>();

  constructor(
    private readonly context: FeatureContext,
    private readonly state: BudgetState,
    private readonly patienceMs: () => number,
  ) {
    this.passes = new Passes(state.clock);
    const help = 'Replacements that were started before an eviction, and those that got stuck or were abandoned.';
    this.steps = context.metrics.counter('zonewarden_replacements_total', help, 'step');
    state.topology.pods.onChange((previous, next) => {
      const known = this.asked.get((next ?? previous)?.uid ?? '');
      if (next && (next.replacement || isBeingReplaced(next)) && !isTerminating(next)) {
        const now = state.clock.now();
        const askedAt = known && known.pod.replacement?.askedAt === next.replacement?.askedAt ? known.askedAt : now;
        const letOutAt = isBeingReplaced(next) ? (known?.letOutAt ?? now) : undefined;
        // The watch brings this change before the pod that follows from it.
        const order =
          letOutAt === undefined ? undefined : known && (known.letOutAt ? known.order : state.topology.order);
        this.asked.set(next.uid, { pod: next, askedAt, retryAt: 0, letOutAt, order });
      } else if (known) this.asked.delete(known.pod.uid);
    });
  }

  get size(): number {
    return this.asked.size;
  }

  run(): Promise<void> {
    const byNamespace = groupBy(this.asked.values(), ({ pod }) => pod.namespace);
    for (const [namespace, version] of this.written)
      if (isAtLeast(this.state.topology.pods.version, version)) this.written.delete(namespace);
    return this.passes.over(byNamespace.keys(), async (namespace) => {
      const { state } = this;
      for (const entry of byNamespace.get(namespace) ?? []) {
        const now = state.clock.now();
        if (this.written.has(namespace) || !this.context.mayAct()) return;
        if (now < entry.retryAt) continue;
        const deployment = budgetFor(state, entry.pod) && deploymentOf(state.topology, entry.pod);
        const isWanted = deployment && deployment.wanted > 0;
        if (now - entry.askedAt > (isWanted ? this.patienceMs() : Math.min(QUIET_MS, this.patienceMs()))) {
          entry.retryAt = now + RETRY_MS;
          await this.end(entry.pod);
        } else if (isWanted)
          await (isBeingReplaced(entry.pod) ? this.follow(entry, deployment) : this.start(entry.pod, deployment));
      }
    });
  }

  private wrote({ namespace }: Pod, written: KubeObject | undefined): boolean {
    if (written) this.written.set(namespace, written.metadata?.resourceVersion ?? '');
    return written !== undefined;
  }

  private async start(pod: Pod, deployment: Workload): Promise<void> {
    const { topology } = this.state;
    if (!isAvailable(topology, pod) || whyStuck(topology, pod)) return;
    if (podsOfDeployment(topology, deployment).filter(isBeingReplaced).length >= (deployment.surge?.pods ?? 0)) return;
    const { obstacles } = judge(this.state, pod, { as: 'evict', canOverlap: true });
    if (obstacles.some(({ source }) => source === 'budget' || source === 'policy')) return;
    try {
      if (this.wrote(pod, await letOut(this.context.connection.client, pod)))
        this.tell(pod, 'started', 'its replacement is started first, and it serves until that is available');
    } catch (error) {
      if (!isRefusal(error)) throw error;
      await this.giveUp(pod, `it may not be let out of its ReplicaSet (${messageOf(error).slice(0, 200)})`);
    }
  }

  private async follow({ pod, letOutAt = 0, order = Infinity }: Entry, deployment: Workload): Promise<void> {
    const { topology, clock } = this.state;
    const all = podsOfDeployment(topology, deployment);
    const staying = all.filter((each) => !isBeingReplaced(each));
    const claimed = all.map((each) => each.replacement?.name);
    const [next] = staying
      .filter(({ name, createdOrder }) => createdOrder > order && !claimed.includes(name))
      .sort((left, right) => left.createdOrder - right.createdOrder);
    if (next && !pod.replacement?.name)
      return void this.wrote(pod, await note(this.context.connection.client, pod, 'name', next.name));
    if (pod.replacement?.stuck || replacementOf(topology, pod, clock.wallTime()) !== 'awaited') return;
    const own = staying.find(({ name }) => name === pod.replacement?.name);
    const isPlaced = own ? own.node : staying.filter(({ node }) => node).length >= deployment.wanted;
    const waitedMs = clock.now() - letOutAt;
    if (!isPlaced && waitedMs > SCHEDULING_MS) await this.giveUp(pod, 'a replacement has nowhere to go');
    else if (waitedMs > (deployment.surge?.deadlineMs ?? 0))
      await this.giveUp(pod, 'a replacement was not available within progressDeadlineSeconds');
  }

  private async giveUp(pod: Pod, why: string): Promise<void> {
    if (this.wrote(pod, await note(this.context.connection.client, pod, 'stuck', why)))
      this.tell(pod, 'stuck', `the ordinary rule takes over, since ${why}`);
  }

  private async end(pod: Pod): Promise<void> {
    const { topology, clock } = this.state;
    const { client } = this.context.connection;
    // The descheduler and the VPA never ask again for a pod that has no owner.
    const { obstacles, isReplacing } = judge(this.state, pod, { as: 'evict', canOverlap: true });
    const isDone = isReplacing && obstacles.length === 0 && deploymentOf(topology, pod)?.wanted;
    if (isDone && (await evict(client, pod, { preconditions: { uid: pod.uid } })).result === 'evicted') return;
    const outcome = await tidy(client, topology, pod, clock.wallTime());
    if (outcome === 'refused') {
      const message = 'its ReplicaSet is gone, and a budget refuses its eviction. Delete it, or that budget';
      this.context.events.record({ about: referenceTo(pod), type: 'Warning', reason: 'ReplacedPodLeft', message });
    }
    if (outcome === 'done' && isBeingReplaced(pod))
      this.tell(pod, 'abandoned', 'its eviction is no longer asked for, so its workload goes back to its wanted pods');
  }

  private tell(pod: Pod, step: keyof typeof REASONS, message: string): void {
    this.steps.inc({ step });
    this.context.events.record({ about: referenceTo(pod), type: 'Normal', reason: REASONS[step], message });
  }
}
