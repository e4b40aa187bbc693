import {
  askOf,
  asksToReplaceFirst,
  deploymentOf,
  failSafe,
  isBeingReplaced,
  isHarmless,
  judge,
  verdictOf,
  whyStuck,
  type BudgetState,
  type Eviction,
  type Verdict,
} from '../budget/index.js';
import type { KubeClient } from '../kube/client.js';
import { isAtLeast } from '../kube/identity.js';
import { matches } from '../kube/selector.js';
import { catchesUp } from '../runtime/clock.js';
import type { Pod } from '../topology/pod.js';
import { isRefusal, note, type Written } from './labels.js';
import type { Overlaps } from './overlaps.js';

export function budgetFor({ budgets }: BudgetState, { namespace, labels }: Pod): string | undefined {
  for (const budget of budgets.in(namespace).values())
    if (asksToReplaceFirst(budget) && matches(budget.spec.selector, labels)) return budget.name;
  return undefined;
}

/** Answers the evictions of pods that are replaced first. Any replica asks for a replacement; the leader starts it. */
export class ReplaceGate {
  constructor(
    private readonly state: BudgetState,
    private readonly client: KubeClient,
    private readonly overlaps: Overlaps,
    private readonly patienceMs: () => number,
  ) {}

  /** Gives nothing where the ordinary rule applies. */
  async review(eviction: Eviction): Promise<Verdict | undefined> {
    const { state } = this;
    const { topology, clock } = state;
    const { namespace, name, isDryRun, deletedBy } = eviction;
    const mayBeOurs = (pod: Pod): boolean =>
      isBeingReplaced(pod) || Boolean(budgetFor(state, pod) && deploymentOf(topology, pod)?.surge?.pods);
    const cached = topology.pods.get(namespace, name);
    if (cached ? !mayBeOurs(cached) : ![...state.budgets.in(namespace).values()].some(asksToReplaceFirst))
      return undefined;
    // The view may not show yet that the pod has turned Ready, or has been put back.
    const pod = (await state.api.readPod(namespace, name))?.pod;
    if (!pod || isHarmless(pod, eviction) || !mayBeOurs(pod)) return undefined;
    const deployment = deploymentOf(topology, pod);
    if (deployment && !pod.replacement && (await this.overlaps.why(deployment))) return undefined;

    const judgeNow = (): ReturnType<typeof judge> => judge(state, pod, { ...askOf(eviction), canOverlap: true });
    const judgement = judgeNow();
    const isFresh = Math.abs(clock.wallTime() - Date.parse(pod.replacement?.askedAt ?? '')) < this.patienceMs() / 4;
    const ask = (): Written => note(this.client, pod, 'askedAt', new Date(clock.wallTime()).toISOString());
    if (!judgement.isReplacing) {
      // A stuck replacement may yet find a node, for as long as the drain goes on.
      if (!isDryRun && !isFresh && isBeingReplaced(pod) && whyStuck(topology, pod)) await ask().catch(() => undefined);
      return undefined;
    }
    if (state.isStale()) return failSafe(state, eviction, 'StaleView', 'it cannot watch the cluster', pod);
    // A dry run starts nothing, and so would wait for ever.
    const obstacles = judgement.obstacles.filter(({ source }) => !isDryRun || source !== 'replacement');
    const verdict = verdictOf({ ...judgement, obstacles }, 'Replaced');
    const isHeld = obstacles.some(({ source }) => source === 'budget' || source === 'policy');
    if (isDryRun || (isHeld && !isBeingReplaced(pod)) || !deployment?.wanted) return verdict;
    // Writing before a pass keeps the leader from putting the pod back at the same moment. A delete needs no such
    // write, since any change to the pod has it judged again.
    if (isFresh && (!verdict.allowed || deletedBy)) return verdict;
    try {
      const version = (await ask())?.metadata?.resourceVersion;
      if (!verdict.allowed) return verdict;
      // Once the view shows our write, it shows all that became of the replacement before it.
      const isCurrent = version && (await catchesUp(clock, () => isAtLeast(topology.pods.version, version)));
      if (isCurrent && judgeNow().obstacles.length === 0) return verdict;
    } catch (error) {
      if (isRefusal(error)) return isBeingReplaced(pod) && verdict.allowed ? verdict : undefined;
      throw error;
    }
    return { allowed: false, refusals: [{ source: 'replacement', reason: 'ReplacingFirst', zone: '' }] };
  }
}
