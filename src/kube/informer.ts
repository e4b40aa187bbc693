import type { Logger } from 'pino';
import { jittered, pause, type Clock } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import { ApiError, hasCode, ignoring, type KubeClient, type Page, type Query } from './client.js';
import type { Collection } from './collection.js';
import { identityOf, isAtLeast, type Identity, type KubeObject } from './identity.js';
import { pathOf, type Resource } from './resources.js';

export interface Source<Raw extends KubeObject, T extends Identity> {
  resource: Resource;
  into: Collection<T>;
  /** Keeps the fields that we use. `previous` is the cached object with the same UID. */
  trim(raw: Raw, previous?: T): T;
  namespace?: string;
  /** Watches one object, which is all that RBAC with `resourceNames` allows. */
  name?: string;
  fieldSelector?: string;
  /** Called after each list, which may have taken the collection back in time. */
  onList?(): void;
  /** No eviction rests on its freshness, so it is confirmed half as often, and may be twice as old. */
  isLeisurely?: boolean;
  /** HTTP codes that mean there are none to know of, such as 404 where the CRD is not installed. */
  absentOn?: number[];
}

export interface Connection {
  client: KubeClient;
  log: Logger;
  signal: AbortSignal;
  clock: Clock;
}

type WatchEvent<Raw> =
  | { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: Raw }
  | { type: 'ERROR'; object: { code: number; message: string } };

// Bookmarks are too rare to prove a view fresh, but a watch that runs its full time does. With twenty seconds, one
// watch can fail and a short one still confirms the view before it counts as stale.
const WATCH_SECONDS = 20;
const RECONFIRM_WATCH_SECONDS = 2;
const WATCHDOG_GRACE_MS = 4000;
const OVERDUE_MS = 5000;
// Watches end together, so that one consistent read serves them all.
const SHARED_READ_MS = 2500;
// Leases alone move etcd's revision more often than this.
const STILL_MS = 15_000;
const ABSENT_MS = 5000;
const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 3000;

/** Each client's last consistent read. It vouches that etcd has not gone back since the same informer's read before. */
const lastReads = new WeakMap<KubeClient, { at: number; since: number; isSound: Promise<boolean>; repeat(): void }>();

const later = (one: Identity, other: Identity): Identity =>
  isAtLeast(one.resourceVersion, other.resourceVersion) ? one : other;

/** Keeps a collection equal to the API's objects, and knows when that was last certain. */
export class Informer<Raw extends KubeObject = KubeObject, T extends Identity = Identity> {
  /** On the monotonic clock. Undefined until the first list is in. */
  confirmedAt?: number;
  /** Since the last watch that ran its full time. `since` is on the monotonic clock. */
  failure?: { message: string; isNotServed: boolean; since: number };
  /** The last list or consistent read, unless an object has changed since. */
  private read?: { at: number; version: string };
  /** An object at a version that the API server's cache has, and etcd has lost. No list that shows it is believed. */
  private lost?: Identity;
  private readonly path: string;
  private readonly filter: Query;

  constructor(
    private readonly connection: Connection,
    readonly source: Source<Raw, T>,
  ) {
    this.path = pathOf(source.resource, source.namespace);
    const fieldSelector = source.name ? `metadata.name=${source.name}` : source.fieldSelector;
    this.filter = fieldSelector ? { fieldSelector } : {};
  }

  /** How much counts of the time since it was confirmed, or else since `otherwise`. */
  age(otherwise = -Infinity): number {
    return (this.connection.clock.now() - (this.confirmedAt ?? otherwise)) / (this.source.isLeisurely ? 2 : 1);
  }

  /** Follows the API in the background until the connection's signal aborts. */
  start(): this {
    void this.run();
    return this;
  }

  /** Brings the collection up to date once. */
  async list(): Promise<void> {
    const { into } = this.source;
    const { clock } = this.connection;
    const startedAt = clock.now();
    const listed = new Set<T>();
    const changed: T[] = [];
    const added: T[] = [];
    let [latest, showsLost] = [identityOf({}), false];
    const sort = (raw: Raw): void => {
      const identity = identityOf(raw);
      latest = later(latest, identity);
      showsLost ||= identity.uid === this.lost?.uid && identity.resourceVersion === this.lost.resourceVersion;
      const cached = this.cached(raw);
      if (cached) listed.add(cached);
      if (!cached || cached.resourceVersion !== identity.resourceVersion)
        (cached ? changed : added).push(this.source.trim(raw, cached));
    };
    const listing = this.connection.client.on('vital').each(this.path, this.filter, sort, this.connection.signal);
    const version = (await listing.catch(ignoring(...(this.source.absentOn ?? [])))) ?? '';
    if (!isAtLeast(version, latest.resourceVersion)) [this.lost, showsLost] = [latest, true];
    if (showsLost) throw new Error('lists come from before a restore of etcd: restart the API server');
    // In one step, so that no decision sees a mix of two moments.
    if (listed.size < into.size) for (const item of into.all()) if (!listed.has(item)) into.remove(item);
    // New objects go last, since a replacement follows what it replaces.
    for (const item of [...changed, ...added]) into.put(item);
    into.version = version;
    this.confirmedAt = startedAt;
    this.read = { at: startedAt, version };
    this.source.onList?.();
  }

  private async run(): Promise<void> {
    const { signal, log, clock } = this.connection;
    let needsList = this.source.into.version === '' || this.confirmedAt === undefined;
    let retryMs = FIRST_RETRY_MS;
    while (!signal.aborted) {
      try {
        // In an outage of the API, etcd may have been restored and then have gone past our version.
        if (!needsList && this.failure)
          await this.requireSameHistory().catch((error: unknown) => (needsList = !hasCode(error, 429)));
        if (needsList) await this.list();
        needsList = this.source.into.version === '';
        await (needsList ? pause(clock, ABSENT_MS, signal) : this.watch());
        retryMs = FIRST_RETRY_MS;
        this.failure = undefined;
      } catch (error) {
        if (signal.aborted) return;
        // 404: the CRD has gone. 410: our version was compacted away. 504: it is ahead of the server's.
        if (hasCode(error, 404, 410, 504)) needsList = true;
        const message = messageOf(error);
        if (message !== this.failure?.message)
          log.warn({ resource: this.source.resource.plural, error: message }, 'watch failed');
        this.failure = { message, isNotServed: hasCode(error, 404), since: this.failure?.since ?? clock.now() };
        await pause(clock, jittered(retryMs), signal);
        retryMs = Math.min(retryMs * 2, LONGEST_RETRY_MS);
      }
    }
  }

  private async watch(): Promise<void> {
    const { client, signal, clock } = this.connection;
    const startedAt = clock.now();
    const isOverdue = this.failure !== undefined || startedAt - (this.confirmedAt ?? 0) > OVERDUE_MS;
    const period = WATCH_SECONDS * (this.source.isLeisurely ? 2 : 1);
    const toNextBeat = Math.floor(period - ((startedAt / 1000) % period));
    const seconds = isOverdue ? RECONFIRM_WATCH_SECONDS : toNextBeat < RECONFIRM_WATCH_SECONDS ? period : toNextBeat;
    const query = new URLSearchParams({
      ...this.filter,
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: this.source.into.version,
      timeoutSeconds: `${seconds}`,
    });
    await client.stream(`${this.path}?${query.toString()}`, seconds * 1000 + WATCHDOG_GRACE_MS, signal, (line) =>
      this.apply(JSON.parse(line) as WatchEvent<Raw>),
    );
    // The server also ends a watch cleanly when it drops a lagging watcher, so an early end proves nothing.
    // A late end was held up on the way, and proves only the moment at which it was due.
    const dueAt = startedAt + seconds * 1000;
    if (clock.now() < dueAt - 100) throw new Error('the API server ended the watch early');
    const endedAt = Math.min(dueAt, clock.now());
    // Whoever read last can vouch for the most others.
    const last = lastReads.get(client);
    if (last && endedAt - last.at >= SHARED_READ_MS) last.repeat();
    const shared = lastReads.get(client);
    // Versions are ordered only within one resource. So another's read spares us ours only while nothing has changed.
    const isRecent = shared !== undefined && endedAt - shared.at < SHARED_READ_MS;
    const readAt = this.read?.at ?? Infinity;
    const isVouchedFor =
      isRecent && (shared.at === readAt || shared.since > readAt - SHARED_READ_MS) && (await shared.isSound);
    if (!isVouchedFor) await this.requireSameHistory(isRecent && !(await shared.isSound));
    this.confirmedAt = isVouchedFor ? Math.min(endedAt, shared.at) : endedAt;
  }

  /** A watch also runs its full time while etcd is frozen, or after it was restored to an older revision. */
  private async requireSameHistory(isDoubted = false): Promise<void> {
    const { version } = this.source.into;
    // A consistent read. RBAC may need the name, but any other filter would make it scan.
    const query = new URLSearchParams({ ...(this.source.name && this.filter), limit: '1' }).toString();
    const { client, clock } = this.connection;
    const read = client
      .on('vital')
      .get<Page<Raw>>(`${this.path}?${query}`)
      .then(({ metadata }) => metadata.resourceVersion);
    const [at, before] = [clock.now(), this.read];
    const isAhead = (now: string): boolean => isAtLeast(now, version) && isAtLeast(now, before?.version ?? version);
    const isStill = (now: string): boolean => now === before?.version && at - before.at > STILL_MS;
    const isSound = read.then(
      (now) => isAhead(now) && !isStill(now),
      () => false,
    );
    const repeat = (): void => void (this.read && this.requireSameHistory().catch(() => undefined));
    if (before) lastReads.set(client, { at, since: before.at, isSound, repeat });
    const now = await read;
    if (!isAhead(now) || ((isDoubted || isStill(now)) && (await this.hasLostNewest())))
      throw new ApiError(410, 'the API server has gone back in time');
    this.read = { at, version: now };
  }

  /** With a current etcd, lists come from the API server's cache, which a restore leaves standing. A GET does not. */
  private async hasLostNewest(): Promise<boolean> {
    const item = [...this.source.into.all()].reduce(later, identityOf({}));
    if (!item.name) return false;
    const path = pathOf(this.source.resource, item.namespace, item.name);
    // Some kinds we may only list.
    const read = this.connection.client.on('vital').find<Raw>(path);
    const stored = await read.then((raw) => identityOf(raw ?? {}), ignoring(403));
    if (!stored || isAtLeast(stored.resourceVersion, item.resourceVersion)) return false;
    this.lost = item;
    return true;
  }

  private apply(event: WatchEvent<Raw>): void {
    if (event.type === 'ERROR') throw new ApiError(event.object.code, event.object.message);
    const { into } = this.source;
    if (event.type !== 'BOOKMARK') {
      // A deletion carries the object's last state, which listeners may not have seen yet.
      const item = this.source.trim(event.object, this.cached(event.object));
      this.read = undefined;
      into.put(item);
      if (event.type === 'DELETED') into.remove(item);
    }
    into.version = identityOf(event.object).resourceVersion;
  }

  private cached(raw: Raw): T | undefined {
    const { namespace, name, uid } = identityOf(raw);
    const item = this.source.into.get(namespace, name);
    return item?.uid === uid ? item : undefined;
  }
}
