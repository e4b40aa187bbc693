import type { Pod, RawPod } from './pod.js';
import type { Topology } from './topology.js';

/**
 * More of each pod than the topology keeps, for the one feature that needs it, from the same watch. Create it before
 * the first list. Give `undefined` for a pod of no interest, which then costs no memory.
 */
export class PodDetail<T> {
  private readonly details = new WeakMap<Pod, T>();

  constructor(topology: Topology, extract: (raw: RawPod) => T | undefined) {
    topology.onRawPod((raw, pod) => {
      const detail = extract(raw);
      if (detail !== undefined) this.details.set(pod, detail);
    });
  }

  of(pod: Pod): T | undefined {
    return this.details.get(pod);
  }
}
