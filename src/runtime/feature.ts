import type { Registry } from 'prom-client';
import type { Webhook } from '../kube/admission.js';
import type { EventRecorder } from '../kube/events.js';
import type { Connection } from '../kube/list-watch.js';
import type { WatchSet } from '../kube/watch-set.js';
import type { WebhookEntry } from '../kube/webhook-configuration.js';
import type { Settings } from '../settings/settings.js';
import type { Topology } from '../topology/topology.js';

/** The chart's webhook configurations use these paths. */
export const ROUTES = {
  eviction: '/validate/eviction',
  surge: '/validate/surge',
  templateChange: '/validate/template-change',
  checkpoint: '/mutate/checkpoint',
  backoff: '/mutate/backoff',
  selfTest: '/validate/self-test',
};

export type WebhookName = keyof typeof ROUTES;

/** What the server lends to a feature. The connection's signal aborts when the feature must stop. */
export interface FeatureContext {
  connection: Connection;
  topology: Topology;
  watches: WatchSet;
  events: EventRecorder;
  metrics: Registry;
  settings: () => Settings;
  isLeader: () => boolean;
  /** Our own entries. The same array until they change. */
  validatingWebhooks: () => readonly WebhookEntry[];
}

export interface Feature {
  webhooks?: Partial<Record<WebhookName, Webhook>>;
  /** Starts the background work, once the caches are full. */
  start?(): void;
}
