import type { Counter } from 'prom-client';
import type { AdmissionRequest, Outcome, Webhook } from '../feature/admission.js';
import type { FeatureContext } from '../feature/feature.js';
import { InvalidInputError } from '../runtime/validation.js';
import { describeVerdict, judge, type Case, type Verdict } from './judge.js';
import { catchUp } from './live-reads.js';
import type { SurgeSettings } from './settings.js';
import { flawOf } from './shapes.js';
import { apiVersionOf, isSubjectKind, referenceTo, subjectOf, type RawSubject } from './subject.js';
import type { View } from './view.js';

const MOST_WARNING_CHARACTERS = 255;

function isObject(value: unknown): value is RawSubject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function outcomeOf(verdicts: readonly Verdict[]): Outcome {
  const [refused = [], warned = [], waived = []] = ['refused', 'warned', 'waived'].map((wanted) =>
    verdicts.filter(({ result }) => result === wanted),
  );
  const common = {
    warnings: warned.length > 0 ? warned.map((each) => describeVerdict(each, MOST_WARNING_CHARACTERS)) : undefined,
    auditAnnotations:
      waived.length > 0 ? Object.fromEntries(waived.map(({ rule, note = '' }) => [`allow-${rule}`, note])) : undefined,
  };
  if (refused[0]) {
    const message = refused.map((each) => describeVerdict(each)).join('; ');
    return {
      ...common,
      verdict: 'refused',
      reason: refused[0].rule,
      status: { code: 403, reason: 'Forbidden', message },
    };
  }
  if (warned[0]) return { ...common, verdict: 'warned', reason: warned[0].rule };
  return { ...common, verdict: 'allowed', reason: waived[0] ? 'Waived' : 'NoFinding' };
}

/** Turns admission requests into cases, and verdicts into answers, metrics and Events. */
export class SurgeWebhook implements Webhook {
  private readonly findings: Counter;

  constructor(
    private readonly context: FeatureContext<SurgeSettings>,
    private readonly view: View,
  ) {
    const help = 'Findings of the surge rules at admission.';
    this.findings = context.metrics.counter('zonewarden_surge_findings_total', help, 'rule', 'verdict');
  }

  review(request: AdmissionRequest): Promise<Outcome> {
    return this.guarded(request, (about, verdicts) => this.conclude(request, about, verdicts));
  }

  /** Judges the request, and leaves the answer to the caller. */
  async guarded(request: AdmissionRequest, answer: (about: Case, verdicts: Verdict[]) => Outcome): Promise<Outcome> {
    try {
      const about = this.caseOf(request);
      return about ? answer(about, await this.decide(about)) : { verdict: 'allowed', reason: 'NotJudged' };
    } catch (error) {
      // Shapes are checked only now, so that a gap in them can never turn a real workload away.
      const type = `${apiVersionOf(request.kind?.kind)} ${request.kind?.kind}`;
      const flaw = flawOf(type, request.object, 'review') ?? flawOf(type, request.oldObject ?? {}, 'review');
      throw flaw ? new InvalidInputError(`the workload's ${flaw.field.join('.')} ${flaw.problem}`) : error;
    }
  }

  fallback(_request: AdmissionRequest, reason: 'InternalError' | 'Timeout', cause: string): Outcome {
    return { verdict: 'warned', reason, warnings: [`the surge rules were not checked: ${cause}`] };
  }

  private caseOf(request: AdmissionRequest): Case | undefined {
    const { operation, object, oldObject, subResource } = request;
    const kind = request.kind?.kind;
    if (!isSubjectKind(kind) || subResource || (operation !== 'CREATE' && operation !== 'UPDATE')) return undefined;
    if (!isObject(object)) throw new InvalidInputError(`the request has no ${kind}`);
    const namespace = request.namespace ?? object.metadata?.namespace ?? '';
    return {
      subject: { ...subjectOf(kind, object), namespace },
      previous: isObject(oldObject) ? { ...subjectOf(kind, oldObject), namespace } : undefined,
      view: this.view,
      policy: this.context.settings(),
      isViewStale: this.context.watches.isStale(),
    };
  }

  private conclude(request: AdmissionRequest, { subject }: Case, verdicts: readonly Verdict[]): Outcome {
    const outcome = outcomeOf(verdicts);

    for (const verdict of verdicts) {
      this.findings.inc({ rule: verdict.rule, verdict: verdict.result });
      if (verdict.result !== 'warned' || outcome.verdict === 'refused' || request.dryRun) continue;
      this.context.events.record({
        about: referenceTo(subject),
        type: 'Warning',
        reason: 'SurgeWarning',
        topic: verdict.rule,
        message: describeVerdict(verdict),
      });
    }
    return { ...outcome, details: { kind: subject.apiKind, dryRun: request.dryRun === true } };
  }

  /** A clean workload costs no API call. */
  private async decide(about: Case): Promise<Verdict[]> {
    const verdicts = judge(about);
    const mayChange = ({ hangs, rule }: Verdict): boolean => hangs || rule === 'rwo-volume-surge';
    if (about.isViewStale || !verdicts.some(mayChange)) return verdicts;
    return judge({ ...about, ...(await catchUp(this.context.connection, this.view, about.subject)) });
  }
}
