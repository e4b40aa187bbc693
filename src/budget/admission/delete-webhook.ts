import type { AdmissionRequest, Outcome, Webhook } from '../../feature/admission.js';
import { matches } from '../../kube/selector.js';
import { judges, type Eviction } from '../policy/eviction.js';
import type { BudgetState } from '../state/state.js';
import { deleteOf } from './requests.js';
import type { EvictionWebhook } from './webhook.js';

const NOT_GUARDED: Outcome = { verdict: 'allowed', reason: 'NotGuarded' };

/** Judges a listed user's plain delete as an eviction. Any other costs a look at the cache. */
export class DeleteWebhook implements Webhook {
  constructor(
    private readonly state: BudgetState,
    private readonly evictions: EvictionWebhook,
  ) {}

  review(request: AdmissionRequest, deadline: number): Outcome | Promise<Outcome> {
    const guarded = this.guarded(request);
    return guarded ? this.evictions.answer(guarded, deadline) : NOT_GUARDED;
  }

  fallback(request: AdmissionRequest, reason: 'InternalError' | 'Timeout', cause: string): Outcome {
    const guarded = this.guarded(request);
    return guarded ? this.evictions.giveUp(guarded, reason, cause) : NOT_GUARDED;
  }

  private guarded(request: AdmissionRequest): Eviction | undefined {
    const deletion = deleteOf(request);
    if (!deletion) return undefined;
    const budgets = [...this.state.budgets.in(deletion.namespace).values()];
    return budgets.some(
      (budget) => judges(budget, deletion.deletedBy) && matches(budget.spec.selector, deletion.labels),
    )
      ? deletion
      : undefined;
  }
}
