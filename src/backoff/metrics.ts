import type { Counter } from 'prom-client';
import type { Metrics } from '../runtime/metrics.js';

export type BackoffMetrics = Record<'earlyRestarts' | 'savedSeconds' | 'limited' | 'blocked' | 'evictions', Counter>;

export function backoffMetrics(metrics: Metrics): BackoffMetrics {
  const counter = (name: string, help: string, ...more: string[]): Counter =>
    metrics.counter(name, help, 'namespace', ...more);
  return {
    earlyRestarts: counter('zonewarden_backoff_early_restarts_total', 'Containers that restarted after a resize.'),
    savedSeconds: counter(
      'zonewarden_backoff_saved_seconds_total',
      "What was left of the kubelet's delay at each early restart, as estimated.",
    ),
    limited: counter('zonewarden_backoff_limited_total', "Restarts that were due and held back by the node's limit."),
    blocked: counter('zonewarden_backoff_blocked_total', 'Pods found not to be restartable in place.', 'reason'),
    evictions: counter('zonewarden_backoff_evictions_total', 'Pods evicted for fallback: Evict.'),
  };
}
