import { createHash } from 'node:crypto';
import NodeCache from 'node-cache';
import { messageOf } from '../runtime/errors.js';
import { truncate } from '../runtime/text.js';
import { ignoring } from './client.js';
import type { Connection } from './informer.js';
import { EVENTS, pathOf } from './resources.js';

export interface Notice {
  about: { apiVersion: string; kind: string; namespace: string; name: string; uid?: string };
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  /** Notices with the same object, reason and topic share one Event. */
  topic?: string;
}

const QUIET_SECONDS = 30;
// Past this many distinct Events in one quiet period, the rest are dropped.
const MOST_EVENTS = 2000;
const MOST_EVENTS_PER_NAMESPACE = 200;
const MOST_MESSAGE_CHARACTERS = 1024;

function eventName({ about, reason, topic }: Notice): string {
  const identity = JSON.stringify([about.kind, about.name, about.uid, reason, topic]);
  const prefix = about.name.slice(0, 200).replace(/[.-]+$/, '');
  return `${prefix}.${createHash('sha256').update(identity).digest('hex').slice(0, 16)}`;
}

/** Writes Events in the background. Repeats raise one Event's count, whichever replica sees them. */
export class EventRecorder {
  private readonly recent = new NodeCache({ stdTTL: QUIET_SECONDS, checkperiod: 5, useClones: false });
  private readonly counts = new Map<string, number>();

  constructor(private readonly connection: Connection) {
    this.recent.on('expired', (_key: string, { notice, repeats }: { notice: Notice; repeats: number }) => {
      this.count(notice, -1);
      if (repeats > 0) this.send(notice, repeats);
    });
    connection.signal.addEventListener('abort', () => this.recent.close());
  }

  record(notice: Notice): void {
    const key = `event:${notice.about.namespace}/${eventName(notice)}`;
    const pending = this.recent.get<{ notice: Notice; repeats: number }>(key);
    if (pending) {
      pending.notice = notice;
      pending.repeats += 1;
    } else if (
      this.recent.getStats().keys < MOST_EVENTS &&
      (this.counts.get(notice.about.namespace) ?? 0) < MOST_EVENTS_PER_NAMESPACE
    ) {
      this.count(notice, 1);
      this.recent.set(key, { notice, repeats: 0 });
      this.send(notice, 1);
    }
  }

  private count({ about: { namespace } }: Notice, change: number): void {
    const count = (this.counts.get(namespace) ?? 0) + change;
    if (count > 0) this.counts.set(namespace, count);
    else this.counts.delete(namespace);
  }

  private send(notice: Notice, count: number): void {
    writeEvent(this.connection, notice, count).catch((error: unknown) =>
      this.connection.log.warn({ reason: notice.reason, error: messageOf(error) }, 'could not write an Event'),
    );
  }
}

export async function writeEvent(
  { client, clock }: Pick<Connection, 'client' | 'clock'>,
  notice: Notice,
  count = 1,
): Promise<void> {
  // Where the API server wants those about a node.
  const namespace = notice.about.namespace || 'default';
  const name = eventName(notice);
  const now = new Date(clock.wallTime()).toISOString();
  const latest = { message: truncate(notice.message, MOST_MESSAGE_CHARACTERS), lastTimestamp: now };
  const created = await client
    .create(pathOf(EVENTS, namespace), {
      metadata: { name },
      involvedObject: notice.about,
      type: notice.type,
      reason: notice.reason,
      source: { component: 'zonewarden' },
      reportingComponent: 'zonewarden',
      firstTimestamp: now,
      count,
      ...latest,
    })
    .catch(ignoring(409));
  if (created) return;
  // The patch returns the count so far, which saves the right to read Events.
  const path = pathOf(EVENTS, namespace, name);
  const existing = await client.mergePatch<{ count?: number }>(path, latest);
  await client.mergePatch(path, { count: (existing.count ?? 0) + count });
}
