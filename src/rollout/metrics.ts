import { Counter, type Registry } from 'prom-client';
import type { Collection } from '../kube/collection.js';
import { sampledGauge } from '../runtime/gauges.js';
import { isComplete, isStalled, type Rollout, type RolloutStatus } from './schema.js';

/** Registers the metrics, and gives the function that counts an eviction. */
export function registerRolloutMetrics(registry: Registry, rollouts: Collection<Rollout>): (result: string) => void {
  const gauge = (name: string, help: string, valueOf: (status: RolloutStatus) => number | boolean | undefined): void =>
    sampledGauge(registry, { name, help, labelNames: ['namespace', 'rollout'] }, function* () {
      for (const { namespace, name: rollout, status } of rollouts.all()) {
        yield [{ namespace, rollout }, Number(valueOf(status) ?? 0)];
      }
    });
  gauge('zonewarden_rollout_expected_pods', 'Pods that a rollout covers.', (status) => status.expectedPods);
  gauge(
    'zonewarden_rollout_updated_pods',
    "A rollout's pods that are at the wanted revision.",
    (status) => status.updatedPods,
  );
  gauge('zonewarden_rollout_complete', '1 once a rollout is complete.', isComplete);
  gauge('zonewarden_rollout_stalled', '1 while a rollout is past its progress deadline.', isStalled);

  const evictions = new Counter({
    name: 'zonewarden_rollout_evictions_total',
    help: 'Evictions that rollouts asked for.',
    labelNames: ['result'],
    registers: [registry],
  });
  return (result) => evictions.inc({ result });
}
