// Which StatefulSets a rollout selects, and which of those it must leave alone.
import type { V1StatefulSet } from '@kubernetes/client-node';
import type { Wire } from '../kube/identity.js';
import { labelValue, matches, type Labels, type LabelSelector } from '../kube/selector.js';
import { listSome, naturally } from '../runtime/text.js';
import { trimWorkload, type Workload } from '../topology/workload.js';
import type { Rollout } from './schema.js';

const GRAFANA_LABEL = 'rollout-group';

export interface StatefulSet extends Omit<Workload, 'templateLabels'> {
  labels: Labels;
  podSelector: LabelSelector;
  isOnDelete: boolean;
  isDeleted: boolean;
  minReadySeconds: number;
  /** Until the StatefulSet controller has seen the spec, `revision` is that of an earlier template. */
  isObserved: boolean;
  /** `status.updateRevision`. Under OnDelete, `currentRevision` says nothing about the pods. */
  revision: string;
}

export type RawStatefulSet = Wire<V1StatefulSet>;

export function trimStatefulSet(raw: RawStatefulSet, previous?: StatefulSet): StatefulSet {
  const { templateLabels: _, ...workload } = trimWorkload(raw);
  const { metadata, spec, status } = raw;
  return {
    ...workload,
    labels: metadata?.labels ?? {},
    // The selector cannot change, and selections are remembered by selector object.
    podSelector: previous?.podSelector ?? spec?.selector ?? {},
    isOnDelete: spec?.updateStrategy?.type === 'OnDelete',
    isDeleted: metadata?.deletionTimestamp !== undefined,
    minReadySeconds: spec?.minReadySeconds ?? 0,
    isObserved: (status?.observedGeneration ?? 0) >= workload.generation && Boolean(status?.updateRevision),
    revision: status?.updateRevision ?? '',
  };
}

export function selectedBy({ spec }: Rollout, sets: Iterable<StatefulSet>): StatefulSet[] {
  const selected = [...sets].filter((set) => !set.isDeleted && matches(spec.selector, set.labels));
  return selected.sort((left, right) => naturally(left.name, right.name));
}

export interface Objection {
  reason: 'OwnedByController' | 'RolledByGrafana' | 'SelectedTwice' | 'NotOnDelete';
  message: string;
}

/** Every reason to leave the StatefulSet alone, each with its remedy. */
export function objectionsTo(set: StatefulSet, rollout: Rollout, neighbours: readonly Rollout[]): Objection[] {
  const objections: Objection[] = [];
  const object = (reason: Objection['reason'], text: string): void =>
    void objections.push({ reason, message: `StatefulSet ${set.name} ${text}` });
  const rivals = neighbours
    .filter(({ uid, isDeleted, spec }) => uid !== rollout.uid && !isDeleted && matches(spec.selector, set.labels))
    .map(({ name }) => name)
    .sort(naturally);

  if (set.owner) {
    const owner = `${set.owner.kind} ${set.owner.name}`;
    object('OwnedByController', `has the controller owner ${owner}: roll it through that, or narrow the selector`);
  }
  if (labelValue(set.labels, GRAFANA_LABEL) !== undefined) {
    object('RolledByGrafana', `has the ${GRAFANA_LABEL} label of Grafana's rollout-operator: remove the label`);
  }
  if (rivals.length > 0) {
    object('SelectedTwice', `is also selected by ZoneRollout ${listSome(rivals)}: narrow a selector, or delete one`);
  }
  if (!set.isOnDelete) {
    object('NotOnDelete', 'is rolled by Kubernetes: set spec.updateStrategy to {type: OnDelete, rollingUpdate: null}');
  }
  return objections;
}
