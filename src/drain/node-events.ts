import { writeEvent } from '../kube/events.js';
import { KeyedLimit } from '../runtime/concurrency.js';
import type { DrainEvent } from './report.js';
import type { DrainView } from './view.js';

const NOTICES: Partial<Record<DrainEvent['event'], [reason: string, message: string]>> = {
  cordoned: ['DrainStarted', 'zonewarden drain has cordoned the node, and evicts its pods'],
  emptied: ['Drained', 'zonewarden drain has emptied the node'],
  executed: ['DrainCommandSucceeded', "zonewarden drain's command has succeeded"],
  uncordoned: ['DrainUncordoned', 'zonewarden drain has uncordoned the node'],
  failed: ['DrainFailed', 'zonewarden drain has failed here'],
};

/** Repeats a drain's news as Events on its nodes. */
export class NodeEvents {
  private readonly limit = new KeyedLimit(2);
  private readonly writes: Promise<void>[] = [];

  constructor(private readonly view: DrainView) {}

  record(news: DrainEvent): void {
    const [reason, text] = NOTICES[news.event] ?? [];
    if (!reason || !('node' in news)) return;
    // As the kubelet does, it gives the name for the UID.
    const about = { apiVersion: 'v1', kind: 'Node', namespace: '', name: news.node, uid: news.node };
    const type = news.event === 'failed' ? 'Warning' : 'Normal';
    const message = `${text}${news.event === 'failed' ? `: ${news.message}` : ''}`;
    const write = this.limit.run('', () => writeEvent(this.view, { about, type, reason, message }));
    this.writes.push(write.catch(() => undefined));
  }

  written(): Promise<unknown> {
    return Promise.all(this.writes);
  }
}
