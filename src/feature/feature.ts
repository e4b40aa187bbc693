import type { EventRecorder } from '../kube/events.js';
import type { InformerSet } from '../kube/informer-set.js';
import type { Connection } from '../kube/informer.js';
import type { WebhookEntry } from '../kube/webhook-configuration.js';
import type { Metrics } from '../runtime/metrics.js';
import type { Topology } from '../topology/topology.js';
import type { TopologyPart } from '../topology/watches.js';
import type { Webhook } from './admission.js';
import type { Controller, ControllerPerObject } from './controller.js';

/** The chart's webhook configurations use these paths. */
export const ROUTES = {
  eviction: '/validate/eviction',
  delete: '/validate/delete',
  surge: '/validate/surge',
  surgeRepair: '/mutate/surge',
  templateChange: '/validate/template-change',
  checkpoint: '/mutate/checkpoint',
  lastPod: '/validate/last-pod',
  backoff: '/mutate/backoff',
  selfTest: '/validate/self-test',
};

export type WebhookName = keyof typeof ROUTES;

/** What the server lends to a feature. The connection's signal aborts when the feature must stop. */
export interface FeatureContext<Settings = unknown> {
  connection: Connection;
  /** Where Zonewarden is installed. */
  ownNamespace: string;
  topology: Topology;
  /** The watches that this feature reads. No other can make its view stale. */
  watches: InformerSet;
  /** Adds parts of the shared topology to those watches. */
  reads: (...parts: TopologyPart[]) => void;
  events: EventRecorder;
  metrics: Metrics;
  /** The feature's own section. */
  settings: () => Settings;
  isLeader: () => boolean;
  /** This replica leads, and the view is fresh. For work that must look again between two calls. */
  mayAct: () => boolean;
  /** Our own entries. The same array until they change. */
  validatingWebhooks: () => readonly WebhookEntry[];
}

export interface Feature {
  webhooks?: Partial<Record<WebhookName, Webhook>>;
  controllers?: (Controller | ControllerPerObject)[];
}
