import { tryLater, type AdmissionRequest, type Outcome, type Webhook } from '../../feature/admission.js';
import type { EventRecorder, Notice } from '../../kube/events.js';
import type { Eviction } from '../policy/decide.js';
import { describeCaution, describeRefusal } from '../policy/messages.js';
import { unreadableOverrides } from '../policy/override.js';
import type { Failure, Override, Verdict } from '../policy/verdict.js';
import { referenceTo, type Budget } from '../schema.js';
import { describePolicyRefusal, isEnforced, type PolicyRefusal } from '../state/policies.js';
import type { BudgetState } from '../state/state.js';
import type { Turns } from '../state/turns.js';
import type { Approver } from './approver.js';
import type { PolicyGate } from './policy-gate.js';
import { evictionOf } from './requests.js';

const MOST_REFUSALS_SHOWN = 5;

export const STARTING = tryLater('Starting', 'Zonewarden is still reading the budgets, so this eviction must wait');

/** Turns admission requests into evictions, and verdicts into answers and Events. */
export class EvictionWebhook implements Webhook {
  /** By the budget's UID, in milliseconds since 1970. */
  readonly lastOverrides = new Map<string, number>();

  constructor(
    private readonly state: BudgetState,
    private readonly approver: Approver,
    private readonly gate: PolicyGate,
    private readonly turns: Turns,
    private readonly events: EventRecorder,
    private readonly knowsBudgets: () => boolean,
  ) {
    state.budgets.onChange((previous, next) => {
      if (previous && !next) this.lastOverrides.delete(previous.uid);
    });
  }

  async review(request: AdmissionRequest, deadline: number): Promise<Outcome> {
    const eviction = evictionOf(request);
    return this.knowsBudgets() ? this.judge(eviction, deadline) : STARTING;
  }

  async judge(eviction: Eviction, deadline: number): Promise<Outcome> {
    const { verdict, refusals } = await this.gate.review(eviction, deadline);
    const messages = this.reportPolicies(eviction, verdict ? refusals : refusals.filter(isEnforced));
    if (!verdict) {
      const { reason = '', policy, zone } = refusals.find(isEnforced) ?? {};
      return {
        ...tryLater(reason, messages.join('; ')),
        details: { dryRun: eviction.isDryRun, policy: policy?.name, zone },
      };
    }
    if (!eviction.isDryRun) this.turns.noteVerdict(verdict);
    const outcome = this.report(eviction, verdict);
    if (!refusals[0] || outcome.verdict === 'refused') return outcome;
    const warnings = [...messages.map((message) => `would be refused by ${message}`), ...(outcome.warnings ?? [])];
    return { ...outcome, verdict: 'warned', reason: refusals[0].reason, warnings };
  }

  fallback(request: AdmissionRequest, reason: 'InternalError' | 'Timeout', cause: string): Outcome {
    return this.giveUp(evictionOf(request), reason, cause);
  }

  giveUp(eviction: Eviction, reason: Failure, cause: string): Outcome {
    const verdict = this.approver.giveUp(eviction, reason, cause);
    if (verdict.allowed && this.gate.mightRefuse(eviction))
      return tryLater(reason, `Zonewarden could not ask the policies (${cause}), so this pod must wait`);
    return this.report(eviction, verdict);
  }

  /** The Events go on the pod, since a policy has no namespace to hold them. */
  private reportPolicies({ namespace, name, isDryRun }: Eviction, refusals: readonly PolicyRefusal[]): string[] {
    const about = {
      apiVersion: 'v1',
      kind: 'Pod',
      namespace,
      name,
      uid: this.state.topology.pods.get(namespace, name)?.uid,
    };
    return refusals.slice(0, MOST_REFUSALS_SHOWN).map((refusal) => {
      const message = describePolicyRefusal(refusal);
      const reason = isEnforced(refusal) ? 'EvictionRefused' : 'EvictionWouldBeRefused';
      if (!isDryRun) this.events.record({ about, type: 'Warning', reason, topic: refusal.policy.name, message });
      return message;
    });
  }

  private report(eviction: Eviction, verdict: Verdict): Outcome {
    if (verdict.allowed && verdict.override) return this.reportOverride(eviction, verdict.override);
    const refusals = (verdict.allowed ? verdict.warnings : verdict.refusals).slice(0, MOST_REFUSALS_SHOWN);
    const messages = refusals.map((refusal) => {
      const message = describeRefusal(refusal, eviction.wantsSteadyWording ? undefined : this.state.clock.wallTime());
      const reason = `${eviction.deletedBy ? 'Delete' : 'Eviction'}${verdict.allowed ? 'WouldBe' : ''}Refused`;
      this.recordEvent(eviction, refusal.budget, { reason, topic: `${refusal.reason} ${refusal.zone}`, message });
      return message;
    });
    const [first] = refusals;
    const details = { dryRun: eviction.isDryRun, budget: first?.budget.name, zone: first?.zone };
    if (!verdict.allowed) {
      const pod = this.state.topology.pods.get(eviction.namespace, eviction.name);
      const message = [...messages, ...(pod ? unreadableOverrides(this.state, pod) : [])].join('; ');
      return { ...tryLater(verdict.refusals[0].reason, message), details };
    }
    const cautions = (verdict.cautions ?? []).slice(0, MOST_REFUSALS_SHOWN).map((caution) => {
      const message = describeCaution(caution);
      this.recordEvent(eviction, caution.census.budget, { reason: caution.reason, message });
      return message;
    });
    if (!first)
      return {
        verdict: 'allowed',
        reason: verdict.reason,
        warnings: cautions.length > 0 ? cautions : undefined,
        details,
      };
    const warnings = [...messages.map((message) => `would be refused by ${message}`), ...cautions];
    const auditAnnotations = { 'would-refuse': messages.join('; ') };
    return { verdict: 'warned', reason: first.reason, warnings, auditAnnotations, details };
  }

  private reportOverride(eviction: Eviction, { cause, budgets }: Override): Outcome {
    const notice = {
      reason: 'BudgetOverridden',
      topic: eviction.name,
      message: `passed regardless of the budget, by ${cause}`,
    };
    for (const budget of budgets.slice(0, MOST_REFUSALS_SHOWN)) this.recordEvent(eviction, budget, notice);
    for (const { uid } of eviction.isDryRun ? [] : budgets) this.lastOverrides.set(uid, this.state.clock.wallTime());
    const details = { dryRun: eviction.isDryRun, override: cause };
    return { verdict: 'allowed', reason: 'Overridden', auditAnnotations: { override: cause }, details };
  }

  private recordEvent(eviction: Eviction, budget: Budget, notice: Omit<Notice, 'about' | 'type'>): void {
    if (eviction.isDryRun) return;
    const about = referenceTo(budget);
    this.events.record({ ...notice, about, type: 'Warning', message: `pod ${eviction.name}: ${notice.message}` });
  }
}
