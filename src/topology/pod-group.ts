import { matches, type LabelSelector } from '../kube/selector.js';
import { entryOf } from '../runtime/maps.js';
import type { OwnerRef, Pod } from './pod.js';

const WORTH_REMEMBERING = 16;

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
    const look = (): boolean => {
      for (const pod of this.pods.values()) if (matches(selector, pod.labels)) return true;
      return false;
    };
    return this.pods.size < WORTH_REMEMBERING ? look() : entryOf((this.selections ??= new WeakMap()), selector, look);
  }
}
