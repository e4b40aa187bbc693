import type { PodSpec } from './subject.js';

/** The keys that lead to a field. */
export type FieldPath = readonly (string | number)[];

export interface HostPort {
  /** Such as `443/TCP`. */
  name: string;
  /** Empty for every address. */
  address: string;
  /** Within the pod's spec. */
  field: FieldPath;
}

/** The ports that a pod holds on its node for as long as it runs. */
export function hostPortsOf(pod: PodSpec): HostPort[] {
  const held: HostPort[] = [];
  for (const list of ['containers', 'initContainers'] as const) {
    pod[list]?.forEach(({ ports, restartPolicy }, container) => {
      if (list === 'initContainers' && restartPolicy !== 'Always') return;
      ports?.forEach(({ hostPort, containerPort, protocol, hostIP = '' }, index) => {
        const port = hostPort || (pod.hostNetwork ? containerPort : 0);
        if (!port) return;
        held.push({
          name: `${port}/${protocol || 'TCP'}`,
          address: hostIP === '0.0.0.0' ? '' : hostIP,
          field: [list, container, 'ports', index, hostPort ? 'hostPort' : 'containerPort'],
        });
      });
    });
  }
  return held;
}

export function addressesOverlap(one: string, other: string): boolean {
  return one === other || one === '' || other === '';
}
