import { tryLater, type AdmissionRequest, type Outcome, type Webhook } from '../../feature/admission.js';
import type { EventRecorder, Notice } from '../../kube/events.js';
import type { Eviction } from '../policy/eviction.js';
import { failSafe } from '../policy/fail-safe.js';
import { describeCaution, describeObstacle } from '../policy/messages.js';
import { idleOverrides } from '../policy/override.js';
import type { Failure, Verdict } from '../policy/verdict.js';
import { referenceTo, type Budget } from '../schema.js';
import type { BudgetState } from '../state/state.js';
import type { Turns } from '../state/turns.js';
import { evictionOf } from './requests.js';
import type { SameZoneGate } from './same-zone-gate.js';

const MOST_SHOWN = 5;

export const STARTING = tryLater('Starting', 'Zonewarden is still reading the budgets, so this eviction must wait');

/** Turns admission requests into evictions, and verdicts into answers and Events. */
export class EvictionWebhook implements Webhook {
  /** By the budget's UID, in milliseconds since 1970. */
  readonly lastOverrides = new Map<string, number>();
  /** Answers for the pods that are replaced first. */
  replacer?: (eviction: Eviction) => Promise<Verdict | undefined>;

  constructor(
    private readonly state: BudgetState,
    private readonly gate: SameZoneGate,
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
    return this.knowsBudgets() ? this.answer(eviction, deadline) : STARTING;
  }

  async answer(eviction: Eviction, deadline: number): Promise<Outcome> {
    const verdict = (await this.replacer?.(eviction)) ?? (await this.gate.review(eviction, deadline));
    if (!eviction.isDryRun) this.turns.noteVerdict(verdict);
    return this.report(eviction, verdict);
  }

  fallback(request: AdmissionRequest, reason: 'InternalError' | 'Timeout', cause: string): Outcome {
    return this.giveUp(evictionOf(request), reason, cause);
  }

  giveUp(eviction: Eviction, reason: Failure, cause: string): Outcome {
    return this.report(eviction, failSafe(this.state, eviction, reason, cause));
  }

  private report(eviction: Eviction, verdict: Verdict): Outcome {
    const { state } = this;
    const refusals = (verdict.allowed ? verdict.warnings : verdict.refusals).slice(0, MOST_SHOWN);
    const messages = refusals.map((refusal) => {
      const message = describeObstacle(refusal, eviction.wantsSteadyWording ? undefined : state.clock.wallTime());
      const reason = `${eviction.deletedBy ? 'Delete' : 'Eviction'}${verdict.allowed ? 'WouldBe' : ''}Refused`;
      const topic = refusal.policy?.name ?? `${refusal.reason} ${refusal.zone}`;
      if (refusal.source !== 'replacement') this.record(eviction, refusal.budget, { reason, topic, message });
      return message;
    });
    const [first] = refusals;
    const { budget, policy, zone } = first ?? {};
    const details = { dryRun: eviction.isDryRun, budget: budget?.name, policy: policy?.name, zone };
    if (!verdict.allowed) {
      const pod = state.topology.pods.get(eviction.namespace, eviction.name);
      const notes = pod ? idleOverrides(state, pod, policy !== undefined) : [];
      return { ...tryLater(verdict.refusals[0].reason, [...messages, ...notes].join('; ')), details };
    }
    const cautions = (verdict.cautions ?? []).slice(0, MOST_SHOWN).map((caution) => {
      const message = describeCaution(caution);
      this.record(eviction, caution.census.budget, { reason: caution.reason, message });
      return message;
    });
    const { override } = verdict;
    if (override) this.recordOverride(eviction, verdict);
    const warnings = [...messages.map((message) => `would be refused by ${message}`), ...cautions];
    const audit = { ...(override && { override }), ...(first && { 'would-refuse': messages.join('; ') }) };
    return {
      verdict: first ? 'warned' : 'allowed',
      reason: first?.reason ?? verdict.reason,
      warnings: warnings.length > 0 ? warnings : undefined,
      auditAnnotations: override || first ? audit : undefined,
      details: { override, ...details },
    };
  }

  private recordOverride(eviction: Eviction, { override, overridden }: Verdict & { allowed: true }): void {
    const { budgets = [], policies = [] } = overridden ?? {};
    for (const budget of budgets.slice(0, MOST_SHOWN)) {
      const message = `passed regardless of the budget, by ${override}`;
      this.record(eviction, budget, { reason: 'BudgetOverridden', topic: eviction.name, message });
    }
    for (const { name } of policies.slice(0, MOST_SHOWN)) {
      const message = `passed regardless of policy ${name}, by ${override}`;
      this.record(eviction, undefined, { reason: 'PolicyOverridden', topic: name, message });
    }
    for (const { uid } of eviction.isDryRun ? [] : budgets) this.lastOverrides.set(uid, this.state.clock.wallTime());
  }

  /** With no budget it goes on the pod, since a policy has no namespace to hold it. */
  private record(
    { namespace, name, isDryRun }: Eviction,
    budget: Budget | undefined,
    notice: Omit<Notice, 'about' | 'type'>,
  ): void {
    if (isDryRun) return;
    const uid = this.state.topology.pods.get(namespace, name)?.uid;
    const about = budget ? referenceTo(budget) : { apiVersion: 'v1', kind: 'Pod', namespace, name, uid };
    this.events.record({ ...notice, about, type: 'Warning', message: `pod ${name}: ${notice.message}` });
  }
}
