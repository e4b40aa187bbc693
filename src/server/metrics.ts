import { Counter, Histogram, type Registry } from 'prom-client';
import type { Outcome } from '../feature/admission.js';
import type { Clock } from '../runtime/clock.js';

export class AdmissionMetrics {
  private readonly decisions: Counter;
  private readonly durations: Histogram;
  private readonly badRequests: Counter;

  constructor(registry: Registry) {
    const registers = [registry];
    this.decisions = new Counter({
      name: 'zonewarden_decisions_total',
      help: 'Admission decisions.',
      labelNames: ['webhook', 'verdict', 'reason'],
      registers,
    });
    this.durations = new Histogram({
      name: 'zonewarden_decision_duration_seconds',
      help: 'Time from reading a review to answering it.',
      labelNames: ['webhook', 'verdict'],
      buckets: [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10],
      registers,
    });
    this.badRequests = new Counter({
      name: 'zonewarden_bad_requests_total',
      help: 'Requests that got an HTTP error instead of a decision.',
      labelNames: ['code'],
      registers,
    });
  }

  observe(webhook: string, { verdict, reason }: Outcome, milliseconds: number): void {
    this.decisions.inc({ webhook, verdict, reason });
    this.durations.observe({ webhook, verdict }, milliseconds / 1000);
  }

  countBadRequest(code: number): void {
    this.badRequests.inc({ code });
  }
}

export class ControllerMetrics {
  private readonly runs: Counter;
  private readonly errors: Counter;
  private readonly durations: Histogram;

  constructor(
    registry: Registry,
    private readonly clock: Clock,
  ) {
    const common = { labelNames: ['controller'], registers: [registry] };
    this.runs = new Counter({ name: 'zonewarden_controller_runs_total', help: 'Runs of a controller.', ...common });
    this.errors = new Counter({
      name: 'zonewarden_controller_errors_total',
      help: 'Runs of a controller that failed.',
      ...common,
    });
    this.durations = new Histogram({
      name: 'zonewarden_controller_duration_seconds',
      help: 'Time that a run of a controller took.',
      buckets: [0.001, 0.01, 0.1, 1, 10],
      ...common,
    });
  }

  /** The same step, with each of its runs counted and timed. */
  counted(controller: string, step: () => unknown): () => Promise<void> {
    const labels = { controller };
    for (const counter of [this.runs, this.errors]) counter.inc(labels, 0);
    return async () => {
      const startedAt = this.clock.now();
      try {
        await step();
      } catch (error) {
        this.errors.inc(labels);
        throw error;
      } finally {
        this.runs.inc(labels);
        this.durations.observe(labels, (this.clock.now() - startedAt) / 1000);
      }
    };
  }
}
