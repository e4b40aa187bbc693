import { ignoring, type KubeClient } from '../../kube/client.js';
import { pathOf, ZONE_POLICIES } from '../../kube/resources.js';
import type { Pod } from '../../topology/pod.js';
import { isHarmless, type Eviction } from '../policy/eviction.js';
import { overrideOf } from '../policy/override.js';
import { isBudgeted, isGoverned, lostIn, policiesOver, zoneUnder } from '../policy/policies.js';
import { isApproval, type Verdict } from '../policy/verdict.js';
import type { BudgetState } from '../state/state.js';
import { trimZonePolicy, type ZonePolicy } from '../zone-policy.js';
import type { Approver } from './approver.js';
import { ZoneClaims, type ClaimApi, type Step } from './zone-claims.js';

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
      const snapshots = namespaces.map((namespace) => state.snapshot(namespace));
      return [...lostIn(state, policy, snapshots).keys()].find((other) => other !== zone);
    },
    newId: () => state.newId(),
  };
}

/** Claims the zone before an approval and confirms it afterwards, for each policy with `sameZone`. */
export class SameZoneGate {
  private readonly claims: ZoneClaims;

  constructor(
    private readonly state: BudgetState,
    private readonly approver: Approver,
    client: KubeClient,
  ) {
    this.claims = new ZoneClaims(claimApi(state, client), state.clock);
    state.policies.onChange((previous, next) => {
      if (next) this.claims.note(next);
      else if (previous) this.claims.forget(previous);
    });
  }

  async review(eviction: Eviction, deadline: number): Promise<Verdict> {
    const { state, approver } = this;
    const policies = policiesOver(state, eviction.namespace).filter(
      ({ spec }) => spec.sameZone && spec.enforcement === 'Enforce',
    );
    const pod = policies.length > 0 && !eviction.isDryRun ? await this.claimant(eviction) : undefined;
    if (!pod) return approver.review(eviction, deadline);
    // An eviction that will be refused must not take the claim.
    const refusal = approver.isRefused(eviction) ? undefined : await this.take('claim', policies, pod, deadline);
    const verdict = refusal ?? (await approver.review(eviction, deadline));
    return (isApproval(verdict) && (await this.take('confirm', policies, pod, deadline))) || verdict;
  }

  /** The pod, if it is Ready and has a budget. One that is cached as anything else may be so by now. */
  private async claimant(eviction: Eviction): Promise<Pod | undefined> {
    const { state } = this;
    const isClaimant = (pod?: Pod): pod is Pod =>
      pod?.ready === true && !isHarmless(pod, eviction) && !overrideOf(state, pod)?.passesPolicies;
    const cached = state.topology.pods.get(eviction.namespace, eviction.name);
    const isSure = isClaimant(cached) && !state.isStale();
    const pod = isSure ? cached : (await state.api.readPod(eviction.namespace, eviction.name))?.pod;
    return isClaimant(pod) && isBudgeted(state, pod) ? pod : undefined;
  }

  private async take(
    kind: Step['kind'],
    policies: ZonePolicy[],
    pod: Pod,
    deadline: number,
  ): Promise<Verdict | undefined> {
    for (const policy of policies.filter((each) => isGoverned(each, pod))) {
      const zone = zoneUnder(this.state, policy, pod);
      const other = await this.claims.take(policy, { kind, zone, namespace: pod.namespace, deadline });
      if (other)
        return { allowed: false, refusals: [{ source: 'policy', policy, zone, reason: 'NotSameZone', other }] };
    }
    return undefined;
  }
}
