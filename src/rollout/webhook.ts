// A template change leaves the ZoneRollout's own generation as it is, so `kubectl wait` would take the previous
// rollout's Complete for the new one's. Admission is the one moment at which that can be withdrawn before the change
// returns to its author. The change itself is always allowed.
import type { AdmissionRequest, Outcome, Webhook } from '../feature/admission.js';
import { matches } from '../kube/selector.js';
import type { Clock } from '../runtime/clock.js';
import { trimStatefulSet, type RawStatefulSet, type StatefulSet } from '../topology/stateful-set.js';
import type { RolloutClient } from './client.js';
import { isComplete, type Rollout, type RolloutStatus } from './schema.js';
import type { RolloutState } from './state.js';
import { reopened } from './status.js';

function announcing(rollout: Rollout, { name, generation }: StatefulSet, now: number): RolloutStatus {
  const status = isComplete(rollout.status) ? reopened(rollout, now) : rollout.status;
  const others = status.announced?.filter((announcement) => announcement.name !== name) ?? [];
  return { ...status, announced: [...others, { name, generation, at: new Date(now).toISOString() }] };
}

export class TemplateChangeWebhook implements Webhook {
  constructor(
    private readonly state: RolloutState,
    private readonly api: RolloutClient,
    private readonly clock: Clock,
  ) {}

  async review(request: AdmissionRequest, deadline: number): Promise<Outcome> {
    const set = trimStatefulSet((request.object ?? {}) as RawStatefulSet);
    const concerned = (rollouts: Iterable<Rollout>): Rollout[] =>
      [...rollouts].filter(({ spec }) => matches(spec.selector, set.labels));
    let [rollout] = concerned(this.state.rollouts.in(set.namespace).values());
    if (request.dryRun === true || !rollout) return { verdict: 'allowed', reason: 'NotSelected' };

    while (rollout && !(await this.api.writeStatus(rollout, announcing(rollout, set, this.clock.wallTime())))) {
      if (this.clock.now() >= deadline) return { verdict: 'allowed', reason: 'Timeout' };
      [rollout] = concerned(await this.api.readRollouts(set.namespace));
    }
    return { verdict: 'allowed', reason: 'Announced' };
  }
}
