import { entryOf } from '../runtime/maps.js';
import type { Identity } from './identity.js';

/** An addition has no `previous` and a removal no `next`. When both are there they share a UID. */
export type ChangeListener<T> = (previous: T | undefined, next: T | undefined) => void;

const NONE: ReadonlyMap<string, never> = new Map<string, never>();

/** The cached objects of one resource type, by namespace and name. */
export class Collection<T extends Identity> {
  /** The resource version up to which every change is in. */
  version = '';
  private readonly byNamespace = new Map<string, Map<string, T>>();
  private readonly listeners: ChangeListener<T>[] = [];

  get size(): number {
    return [...this.byNamespace.values()].reduce((sum, items) => sum + items.size, 0);
  }

  onChange(listener: ChangeListener<T>): void {
    this.listeners.push(listener);
  }

  get(namespace: string, name: string): T | undefined {
    return this.byNamespace.get(namespace)?.get(name);
  }

  /** A cluster-scoped object. */
  named(name: string): T | undefined {
    return this.get('', name);
  }

  in(namespace: string): ReadonlyMap<string, T> {
    return this.byNamespace.get(namespace) ?? NONE;
  }

  namespaces(): Iterable<string> {
    return this.byNamespace.keys();
  }

  *all(): Generator<T> {
    for (const items of this.byNamespace.values()) yield* items.values();
  }

  put(item: T): void {
    const existing = this.get(item.namespace, item.name);
    if (existing && existing.uid !== item.uid) this.remove(existing);
    entryOf(this.byNamespace, item.namespace, () => new Map<string, T>()).set(item.name, item);
    for (const listener of this.listeners) listener(existing?.uid === item.uid ? existing : undefined, item);
  }

  remove({ namespace, name, uid }: Identity): void {
    const items = this.byNamespace.get(namespace);
    const existing = items?.get(name);
    if (!items || existing?.uid !== uid) return;
    items.delete(name);
    if (items.size === 0) this.byNamespace.delete(namespace);
    for (const listener of this.listeners) listener(existing, undefined);
  }
}
