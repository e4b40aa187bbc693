import { Type, type Static } from 'typebox';
import type { PatchOperation } from './annotation-patch.js';

// Only the fields that we read. The others are kept as they came.
const AdmissionRequestSchema = Type.Object({
  uid: Type.String({ minLength: 1, maxLength: 256 }),
  operation: Type.Optional(Type.String()),
  kind: Type.Optional(Type.Object({ group: Type.Optional(Type.String()), kind: Type.String() })),
  resource: Type.Optional(Type.Object({ resource: Type.String() })),
  subResource: Type.Optional(Type.String()),
  namespace: Type.Optional(Type.String({ maxLength: 253 })),
  name: Type.Optional(Type.String({ maxLength: 1024 })),
  dryRun: Type.Optional(Type.Boolean()),
  userInfo: Type.Optional(
    Type.Object({ username: Type.Optional(Type.String()), groups: Type.Optional(Type.Array(Type.String())) }),
  ),
  object: Type.Optional(Type.Unknown()),
  oldObject: Type.Optional(Type.Unknown()),
});

export const AdmissionReviewSchema = Type.Object({
  apiVersion: Type.Enum(['admission.k8s.io/v1']),
  kind: Type.Enum(['AdmissionReview']),
  request: AdmissionRequestSchema,
});

export type AdmissionRequest = Static<typeof AdmissionRequestSchema>;

export interface Outcome {
  /** How the request ends, for logs and metrics. `warned` is allowed. */
  verdict: 'allowed' | 'warned' | 'refused';
  /** One of a fixed set of words, since it labels a metric. */
  reason: string;
  /** Shown to the caller on a refusal. */
  status?: { code: number; reason: string; message: string };
  patch?: readonly PatchOperation[];
  warnings?: string[];
  auditAnnotations?: Record<string, string>;
  /** More fields for the decision's log line. */
  details?: Record<string, unknown>;
}

/** One webhook. The server owns the envelope, the deadline, crashes, the log line and the metrics. */
export interface Webhook {
  /** Throws InvalidInputError for a request that the API server cannot have sent. */
  review(request: AdmissionRequest, deadline: number): Outcome | Promise<Outcome>;
  /** The answer when `review` throws or runs out of time. With none, the request is allowed. */
  fallback?(request: AdmissionRequest, reason: 'InternalError' | 'Timeout', cause: string): Outcome;
}

/** Every caller retries a 429, and kubectl drain aborts on anything else. A retry delay would hide the message. */
export function tryLater(reason: string, message: string): Outcome {
  return { verdict: 'refused', reason, status: { code: 429, reason: 'TooManyRequests', message } };
}
