import { matches, type LabelSelector } from '../kube/selector.js';
import type { OwnerRef, Pod } from './pod.js';

/** The pods of one controller, or the pods of a namespace that have none. */
export class PodGroup {
  readonly pods = new Map<string, Pod>();
  private selections?: WeakMap<LabelSelector, boolean>;

  constructor(readonly owner: OwnerRef | undefined) {}

  put(pod: Pod): void {
    this.pods.set(pod.name, pod);
    this.selections = undefined;
  }

  remove(pod: Pod): void {
    this.pods.delete(pod.name);
    this.selections = undefined;
  }

  /** Remembered until the group changes, so that a budget does not pay for the other pods of its namespace. */
  hasPodMatching(selector: LabelSelector): boolean {
    this.selections ??= new WeakMap();
    let answer = this.selections.get(selector);
    if (answer === undefined) {
      answer = [...this.pods.values()].some((pod) => matches(selector, pod.labels));
      this.selections.set(selector, answer);
    }
    return answer;
  }
}
