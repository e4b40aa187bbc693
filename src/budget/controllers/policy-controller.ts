import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../../kube/client.js';
import { ZONE_POLICIES } from '../../kube/resources.js';
import { writeStatus } from '../../kube/status.js';
import { forEachSettled } from '../../runtime/concurrency.js';
import { policyStatus } from '../report/policy-status.js';
import type { BudgetState } from '../state/state.js';

export function writePolicyStatuses(state: BudgetState, client: KubeClient): Promise<void> {
  return forEachSettled(state.policies.all(), 1, async (policy) => {
    const status = policyStatus(state, policy);
    if (!isDeepStrictEqual(status, policy.status)) await writeStatus(client, ZONE_POLICIES, policy, status);
  });
}
