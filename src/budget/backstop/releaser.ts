import type { V1PodDisruptionBudget } from '@kubernetes/client-node';
import { hasCode, ignoring, type KubeClient } from '../../kube/client.js';
import type { EventRecorder } from '../../kube/events.js';
import { identityOf, isAtLeast, type Wire } from '../../kube/identity.js';
import { pathOf, PODS } from '../../kube/resources.js';
import { describeSelector, matches } from '../../kube/selector.js';
import { pause } from '../../runtime/clock.js';
import { messageOf } from '../../runtime/errors.js';
import { entryOf } from '../../runtime/maps.js';
import type { BuiltInBudget } from '../../topology/built-in-budget.js';
import { isLeaving, isReleased, RELEASED, trimPod, type Pod, type RawPod } from '../../topology/pod.js';
import type { Decision } from '../policy/approval-round.js';
import { builtInBudgetsOf, withholdsRelease } from '../policy/built-in-budget.js';
import { failSafe } from '../policy/fail-safe.js';
import { judge } from '../policy/judge.js';
import { isApproval, type Verdict } from '../policy/verdict.js';
import { referenceTo } from '../schema.js';
import type { BudgetState } from '../state/state.js';
import { DISRUPTED_FOR_MS, endHold, hold, HOLD_MS, release } from './calls.js';

const REOPEN_MS = 1000;
const REOPEN_POLL_MS = 10;

/** Lets approved pods out of their backstop, so that they leave side by side. */
export class Releaser {
  constructor(
    private readonly state: BudgetState,
    private readonly client: KubeClient,
    private readonly events: EventRecorder,
  ) {}

  release(decisions: readonly Decision[]): (Verdict | Promise<Verdict>)[] {
    const wanted = decisions.map((decision) => ({ decision, backstops: this.backstopsOf(decision) }));
    // One write for each backstop, whatever the number of pods.
    const holds = new Map<BuiltInBudget, Promise<string | undefined>>();
    const holdFor = (backstop: BuiltInBudget): Promise<string | undefined> =>
      entryOf(holds, backstop, () =>
        this.hold(
          backstop,
          wanted.filter(({ backstops }) => backstops.includes(backstop)).map(({ decision }) => decision),
        ),
      );
    return wanted.map(({ decision, backstops }) => {
      if (backstops.length === 0) return decision.verdict;
      return Promise.all(backstops.map(holdFor))
        .then((unseen) => this.finish(decision, unseen.find(Boolean)))
        .catch((error: unknown) => this.leaveToBackstop(decision, backstops, error));
    });
  }

  private backstopsOf({ candidate: { eviction, pod }, verdict }: Decision): BuiltInBudget[] {
    if (
      !isApproval(verdict) ||
      (verdict.allowed && verdict.warnings.some(withholdsRelease)) ||
      eviction.isDryRun ||
      eviction.deletedBy ||
      pod.phase === 'Pending' ||
      !this.state.releases()
    )
      return [];
    return builtInBudgetsOf(this.state.topology, pod, true).filter(({ backstop }) => backstop);
  }

  /** From here on the backstop lets no pod go. Returns a pod that was evicted under it, and that our cache missed. */
  private async hold(backstop: BuiltInBudget, decisions: readonly Decision[]): Promise<string | undefined> {
    const names = decisions.map(({ candidate }) => candidate.pod.name);
    const serverTime = Math.max(...decisions.map(({ candidate }) => candidate.serverTime));
    const held = await hold(this.client, backstop, names, serverTime).catch(ignoring(404));
    return held && this.unseenDeparture(backstop, held, serverTime);
  }

  /** An eviction fails open while one replica is down, and so may go round us a moment before another approves. */
  private async unseenDeparture(
    { namespace, selector }: BuiltInBudget,
    { status }: Wire<V1PodDisruptionBudget>,
    serverTime: number,
  ): Promise<string | undefined> {
    const disrupted = new Map(Object.entries(status?.disruptedPods ?? {}));
    const serving = (): Pod[] =>
      [...this.state.topology.pods.in(namespace).values()].filter(
        (pod) => pod.ready && !isLeaving(pod) && matches(selector, pod.labels),
      );
    const reserved = new Set(this.state.ledgers.of(namespace).spec.reservations.map(({ uid }) => uid));
    const believed = serving().filter(({ uid }) => !reserved.has(uid));
    const oldestOfTheirs = serverTime - DISRUPTED_FOR_MS + 2 * HOLD_MS;
    const evicted = believed.find(
      ({ name, createdAt }) => Date.parse(disrupted.get(name) ?? '') > Math.max(oldestOfTheirs, createdAt),
    );
    if (evicted) return evicted.name;
    if ((status?.currentHealthy ?? 0) >= serving().length) return undefined;

    // Either we or the disruption controller are behind, and only the pods can say which.
    const matchExpressions = selector?.matchExpressions?.filter(({ key }) => key !== RELEASED);
    const labelSelector = describeSelector({ ...selector, matchExpressions }, '');
    const staying = new Set<string>();
    await this.client.each<RawPod>(pathOf(PODS, namespace), { labelSelector }, (raw) => {
      const pod = trimPod(raw);
      if (!isLeaving(pod) || isReleased(pod)) staying.add(pod.uid);
    });
    const earlier = new Set(believed.map(({ uid }) => uid));
    return serving().find(({ uid }) => earlier.has(uid) && !staying.has(uid))?.name;
  }

  private async finish({ candidate, verdict }: Decision, unseen: string | undefined): Promise<Verdict> {
    const { state } = this;
    const { eviction, pod, liveOwner } = candidate;
    if (unseen && pod.ready) {
      const again = failSafe(state, eviction, 'StaleView', `${unseen} has just been evicted or deleted`, pod);
      if (!again.allowed) return again;
    }
    const { obstacles } = judge(state, pod, { as: 'evict', liveOwner, canOverlap: false });
    const overtaken = pod.ready && obstacles.find(({ reason }) => reason === 'OtherZoneDisrupted');
    if (overtaken) return { allowed: false, refusals: [overtaken] };
    await release(this.client, pod).catch(ignoring(404));
    return verdict;
  }

  /** A pod that cannot be labelled must still be able to go, so the backstop judges it as it would without us. */
  private async leaveToBackstop(
    { candidate: { pod }, verdict }: Decision,
    backstops: readonly BuiltInBudget[],
    error: unknown,
  ): Promise<Verdict> {
    const { clock, topology } = this.state;
    const { censuses } = this.state.snapshot(pod.namespace);
    for (const { budget } of censuses.filter((census) => census.budget.spec.backstop && census.selects(pod))) {
      const message = `pod ${pod.name} could not be released, so the backstop lets one pod go at a time: ${messageOf(error)}`;
      if (!hasCode(error, 409))
        this.events.record({ about: referenceTo(budget), type: 'Warning', reason: 'ReleaseFailed', message });
    }
    const giveUpAt = clock.now() + REOPEN_MS;
    for (const backstop of backstops) {
      const ended = await endHold(this.client, backstop, [pod.name]).catch(() => undefined);
      const isOpen = (): boolean => {
        const now = topology.builtInBudgets.get(backstop.namespace, backstop.name);
        if (!ended || !now) return true;
        return isAtLeast(now.resourceVersion, identityOf(ended).resourceVersion) && now.disruptionsAllowed > 0;
      };
      while (!isOpen() && clock.now() < giveUpAt) await pause(clock, REOPEN_POLL_MS);
    }
    return verdict;
  }
}
