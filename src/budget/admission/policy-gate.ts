import { ignoring, type KubeClient } from '../../kube/client.js';
import { pathOf, ZONE_POLICIES } from '../../kube/resources.js';
import { isLeaving, type Pod } from '../../topology/pod.js';
import { isHarmless, type Eviction } from '../policy/decide.js';
import { overrideOf } from '../policy/override.js';
import { isApproval, type Verdict } from '../policy/verdict.js';
import {
  isBudgeted,
  isEnforced,
  lostIn,
  policiesOver,
  PolicyJudge,
  zoneUnder,
  type PolicyRefusal,
} from '../state/policies.js';
import type { BudgetState } from '../state/state.js';
import { trimZonePolicy } from '../zone-policy.js';
import type { Approver } from './approver.js';
import { ZoneClaims, type ClaimApi, type Step } from './zone-claims.js';

/** With no `verdict`, a policy refused. */
export interface Ruling {
  verdict?: Verdict;
  refusals: PolicyRefusal[];
}

function claimApi(state: BudgetState, client: KubeClient): ClaimApi {
  type Raw = Parameters<typeof trimZonePolicy>[0];
  const { apiVersion, kind } = ZONE_POLICIES;
  return {
    read: (name) => client.find<Raw>(pathOf(ZONE_POLICIES, '', name)).then((raw) => raw && trimZonePolicy(raw)),
    async write({ name, resourceVersion, status }, claim) {
      const object = { apiVersion, kind, metadata: { name, resourceVersion }, status: { ...status, claim } };
      const raw = await client
        .replace<Raw>(pathOf(ZONE_POLICIES, '', name, 'status'), object)
        .catch(ignoring(404, 409));
      return raw && trimZonePolicy(raw);
    },
    async otherZoneLost(policy, namespaces, zone) {
      await Promise.all(namespaces.map((namespace) => state.ledgers.refresh(namespace)));
      const lost = lostIn(
        state,
        policy,
        namespaces.map((namespace) => state.snapshot(namespace)),
      );
      return [...lost.keys()].find((other) => other !== zone);
    },
    newId: () => state.newId(),
  };
}

/** Asks the cluster's policies before and after the budgets, whose own safety does not depend on it. */
export class PolicyGate {
  private readonly claims: ZoneClaims;

  constructor(
    private readonly state: BudgetState,
    private readonly approver: Approver,
    client: KubeClient,
  ) {
    this.claims = new ZoneClaims(claimApi(state, client), state.clock);
    state.policies.onChange((previous, next) => {
      if (previous && !next) this.claims.forget(previous);
    });
  }

  async review(eviction: Eviction, deadline: number): Promise<Ruling> {
    const { state, approver } = this;
    const pod = policiesOver(state, eviction.namespace).length > 0 ? await this.governedPod(eviction) : undefined;
    const refusals = pod ? new PolicyJudge(state).refusalsOf(pod) : [];
    if (refusals.some(isEnforced)) return { refusals };
    // An eviction that its budget will refuse must not take the claim.
    const mustClaim = pod && !eviction.isDryRun && isBudgeted(state, pod) && !approver.isRefused(eviction);
    const refusal = mustClaim ? await this.take('claim', pod, deadline) : undefined;
    if (refusal) return { refusals: [refusal] };
    const verdict = await approver.review(eviction, deadline);
    const lost =
      pod && !eviction.isDryRun && isApproval(verdict) ? await this.take('confirm', pod, deadline) : undefined;
    return lost ? { refusals: [lost] } : { verdict, refusals };
  }

  /** For when there is no time to judge: whether a policy might have refused. */
  mightRefuse({ namespace, name }: Eviction): boolean {
    const { state } = this;
    const pod = state.topology.pods.get(namespace, name);
    if (pod && overrideOf(state, pod, state.clock.wallTime())) return false;
    return policiesOver(state, namespace, pod?.labels).some(({ spec }) => spec.enforcement === 'Enforce');
  }

  /** The pod, if it is Ready and has no override. One that is cached as anything else may be so by now. */
  private async governedPod(eviction: Eviction): Promise<Pod | undefined> {
    const { state } = this;
    const { namespace, name } = eviction;
    const cached = state.topology.pods.get(namespace, name);
    const isSure =
      cached?.ready &&
      !isHarmless(cached, eviction) &&
      !state.isStale() &&
      !overrideOf(state, cached, state.clock.wallTime());
    const pod = isSure ? cached : (await state.api.readPod(namespace, name))?.pod;
    return pod?.ready &&
      !isLeaving(pod) &&
      !isHarmless(pod, eviction) &&
      !overrideOf(state, pod, state.clock.wallTime())
      ? pod
      : undefined;
  }

  private async take(kind: Step['kind'], pod: Pod, deadline: number): Promise<PolicyRefusal | undefined> {
    for (const policy of policiesOver(this.state, pod.namespace, pod.labels)) {
      if (!policy.spec.sameZone || policy.spec.enforcement !== 'Enforce') continue;
      const zone = zoneUnder(this.state, policy, pod);
      const other = await this.claims.take(policy, { kind, zone, namespace: pod.namespace, deadline });
      if (other !== undefined) return { policy, zone, reason: 'NotSameZone', other };
    }
    return undefined;
  }
}
