import {
  askOf,
  asksToReplaceFirst,
  deploymentOf,
  failSafe,
  isBeingReplaced,
  isHarmless,
  judge,
  podsOfDeployment,
  verdictOf,
  whyStuck,
  type BudgetState,
  type Eviction,
  type Verdict,
} from '../budget/index.js';
import type { KubeClient } from '../kube/client.js';
import { DEPLOYMENTS } from '../kube/resources.js';
import { matches } from '../kube/selector.js';
import { isLeaving, type Pod } from '../topology/pod.js';
import type { Workload } from '../topology/workload.js';
import { isRefusal, note } from './labels.js';
import type { Overlaps } from './overlaps.js';

const MOST_CONFIRMED = 8;
const AWAITED: Verdict = { allowed: false, refusals: [{ source: 'replacement', reason: 'ReplacingFirst', zone: '' }] };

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

    const judgement = judge(state, pod, { ...askOf(eviction), canOverlap: true });
    const isFresh = Math.abs(clock.wallTime() - Date.parse(pod.replacement?.askedAt ?? '')) < this.patienceMs() / 4;
    const ask = (): Promise<unknown> => note(this.client, pod, 'askedAt', new Date(clock.wallTime()).toISOString());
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
    if (!isDryRun && verdict.allowed && deployment && !(await this.isConfirmed(deployment))) return AWAITED;
    if (isDryRun || (isHeld && !isBeingReplaced(pod)) || !deployment?.wanted) return verdict;
    // Writing before a pass keeps the leader from putting the pod back at the same moment. A delete needs no such
    // write, since any change to the pod has it judged again.
    if (isFresh && (!verdict.allowed || deletedBy)) return verdict;
    try {
      if ((await ask()) || !verdict.allowed) return verdict;
    } catch (error) {
      if (isRefusal(error)) return isBeingReplaced(pod) && verdict.allowed ? verdict : undefined;
      throw error;
    }
    return AWAITED;
  }

  /** The view may lag, so the Deployment's size and its newest Ready pods are read again before the old one goes. */
  private async isConfirmed(deployment: Workload): Promise<boolean> {
    const [{ api, topology }, { namespace, name, uid, wanted }] = [this.state, deployment];
    const ready = podsOfDeployment(topology, deployment).filter((pod) => pod.ready && !isBeingReplaced(pod));
    const newest = ready.sort((left, right) => right.createdAt - left.createdAt).slice(0, MOST_CONFIRMED);
    const [owner, ...pods] = await Promise.all([
      api.readOwner(namespace, { ...DEPLOYMENTS, name, uid }),
      ...newest.map((pod) => api.readPod(namespace, pod.name)),
    ]);
    return (
      typeof owner === 'object' &&
      owner.wanted <= wanted &&
      pods.every((live) => live?.pod.ready && !isLeaving(live.pod))
    );
  }
}
