import NodeCache from 'node-cache';
import type { Logger } from 'pino';
import type { EventRecorder } from '../kube/events.js';

export interface Subject {
  uid: string;
  namespace?: string;
  name?: string;
}

// An Event is kept for an hour by default.
const REMINDER_SECONDS = 1800;

/** Tells the log, and the pod's Events when the API can be reached. */
export class Reporter {
  events?: EventRecorder;
  private readonly said = new NodeCache({ stdTTL: REMINDER_SECONDS, useClones: false });

  constructor(private readonly log: Logger) {}

  tell(subject: Subject, reason: string, message: string, type: 'Normal' | 'Warning' = 'Normal'): void {
    const { uid, namespace, name } = subject;
    this.log[type === 'Normal' ? 'info' : 'warn']({ reason, namespace, name, uid }, message);
    if (!namespace || !name) return;
    this.events?.record({ about: { apiVersion: 'v1', kind: 'Pod', namespace, name, uid }, type, reason, message });
  }

  /** For a problem that lasts, and so is found on every pass. */
  warn(subject: Subject, reason: string, message: string): void {
    const key = `warning:${JSON.stringify([subject.uid, subject.name, !!this.events, reason, message])}`;
    if (this.said.has(key)) return;
    this.said.set(key, true);
    this.tell(subject, reason, message, 'Warning');
  }
}
