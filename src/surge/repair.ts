// In repair mode the fix is applied at admission. No field manager records a webhook's change, so no later apply conflicts.
import type { Counter } from 'prom-client';
import type { AdmissionRequest, Outcome, Webhook } from '../feature/admission.js';
import { annotationPatch, type PatchOperation } from '../feature/annotation-patch.js';
import type { FeatureContext } from '../feature/feature.js';
import type { Case, Verdict } from './judge.js';
import { REPAIR_ANNOTATION } from './names.js';
import { referenceTo, strategyField, type Pace, type RawSubject, type Subject } from './subject.js';
import type { SurgeWebhook } from './webhook.js';

function describe({ maxSurge, maxUnavailable }: Pace): string {
  return `maxSurge: ${maxSurge}, maxUnavailable: ${maxUnavailable}`;
}

function strategyPatch({ apiKind }: Subject, { spec }: RawSubject, pace: Pace): PatchOperation {
  const field = strategyField(apiKind);
  const key = apiKind === 'Rollout' ? 'canary' : 'rollingUpdate';
  return {
    op: 'add',
    path: `/spec/${field}`,
    value: { ...spec?.[field], [key]: { ...spec?.[field]?.[key], ...pace } },
  };
}

export class RepairWebhook implements Webhook {
  private readonly repairs: Counter;

  constructor(
    private readonly context: Pick<FeatureContext, 'events' | 'metrics'>,
    private readonly judge: SurgeWebhook,
  ) {
    const help = 'Strategies mended at admission.';
    this.repairs = context.metrics.counter('zonewarden_surge_repairs_total', help, 'rule');
  }

  review(request: AdmissionRequest): Promise<Outcome> {
    return this.judge.guarded(request, (about, verdicts) => this.mend(request, about, verdicts));
  }

  private mend({ object, dryRun }: AdmissionRequest, { subject }: Case, verdicts: readonly Verdict[]): Outcome {
    const raw = object as RawSubject;
    const { rule = '', problem, repair } = verdicts.find((verdict) => verdict.repair) ?? {};
    if (!repair) {
      const isOutdated =
        subject.annotations[REPAIR_ANNOTATION]?.includes(`to {${describe(subject.strategy)}}`) === false;
      const path = `/metadata/annotations/${REPAIR_ANNOTATION.replace('/', '~1')}`;
      return { verdict: 'allowed', reason: 'NoRepair', patch: isOutdated ? [{ op: 'remove', path }] : [] };
    }
    // It holds nothing that varies, so applying the same manifest again changes nothing.
    const record = `${rule}: changed the strategy from {${describe(subject.strategy)}} to {${describe(repair)}}, since updates would hang`;
    const patch = [
      strategyPatch(subject, raw, repair),
      ...annotationPatch(raw.metadata?.annotations, { [REPAIR_ANNOTATION]: record }),
    ];
    const message = `${record}: ${problem}`;
    if (!dryRun) {
      this.repairs.inc({ rule });
      this.context.events.record({ about: referenceTo(subject), type: 'Warning', reason: 'SurgeRepaired', message });
    }
    return { verdict: 'warned', reason: rule, patch, warnings: [message] };
  }
}
