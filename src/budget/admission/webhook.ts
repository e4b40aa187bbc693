import { Type } from 'typebox';
import { tryLater, type AdmissionRequest, type Outcome, type Webhook } from '../../feature/admission.js';
import type { EventRecorder, Notice } from '../../kube/events.js';
import { STEADY_WORDING } from '../../kube/eviction.js';
import { isName, ZONE_BUDGETS } from '../../kube/resources.js';
import { InvalidInputError, validator } from '../../runtime/validation.js';
import { failSafe, type Eviction } from '../policy/decide.js';
import { describeCaution, describeRefusal } from '../policy/messages.js';
import { unreadableOverrides } from '../policy/override.js';
import type { Override, Verdict } from '../policy/verdict.js';
import type { Budget } from '../schema.js';
import type { BudgetState } from '../state/state.js';
import type { Turns } from '../state/turns.js';
import type { Approver } from './approver.js';

const MOST_REFUSALS_SHOWN = 5;

export const STARTING = tryLater('Starting', 'Zonewarden is still reading the budgets, so this eviction must wait');

const optional = <T extends Type.TSchema>(schema: T): Type.TOptional<Type.TUnion<[T, Type.TNull]>> =>
  Type.Optional(Type.Union([schema, Type.Null()]));

const parseBody = validator(
  Type.Object({
    metadata: optional(Type.Object({ annotations: optional(Type.Record(Type.String(), Type.String())) })),
    deleteOptions: optional(
      Type.Object({
        dryRun: optional(Type.Array(Type.String())),
        preconditions: optional(
          Type.Object({ uid: optional(Type.String()), resourceVersion: optional(Type.String()) }),
        ),
      }),
    ),
  }),
  'the Eviction',
);

function evictionOf(request: AdmissionRequest): Eviction {
  const { namespace, name, subResource } = request;
  if (subResource !== 'eviction' || !namespace || !name) {
    throw new InvalidInputError('the request is not the eviction of a named pod');
  }
  for (const text of [namespace, name]) if (!isName(text)) throw new InvalidInputError(`"${text}" is not a name`);
  const { deleteOptions: options, metadata } = parseBody(request.object);
  return {
    namespace,
    name,
    // kubectl drain puts its dry-run flag in the body only.
    isDryRun: request.dryRun === true || (options?.dryRun?.length ?? 0) > 0,
    wantsSteadyWording: metadata?.annotations?.[STEADY_WORDING] === 'true',
    preconditions: {
      uid: options?.preconditions?.uid ?? undefined,
      resourceVersion: options?.preconditions?.resourceVersion ?? undefined,
    },
  };
}

/** Turns admission requests into evictions, and verdicts into answers and Events. */
export class EvictionWebhook implements Webhook {
  constructor(
    private readonly state: BudgetState,
    private readonly approver: Approver,
    private readonly turns: Turns,
    private readonly events: EventRecorder,
    private readonly knowsBudgets: () => boolean,
  ) {}

  async review(request: AdmissionRequest, deadline: number): Promise<Outcome> {
    const eviction = evictionOf(request);
    if (!this.knowsBudgets()) return STARTING;
    const verdict = await this.approver.review(eviction, deadline);
    if (!eviction.isDryRun) this.turns.noteVerdict(verdict);
    return this.report(eviction, verdict);
  }

  fallback(request: AdmissionRequest, reason: 'InternalError' | 'Timeout', cause: string): Outcome {
    const eviction = evictionOf(request);
    return this.report(eviction, failSafe(this.state, eviction, undefined, reason, cause));
  }

  private report(eviction: Eviction, verdict: Verdict): Outcome {
    if (verdict.allowed && verdict.override) return this.reportOverride(eviction, verdict.override);
    const refusals = (verdict.allowed ? verdict.warnings : verdict.refusals).slice(0, MOST_REFUSALS_SHOWN);
    const messages = refusals.map((refusal) => {
      const message = describeRefusal(refusal, eviction.wantsSteadyWording ? undefined : this.state.clock.wallTime());
      const reason = verdict.allowed ? 'EvictionWouldBeRefused' : 'EvictionRefused';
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
    for (const budget of budgets) this.recordEvent(eviction, budget, notice);
    const details = { dryRun: eviction.isDryRun, override: cause };
    return { verdict: 'allowed', reason: 'Overridden', auditAnnotations: { override: cause }, details };
  }

  private recordEvent(
    eviction: Eviction,
    { namespace, name, uid }: Budget,
    notice: Omit<Notice, 'about' | 'type'>,
  ): void {
    if (eviction.isDryRun) return;
    const about = { apiVersion: ZONE_BUDGETS.apiVersion, kind: ZONE_BUDGETS.kind, namespace, name, uid };
    this.events.record({ ...notice, about, type: 'Warning', message: `pod ${eviction.name}: ${notice.message}` });
  }
}
