import type { Identity, KubeObject } from './identity.js';
import { ListWatch, type Connection, type Source } from './list-watch.js';

/** The watches that together make up one view of the cluster. */
export class WatchSet {
  private readonly watches: ListWatch[] = [];

  constructor(private readonly connection: Connection) {}

  add<Raw extends KubeObject, T extends Identity>(source: Source<Raw, T>): void {
    this.watches.push(new ListWatch(this.connection, source).start() as unknown as ListWatch);
  }

  /** The resources whose first list is not in yet, each with its last error. */
  unsynced(): string[] {
    return this.watches
      .filter((watch) => watch.confirmedAt === undefined)
      .map(({ resource, lastError }) => (lastError ? `${resource.plural} (${lastError})` : resource.plural));
  }

  /** Milliseconds since the least recently confirmed watch was confirmed. */
  age(): number {
    const now = performance.now();
    return Math.max(0, ...this.watches.map((watch) => now - (watch.confirmedAt ?? -Infinity)));
  }
}
