import type { Webhook } from '../feature/admission.js';
import { Fleets } from '../topology/fleet.js';
import { PodDetail } from '../topology/pod-detail.js';
import { isLeaving } from '../topology/pod.js';
import type { Topology } from '../topology/topology.js';
import { isMarked } from './marks.js';
import type { CheckpointSettings } from './settings.js';

/** Warns whoever evicts the last Ready pod of a marked workload, such as the only scheduler. It refuses nothing. */
export function lastPodWebhook(topology: Topology, settings: () => CheckpointSettings): Webhook {
  const marks = new PodDetail(
    topology,
    ({ metadata }) => isMarked(metadata?.annotations ?? {}, settings().annotationKeys) || undefined,
  );
  return {
    review({ namespace = '', name = '' }) {
      const pod = topology.pods.get(namespace, name);
      if (!pod?.ready || !marks.of(pod)) return { verdict: 'allowed', reason: 'NotMarked' };
      const { pods } = new Fleets(topology, { of: () => 'unscalable' }, namespace).of(pod.owner);
      if (pod.owner && pods.some((each) => each !== pod && each.ready && !isLeaving(each)))
        return { verdict: 'allowed', reason: 'NotLast' };
      const warning = `${name} is the last Ready pod of its kind, and may be needed to start its own replacement`;
      return {
        verdict: 'warned',
        reason: 'LastPod',
        warnings: [`${warning}. Only a checkpoint on its node could stand in for it`],
      };
    },
  };
}
