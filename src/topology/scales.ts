import { isDeepStrictEqual } from 'node:util';
import NodeCache from 'node-cache';
import { messageOf } from '../runtime/errors.js';
import type { OwnerReading } from './owner-reader.js';
import type { OwnerRef } from './pod.js';

export type ScaleState = OwnerReading | 'pending' | { failure: string };

interface Entry {
  namespace: string;
  owner: OwnerRef;
  state: ScaleState;
}

// A scale subresource cannot be watched, so it is polled. An answer older than this is dropped, as a view would be.
const ANSWER_SECONDS = 30;

/** How many pods the owners outside `apps/v1` want. Asking never waits: a first look-up starts in the background. */
export class Scales {
  private readonly entries = new NodeCache({ stdTTL: ANSWER_SECONDS, checkperiod: 1, useClones: false });
  private readonly underWay = new Map<string, Promise<void>>();

  constructor(
    private readonly read: (namespace: string, owner: OwnerRef) => Promise<OwnerReading>,
    private readonly onChange: (namespace: string) => void,
  ) {
    this.entries.on('expired', (_key: string, entry: Entry) => onChange(entry.namespace));
  }

  of(namespace: string, owner: OwnerRef): ScaleState {
    const entry = this.entries.get<Entry>(`scale:${owner.uid}`);
    if (!entry) this.refresh(namespace, owner);
    return entry?.state ?? 'pending';
  }

  refresh(namespace: string, owner: OwnerRef): void {
    if (this.underWay.has(owner.uid)) return;
    const lookUp = this.read(namespace, owner)
      .catch((error: unknown) => ({ failure: messageOf(error) }))
      .then((state) => {
        const key = `scale:${owner.uid}`;
        const previous = this.entries.get<Entry>(key);
        this.entries.set<Entry>(key, { namespace, owner, state });
        this.underWay.delete(owner.uid);
        if (!isDeepStrictEqual(previous?.state, state)) this.onChange(namespace);
      });
    this.underWay.set(owner.uid, lookUp);
  }

  /** Resolves when each of these owners has had a first answer. */
  async answered(owners: readonly OwnerRef[]): Promise<void> {
    for (const { uid } of owners) if (!this.entries.has(`scale:${uid}`)) await this.underWay.get(uid);
  }

  close(): void {
    this.entries.close();
  }
}
