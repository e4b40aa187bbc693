import type { OwnerRef, Pod } from './pod.js';

// More than a cluster has nodes. When it fills up it starts again, which costs a little memory and nothing else.
const MOST_VALUES = 30_000;

/** Makes pods share their equal parts. Each parsed pod has its own copy of its node's name, its owner and its labels. */
export class Sharing {
  private readonly texts = new Map<string, string>();
  private readonly owners = new Map<string, OwnerRef>();

  apply(pod: Pod): void {
    pod.namespace = shared(this.texts, pod.namespace, pod.namespace);
    pod.node &&= shared(this.texts, pod.node, pod.node);
    pod.owner &&= shared(
      this.owners,
      `${pod.owner.uid} ${pod.owner.apiVersion} ${pod.owner.kind} ${pod.owner.name}`,
      pod.owner,
    );
    const labels: Record<string, string> = pod.labels;
    for (const [key, value] of Object.entries(labels)) {
      labels[key] = value === pod.name ? pod.name : shared(this.texts, value, value);
    }
  }
}

function shared<T>(known: Map<string, T>, key: string, value: T): T {
  const existing = known.get(key);
  if (existing !== undefined) return existing;
  if (known.size >= MOST_VALUES) known.clear();
  known.set(key, value);
  return value;
}
