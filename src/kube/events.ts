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

type Pending = { notice: Notice; repeats: number };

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

  constructor(private readonly connection: Connection) {
    this.recent.on('expired', (_key: string, { notice, repeats }: Pending) => {
      if (repeats > 0) this.send(notice, repeats);
    });
    connection.signal.addEventListener('abort', () => this.recent.close());
  }

  record(notice: Notice): void {
    const prefix = `event:${notice.about.namespace}/`;
    const key = prefix + eventName(notice);
    const pending = this.recent.get<Pending>(key);
    if (pending) return void Object.assign(pending, { notice, repeats: pending.repeats + 1 });
    const keys = this.recent.keys();
    const own = keys.filter((each) => each.startsWith(prefix));
    if (keys.length >= MOST_EVENTS || own.length >= MOST_EVENTS_PER_NAMESPACE) return;
    this.recent.set(key, { notice, repeats: 0 });
    this.send(notice, 1);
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
