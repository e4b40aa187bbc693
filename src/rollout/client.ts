import type { KubeClient } from '../kube/client.js';
import { evict, STEADY_WORDING } from '../kube/eviction.js';
import { pathOf, PODS, STATEFUL_SETS, ZONE_ROLLOUTS } from '../kube/resources.js';
import { describeSelector } from '../kube/selector.js';
import { writeStatus } from '../kube/status.js';
import { truncate } from '../runtime/text.js';
import { isLeaving, trimPod, type RawPod } from '../topology/pod.js';
import { trimStatefulSet, type RawStatefulSet, type StatefulSet } from '../topology/stateful-set.js';
import type { RefusedEviction } from './messages.js';
import { trimRollout, type RawRollout, type Rollout, type RolloutStatus } from './schema.js';
import type { Member } from './snapshot.js';
import { selectedBy } from './stateful-set.js';

const MOST_REFUSAL_CHARACTERS = 1000;

/** Every live call that rollouts make. */
export class RolloutClient {
  constructor(private readonly client: KubeClient) {}

  async readRollouts(namespace: string): Promise<Rollout[]> {
    return (await this.client.list<RawRollout>(pathOf(ZONE_ROLLOUTS, namespace))).map(trimRollout);
  }

  async readSelected(rollout: Rollout): Promise<StatefulSet[]> {
    const labelSelector = describeSelector(rollout.spec.selector, '');
    const raw = await this.client.list<RawStatefulSet>(pathOf(STATEFUL_SETS, rollout.namespace), { labelSelector });
    const sets = raw.map((set) => trimStatefulSet(set));
    return selectedBy(rollout, sets);
  }

  async isStillThere({ set, name, uid }: Member): Promise<boolean> {
    const raw = await this.client.find<RawPod>(pathOf(PODS, set.namespace, name));
    return raw?.metadata?.uid === uid && !isLeaving(trimPod(raw));
  }

  /** Gives false if the rollout has changed since it was read. */
  writeStatus(rollout: Rollout, status: RolloutStatus): Promise<boolean> {
    return writeStatus(this.client, ZONE_ROLLOUTS, rollout, status);
  }

  async evict({ set, name, uid, resourceVersion, ready }: Member): Promise<'evicted' | 'changed' | RefusedEviction> {
    // An unready pod may be evicted while another zone is down, but not if it has recovered meanwhile.
    const preconditions = ready ? { uid } : { uid, resourceVersion };
    const answer = await evict(
      this.client,
      { namespace: set.namespace, name },
      { preconditions },
      { [STEADY_WORDING]: 'true' },
    );
    if (!('message' in answer)) return answer.result;
    return { pod: name, message: truncate(answer.message, MOST_REFUSAL_CHARACTERS) };
  }
}
