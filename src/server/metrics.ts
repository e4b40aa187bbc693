import type { Counter, Histogram } from 'prom-client';
import type { Clock } from '../runtime/clock.js';
import type { Metrics } from '../runtime/metrics.js';

export type AdmissionMetrics = { decisions: Counter; durations: Histogram; badRequests: Counter };

export function admissionMetrics(metrics: Metrics): AdmissionMetrics {
  const buckets = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];
  const durationHelp = 'Time from reading a review to answering it.';
  const errorHelp = 'Requests that got an HTTP error instead of a decision.';
  return {
    decisions: metrics.counter('zonewarden_decisions_total', 'Admission decisions.', 'webhook', 'verdict', 'reason'),
    durations: metrics.histogram('zonewarden_decision_duration_seconds', durationHelp, buckets, 'webhook', 'verdict'),
    badRequests: metrics.counter('zonewarden_bad_requests_total', errorHelp, 'code'),
  };
}

/** Gives the same step, with each of its runs counted and timed. */
export type Counted = (controller: string, step: () => unknown) => () => Promise<void>;

export function controllerCounter(metrics: Metrics, clock: Clock): Counted {
  const runs = metrics.counter('zonewarden_controller_runs_total', 'Runs of a controller.', 'controller');
  const errors = metrics.counter(
    'zonewarden_controller_errors_total',
    'Runs of a controller that failed.',
    'controller',
  );
  const [help, buckets] = ['Time that a run of a controller took.', [0.001, 0.01, 0.1, 1, 10]];
  const durations = metrics.histogram('zonewarden_controller_duration_seconds', help, buckets, 'controller');
  return (controller, step) => {
    for (const counter of [runs, errors]) counter.inc({ controller }, 0);
    return async () => {
      const startedAt = clock.now();
      try {
        await step();
      } catch (error) {
        errors.inc({ controller });
        throw error;
      } finally {
        runs.inc({ controller });
        durations.observe({ controller }, (clock.now() - startedAt) / 1000);
      }
    };
  };
}
