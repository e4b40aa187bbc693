import express, { type ErrorRequestHandler, type Express } from 'express';
import { AdmissionReviewSchema, type AdmissionRequest, type Outcome, type Webhook } from '../feature/admission.js';
import { ROUTES, type WebhookName } from '../feature/feature.js';
import type { Connection } from '../kube/informer.js';
import { within, type Clock } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import { printable, truncate } from '../runtime/text.js';
import { InvalidInputError, validator } from '../runtime/validation.js';
import type { AdmissionMetrics } from './metrics.js';

// An update carries two objects of up to 3 MiB each.
const MOST_BODY_BYTES = 7 * 1024 * 1024;
// The API server may cut longer warnings.
const MOST_WARNING_CHARACTERS = 255;
const DEFAULT_TIMEOUT_SECONDS = 10;
const MOST_TIMEOUT_SECONDS = 30;

const parseReview = validator(AdmissionReviewSchema, 'the AdmissionReview');

/** How long we may take. The API server rounds the time that it has left up to a second, and the answer must travel. */
export function timeAllowed(timeout: unknown): number {
  const seconds = typeof timeout === 'string' && /^[1-9]\d*s$/.test(timeout) ? Number.parseInt(timeout, 10) : 0;
  const milliseconds = Math.min(seconds || DEFAULT_TIMEOUT_SECONDS, MOST_TIMEOUT_SECONDS) * 1000;
  return Math.max(milliseconds / 2, milliseconds - 1500);
}

async function outcomeOf(webhook: Webhook, request: AdmissionRequest, dueAt: number, clock: Clock): Promise<Outcome> {
  const fallback = (reason: 'InternalError' | 'Timeout', cause: string): Outcome =>
    webhook.fallback?.(request, reason, cause) ?? { verdict: 'allowed', reason };
  try {
    const review = Promise.resolve(webhook.review(request, dueAt));
    return await within(clock, dueAt - clock.now(), review, () => fallback('Timeout', 'the API server is slow'));
  } catch (error) {
    if (error instanceof InvalidInputError) throw error;
    return fallback('InternalError', messageOf(error));
  }
}

function envelope(uid: string, { verdict, status, patch = [], warnings, auditAnnotations }: Outcome): object {
  return {
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    response: {
      uid,
      allowed: verdict !== 'refused',
      status: status && { ...status, message: printable(status.message) },
      warnings: warnings?.map((warning) => truncate(printable(warning), MOST_WARNING_CHARACTERS)),
      auditAnnotations,
      ...(patch.length > 0 && { patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(patch)).toString('base64') }),
    },
  };
}

export function admissionApp(
  webhookNamed: (name: WebhookName) => Webhook,
  metrics: AdmissionMetrics,
  { log, clock }: Pick<Connection, 'log' | 'clock'>,
): Express {
  const app = express().disable('x-powered-by').disable('etag');
  const readBody = express.json({ limit: MOST_BODY_BYTES, inflate: false });

  for (const [name, path] of Object.entries(ROUTES) as [WebhookName, string][]) {
    app.post(path, readBody, async (incoming, response) => {
      const startedAt = clock.now();
      const { request } = parseReview(incoming.body);
      const dueAt = startedAt + timeAllowed(incoming.query.timeout);
      const outcome = await outcomeOf(webhookNamed(name), request, dueAt, clock);
      response.json(envelope(request.uid, outcome));

      const milliseconds = clock.now() - startedAt;
      const { verdict, reason, status, warnings, details } = outcome;
      metrics.decisions.inc({ webhook: name, verdict, reason });
      metrics.durations.observe({ webhook: name, verdict }, milliseconds / 1000);
      const subject = { namespace: request.namespace, name: request.name, user: request.userInfo?.username };
      const result = { verdict, reason, message: status?.message, warnings, ms: Math.round(milliseconds * 10) / 10 };
      log.info({ webhook: name, uid: request.uid, ...subject, ...details, ...result }, 'decision');
    });
  }

  const rejectBadRequest: ErrorRequestHandler = (error: { status?: number }, incoming, response, _next) => {
    const isCallersFault = error instanceof InvalidInputError || (error.status ?? 500) < 500;
    const code = error.status === 413 ? 413 : isCallersFault ? 400 : 500;
    // A JSON parser's message quotes the body, which may hold a secret.
    const cause = error instanceof SyntaxError ? 'the body is not JSON' : messageOf(error);
    const message = code === 413 ? 'the review is over the limit of 7 MiB' : cause;
    metrics.badRequests.inc({ code });
    log.warn({ path: incoming.path, code, error: message }, 'bad request');
    response.status(code).type('text').send(`${message}\n`);
  };
  return app.use(rejectBadRequest);
}
