import type { Collection } from '../kube/collection.js';
import type { Metrics } from '../runtime/metrics.js';
import { isComplete, isStalled, type Rollout, type RolloutStatus } from './schema.js';

/** Registers the metrics, and gives the function that counts an eviction. */
export function registerRolloutMetrics(metrics: Metrics, rollouts: Collection<Rollout>): (result: string) => void {
  const gauge = (name: string, help: string, valueOf: (status: RolloutStatus) => number | boolean | undefined): void =>
    metrics.gauge(name, help, ['namespace', 'rollout'], function* () {
      for (const { namespace, name: rollout, status } of rollouts.all())
        yield [{ namespace, rollout }, Number(valueOf(status) ?? 0)];
    });
  gauge('zonewarden_rollout_expected_pods', 'Pods that a rollout covers.', (status) => status.expectedPods);
  const updatedHelp = "A rollout's pods that are at the wanted revision.";
  gauge('zonewarden_rollout_updated_pods', updatedHelp, (status) => status.updatedPods);
  gauge('zonewarden_rollout_complete', '1 once a rollout is complete.', isComplete);
  gauge('zonewarden_rollout_stalled', '1 while a rollout is past its progress deadline.', isStalled);
  const evictions = metrics.counter(
    'zonewarden_rollout_evictions_total',
    'Evictions that rollouts asked for.',
    'result',
  );
  return (result) => evictions.inc({ result });
}
