// Which StatefulSets a rollout selects, and which of those it must leave alone.
import { labelValue, matches } from '../kube/selector.js';
import { listSome, naturally } from '../runtime/text.js';
import type { StatefulSet } from '../topology/stateful-set.js';
import type { Rollout } from './schema.js';

const GRAFANA_LABEL = 'rollout-group';

export function selectedBy({ spec }: Rollout, sets: Iterable<StatefulSet>): StatefulSet[] {
  const selected = [...sets].filter((set) => !set.isDeleted && matches(spec.selector, set.labels));
  return selected.sort((left, right) => naturally(left.name, right.name));
}

export interface Objection {
  reason: 'OwnedByController' | 'RolledByGrafana' | 'SelectedTwice' | 'NotOnDelete' | 'OverLimit';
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
