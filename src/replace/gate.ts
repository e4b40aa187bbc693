import {
  asksToReplaceFirst,
  deploymentOf,
  isBeingReplaced,
  isHarmless,
  isReplaced,
  overrideOf,
  type BudgetState,
  type Eviction,
} from '../budget/index.js';
import { tryLater, type Outcome } from '../feature/admission.js';
import type { KubeClient } from '../kube/client.js';
import { matches } from '../kube/selector.js';
import { isAvailable } from '../topology/availability.js';
import type { Pod } from '../topology/pod.js';
import { ASKED, noteAsked } from './labels.js';
import type { Overlaps } from './overlaps.js';
import { holdOn } from './terms.js';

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
  async review(eviction: Eviction): Promise<Outcome | undefined> {
    const { state, client } = this;
    const { topology, clock } = state;
    const { namespace, name, isDryRun } = eviction;
    if (![...state.budgets.in(namespace).values()].some(({ spec }) => spec.replaceFirst) && !this.isLetOut(eviction))
      return undefined;
    const cached = topology.pods.get(namespace, name);
    if (
      cached &&
      !isBeingReplaced(cached) &&
      !(budgetFor(state, cached) && deploymentOf(topology, cached)?.surge?.pods)
    )
      return undefined;
    // The view may not show yet that the pod has turned Ready, or has been put back.
    const pod = (await state.api.readPod(namespace, name))?.pod;
    if (!pod || isHarmless(pod, eviction) || !isAvailable(topology, pod) || overrideOf(state, pod, clock.wallTime()))
      return undefined;
    const [budget, deployment] = [budgetFor(state, pod), deploymentOf(topology, pod)];
    const isStarted = isBeingReplaced(pod);
    if (!isStarted && (!budget || !deployment || (!(ASKED in pod.labels) && (await this.overlaps.why(deployment)))))
      return undefined;
    const details = { dryRun: isDryRun, budget };
    const wait = (reason: string, message: string): Outcome => ({ ...tryLater(reason, message), details });
    if (state.isStale()) return wait('StaleView', "Zonewarden's view of the cluster is stale, so this pod must wait");
    const hold = deployment && holdOn(state, pod);
    if (hold) return wait(hold.reason, hold.message);

    const isDone = isReplaced(topology, pod, clock.wallTime());
    if (!isDone && !budget) return undefined;
    // Before a pass it is always written, which keeps the leader from putting the pod back at the same moment.
    const isFresh = Math.abs(clock.wallTime() - Number(pod.labels[ASKED])) < this.patienceMs() / 4;
    const isNoted = isDryRun || (isFresh && !isDone) || (await noteAsked(client, pod, clock.wallTime())) !== undefined;
    if (isDone && isNoted) return { verdict: 'allowed', reason: 'Replaced', details };
    const step = isStarted ? 'has started' : isDryRun ? 'would be started first' : 'is being started';
    return wait(
      'ReplacingFirst',
      `budget ${budget}: this pod's replacement ${step}, and the eviction passes once that is available`,
    );
  }

  private isLetOut({ namespace, name }: Eviction): boolean {
    const pod = this.state.topology.pods.get(namespace, name);
    return pod !== undefined && isBeingReplaced(pod);
  }
}
