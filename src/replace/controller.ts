import { Counter } from 'prom-client';
import { deploymentOf, isBeingReplaced, judge, podsOfDeployment, type BudgetState } from '../budget/index.js';
import type { FeatureContext } from '../feature/feature.js';
import type { Notice } from '../kube/events.js';
import { isAtLeast } from '../kube/identity.js';
import { Passes } from '../runtime/concurrency.js';
import { groupBy } from '../runtime/maps.js';
import { isAvailable } from '../topology/availability.js';
import { isTerminating, type Pod } from '../topology/pod.js';
import { budgetFor } from './gate.js';
import { ASKED, letOut } from './labels.js';
import { tidy } from './tidy.js';

// Longer than an eviction that has just been passed takes to arrive.
const QUIET_MS = 10_000;
const RETRY_MS = 2000;

function referenceTo({ namespace, name, uid }: Pod): Notice['about'] {
  return { apiVersion: 'v1', kind: 'Pod', namespace, name, uid };
}

/** Starts the replacements that were asked for, within `maxSurge`, and ends those that nobody waits for. */
export class ReplaceController {
  private readonly asked = new Map<string, { pod: Pod; since: number; retryAt: number }>();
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
    this.steps = new Counter({
      name: 'zonewarden_replacements_total',
      help: 'Replacements that were started before an eviction, and those that were abandoned.',
      labelNames: ['step'],
      registers: [context.metrics],
    });
    state.topology.pods.onChange((previous, next) => {
      const known = this.asked.get((next ?? previous)?.uid ?? '');
      if (next && (ASKED in next.labels || isBeingReplaced(next)) && !isTerminating(next)) {
        const since = known && known.pod.labels[ASKED] === next.labels[ASKED] ? known.since : state.clock.now();
        this.asked.set(next.uid, { pod: next, since, retryAt: 0 });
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
        const isWanted = budgetFor(state, entry.pod) && deploymentOf(state.topology, entry.pod)?.wanted;
        const isOver = now - entry.since > (isWanted ? this.patienceMs() : Math.min(QUIET_MS, this.patienceMs()));
        if (isOver) entry.retryAt = now + RETRY_MS;
        if (isOver) await this.end(entry.pod);
        else if (isWanted && !isBeingReplaced(entry.pod)) await this.start(entry.pod);
      }
    });
  }

  private async start(pod: Pod): Promise<void> {
    const { topology } = this.state;
    const deployment = deploymentOf(topology, pod);
    if (!deployment?.surge || !isAvailable(topology, pod)) return;
    const pods = podsOfDeployment(topology, deployment);
    if (pods.filter(isBeingReplaced).length >= deployment.surge.pods) return;
    const { obstacles } = judge(this.state, pod, { as: 'evict', canOverlap: true });
    if (obstacles.some(({ source }) => source === 'budget' || source === 'policy')) return;
    const available = Math.min(deployment.wanted, pods.filter((each) => isAvailable(topology, each)).length);
    const written = await letOut(this.context.connection.client, pod, available);
    if (!written) return;
    this.written.set(pod.namespace, written.metadata?.resourceVersion ?? '');
    this.tell(
      pod,
      'started',
      'ReplacementStarted',
      'its replacement is started first, and it serves until that is available',
    );
  }

  private async end(pod: Pod): Promise<void> {
    const { topology, clock } = this.state;
    const outcome = await tidy(this.context.connection.client, topology, pod, clock.wallTime());
    if (outcome === 'refused') {
      const message = 'its ReplicaSet is gone, and a budget refuses its eviction. Delete it, or that budget';
      this.context.events.record({ about: referenceTo(pod), type: 'Warning', reason: 'ReplacedPodLeft', message });
    }
    if (outcome === 'done' && isBeingReplaced(pod))
      this.tell(
        pod,
        'abandoned',
        'ReplacementAbandoned',
        'its eviction is no longer asked for, so its workload goes back to its wanted pods',
      );
  }

  private tell(pod: Pod, step: string, reason: string, message: string): void {
    this.steps.inc({ step });
    this.context.events.record({ about: referenceTo(pod), type: 'Normal', reason, message });
  }
}
