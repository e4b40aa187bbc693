import type { Labels } from '../kube/selector.js';
import { entryOf } from '../runtime/maps.js';
import type { Stopwatches } from '../runtime/stopwatches.js';
import type { OwnerRef, Pod } from './pod.js';

/** A pod that is leaving or gone. Its replacement is charged to the zone that it was in. */
export interface Departure {
  name: string;
  uid: string;
  labels: Labels;
  owner: OwnerRef | undefined;
  node: string | undefined;
  /** The node's labels at the time. */
  zones?: Labels;
  hadBeenReady: boolean;
  /** On the cluster's clock, and never later than the truth: a pod created before it is no replacement. */
  leftAt: number;
  /** The pod as it left. Absent if it was recalled from a status. */
  last?: Pod;
  /** When it was recorded, on the topology's `order`. */
  order: number;
}

// Bounds memory where pods churn. A forgotten departure only makes its zone unknown, which is the cautious reading.
const MOST_PER_NAMESPACE = 5000;

/** How long a departure is kept when nothing waits for its replacement. */
export const FORGET_DEPARTURE_MS = 10 * 60_000;

/** The departures that this process has seen and that may not be made good yet. */
export class Departures {
  private readonly byNamespace = new Map<string, Map<string, Departure>>();

  record(pod: Pod, zones: Labels | undefined, order: number): void {
    const { namespace, name, uid, labels, owner, node, hasBeenReady, terminatingSince, createdAt } = pod;
    if (node === undefined) return;
    const leftAt = terminatingSince ?? (pod.ready ? createdAt : pod.readyChangedAt);
    this.add(namespace, {
      name,
      uid,
      labels,
      owner,
      node,
      zones,
      hadBeenReady: hasBeenReady,
      leftAt,
      last: pod,
      order,
    });
  }

  add(namespace: string, departure: Departure): void {
    const departures = entryOf(this.byNamespace, namespace, () => new Map<string, Departure>());
    departures.set(departure.uid, departure);
    for (const oldest of departures.keys()) {
      if (departures.size <= MOST_PER_NAMESPACE) break;
      departures.delete(oldest);
    }
  }

  /** Oldest first. */
  in(namespace: string): Iterable<Departure> {
    return this.byNamespace.get(namespace)?.values() ?? [];
  }

  namespaces(): Iterable<string> {
    return this.byNamespace.keys();
  }

  forgetOld(stopwatches: Stopwatches): void {
    for (const [namespace, departures] of this.byNamespace) {
      for (const uid of departures.keys())
        if (stopwatches.read(uid) >= FORGET_DEPARTURE_MS) this.forget(namespace, uid);
    }
    stopwatches.dropUnread();
  }

  forgetNamespace(namespace: string): void {
    this.byNamespace.delete(namespace);
  }

  /** Whether there was such a departure. */
  forget(namespace: string, uid: string): boolean {
    const departures = this.byNamespace.get(namespace);
    const wasKnown = departures?.delete(uid) ?? false;
    if (departures?.size === 0) this.byNamespace.delete(namespace);
    return wasKnown;
  }
}
