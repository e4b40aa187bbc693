import type { V1StatefulSet } from '@kubernetes/client-node';
import type { Wire } from '../kube/identity.js';
import type { Labels, LabelSelector } from '../kube/selector.js';
import { trimWorkload, type Workload } from './workload.js';

export interface StatefulSet extends Workload {
  labels: Labels;
  podSelector: LabelSelector;
  isOnDelete: boolean;
  minReadySeconds: number;
  /** Until the StatefulSet controller has seen the spec, `revision` is that of an earlier template. */
  isObserved: boolean;
  /** `status.updateRevision`. Under OnDelete, `currentRevision` says nothing about the pods. */
  revision: string;
}

export type RawStatefulSet = Wire<V1StatefulSet>;

export function trimStatefulSet(raw: RawStatefulSet, previous?: StatefulSet): StatefulSet {
  const workload = trimWorkload(raw);
  const { metadata, spec, status } = raw;
  return {
    labels: metadata?.labels ?? {},
    ...workload,
    // The selector cannot change, and selections are remembered by selector object.
    podSelector: previous?.podSelector ?? spec?.selector ?? {},
    isOnDelete: spec?.updateStrategy?.type === 'OnDelete',
    minReadySeconds: spec?.minReadySeconds ?? 0,
    isObserved: (status?.observedGeneration ?? 0) >= workload.generation && Boolean(status?.updateRevision),
    revision: status?.updateRevision ?? '',
  };
}
