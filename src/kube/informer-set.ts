import { hasCode } from './client.js';
import type { Identity, KubeObject } from './identity.js';
import { Informer, type Connection, type Source } from './informer.js';

/** A view that has not been confirmed for this long is no ground for acting. */
export const STALE_AFTER_MS = 30_000;

function describe({ source: { resource }, failure }: Informer): string {
  return failure ? `${resource.plural} (${failure.message})` : resource.plural;
}

/** The informers that together make up one view of the cluster. It is as old as the oldest of them. */
export class InformerSet {
  private readonly informers = new Set<Informer>();
  private readonly createdAt: number;

  /** A `held` set does nothing until `list` or `follow` is called, so that a command can fail at its first error. */
  constructor(
    private readonly connection: Connection,
    private readonly mode: 'following' | 'held' = 'following',
  ) {
    this.createdAt = connection.clock.now();
  }

  add<Raw extends KubeObject, T extends Identity>(source: Source<Raw, T>): Informer {
    const informer = new Informer(this.connection, source) as unknown as Informer;
    this.informers.add(this.mode === 'held' ? informer : informer.start());
    return informer;
  }

  /** Makes this view depend on the informers that another set runs. */
  include(other: InformerSet): void {
    for (const informer of other.informers) this.informers.add(informer);
  }

  async list(): Promise<void> {
    const explained = (informer: Informer): Promise<void> =>
      informer.list().catch((error: unknown) => {
        if (!hasCode(error, 404)) throw error;
        throw new Error(`the cluster has no ${informer.source.resource.kind} CRD. Is Zonewarden's chart installed?`);
      });
    await Promise.all([...this.informers].map(explained));
  }

  follow(): void {
    for (const informer of this.informers) informer.start();
  }

  /** The resources not listed yet, with their errors. One that has been failing for `patienceMs` is left out. */
  unsynced(patienceMs = Infinity): string[] {
    const now = this.connection.clock.now();
    return [...this.informers]
      .filter(({ confirmedAt, failure }) => confirmedAt === undefined && now - (failure?.since ?? now) < patienceMs)
      .map(describe);
  }

  /** The resources that make the view stale, with their errors. */
  stale(): string[] {
    return [...this.informers].filter((informer) => informer.age() > STALE_AFTER_MS).map(describe);
  }

  isStale(): boolean {
    return this.stale().length > 0;
  }

  /** Milliseconds since the least recently confirmed informer was confirmed, or since the start if one never was. */
  age(): number {
    return Math.max(0, ...[...this.informers].map((informer) => informer.age(this.createdAt)));
  }
}
