import { hasCode } from './client.js';
import type { Identity, KubeObject } from './identity.js';
import { Informer, type Connection, type Source } from './informer.js';

/** A view that has not been confirmed for this long is no ground for acting. */
export const STALE_AFTER_MS = 30_000;

/** The watches that together make up one view of the cluster. */
export class InformerSet {
  private readonly watches: Informer[] = [];

  /** A `held` set does nothing until `list` or `follow` is called, so that a command can fail at its first error. */
  constructor(
    private readonly connection: Connection,
    private readonly mode: 'following' | 'held' = 'following',
  ) {}

  add<Raw extends KubeObject, T extends Identity>(source: Source<Raw, T>): void {
    const watch = new Informer(this.connection, source) as unknown as Informer;
    this.watches.push(this.mode === 'held' ? watch : watch.start());
  }

  async list(): Promise<void> {
    const explained = (watch: Informer): Promise<void> =>
      watch.list().catch((error: unknown) => {
        if (!hasCode(error, 404)) throw error;
        throw new Error(`the cluster has no ${watch.resource.kind} CRD. Is Zonewarden's chart installed?`);
      });
    await Promise.all(this.watches.map(explained));
  }

  follow(): void {
    for (const watch of this.watches) watch.start();
  }

  /** The resources whose first list is not in yet, each with its last error. */
  unsynced(): string[] {
    return this.watches
      .filter((watch) => watch.confirmedAt === undefined)
      .map(({ resource, lastError }) => (lastError ? `${resource.plural} (${lastError})` : resource.plural));
  }

  isStale(): boolean {
    return this.age() > STALE_AFTER_MS;
  }

  /** Milliseconds since the least recently confirmed watch was confirmed. */
  age(): number {
    const now = this.connection.clock.now();
    return Math.max(0, ...this.watches.map((watch) => now - (watch.confirmedAt ?? -Infinity)));
  }
}
