import { setMaxListeners } from 'node:events';
import type { Webhook } from '../feature/admission.js';
import type { Feature, FeatureContext, WebhookName } from '../feature/feature.js';
import { InformerSet } from '../kube/informer-set.js';
import type { Connection } from '../kube/informer.js';
import { pause } from '../runtime/clock.js';
import { entryOf } from '../runtime/maps.js';
import { Metrics } from '../runtime/metrics.js';
import { repeat } from '../runtime/repeat.js';
import type { Settings } from '../settings/settings.js';
import { Topology } from '../topology/topology.js';
import { TOPOLOGY_WATCHES, type TopologyPart } from '../topology/watches.js';
import { ControllerRunner } from './controller-runner.js';
import { addFeatures, switchesOf, type AddFeature, type FeatureName, type Switches } from './features.js';
import type { Counted } from './metrics.js';

export interface Shared extends Pick<
  FeatureContext<Settings>,
  'ownNamespace' | 'events' | 'settings' | 'isLeader' | 'validatingWebhooks'
> {
  counted: Counted;
}

// Long enough for the RBAC of a feature that was just switched on to arrive.
const PATIENCE_MS = 5000;
// A replica without these could do almost nothing, so it must not take the place of one that has them.
const ESSENTIAL: readonly TopologyPart[] = ['nodes', 'namespaces', 'pods'];

/** Runs the features that are switched on, over the topology that they share. A change of switches makes a new one. */
export class Manager {
  readonly switches: Switches;
  readonly metrics = new Metrics();
  private readonly features = new Map<FeatureName, { feature: Feature; context: FeatureContext }>();
  private readonly topology = new Topology();
  private readonly parts = new Map<TopologyPart, InformerSet>();
  private readonly stopper = new AbortController();
  private readonly connection: Connection;

  constructor(
    parent: Connection,
    private readonly shared: Shared,
  ) {
    this.switches = switchesOf(shared.settings());
    const signal = AbortSignal.any([parent.signal, this.stopper.signal]);
    setMaxListeners(0, signal);
    signal.addEventListener('abort', () => this.topology.close());
    this.connection = { ...parent, signal };
    addFeatures(this.switches, this.add);
    this.registerMetrics();
  }

  /** The caches that `start` still waits for. A watch that keeps failing holds up only the features that read it. */
  awaited(): string[] {
    const essential = ESSENTIAL.flatMap((part) => this.parts.get(part)?.unsynced() ?? []);
    const others = [...this.features.values()].flatMap(({ context }) => context.watches.unsynced(PATIENCE_MS));
    return [...new Set([...essential, ...others])];
  }

  /** Each feature whose view is stale, with the watches that make it so. */
  staleFeatures(): Map<FeatureName, string[]> {
    const all = [...this.features].map(([name, { context }]) => [name, context.watches.stale()] as const);
    return new Map(all.filter(([, watches]) => watches.length > 0));
  }

  /** Waits for the caches and starts the controllers. Gives false if it was stopped first. */
  async start(): Promise<boolean> {
    const { signal, clock } = this.connection;
    while (!signal.aborted && this.awaited().length > 0) await pause(clock, 20, signal);
    if (signal.aborted) return false;
    for (const { feature, context } of this.features.values()) {
      const runner = new ControllerRunner(context, this.shared.counted);
      for (const controller of feature.controllers ?? []) runner.start(controller);
    }
    void this.logFreshness();
    return true;
  }

  webhook(name: WebhookName): Webhook | undefined {
    for (const { feature } of this.features.values()) if (feature.webhooks?.[name]) return feature.webhooks[name];
    return undefined;
  }

  stop(): void {
    this.stopper.abort();
  }

  private readonly add: AddFeature = (name, create) => {
    const { connection, topology, metrics, shared } = this;
    const watches = new InformerSet(connection);
    const context = {
      ...shared,
      connection,
      topology,
      watches,
      metrics,
      settings: () => shared.settings()[name],
      reads: (...parts: TopologyPart[]) => parts.forEach((part) => watches.include(this.watchesOf(part))),
      mayAct: () => shared.isLeader() && !connection.signal.aborted && !watches.isStale(),
    };
    const feature = create(context);
    this.features.set(name, { feature, context });
    return feature;
  };

  /** A part is watched once, and only if some feature reads it. */
  private watchesOf(part: TopologyPart): InformerSet {
    return entryOf(this.parts, part, () => {
      const watches = new InformerSet(this.connection);
      TOPOLOGY_WATCHES[part](watches, this.topology);
      return watches;
    });
  }

  private logFreshness(): Promise<void> {
    const { log } = this.connection;
    let before = new Map<FeatureName, string[]>();
    return repeat({ ...this.connection, task: 'freshness', intervalMs: 1000 }, () => {
      const now = this.staleFeatures();
      for (const [feature, watches] of now) if (!before.has(feature)) log.error({ feature, watches }, 'view is stale');
      for (const feature of before.keys()) if (!now.has(feature)) log.info({ feature }, 'view is fresh again');
      before = now;
    });
  }

  private registerMetrics(): void {
    const ages = (): [{ feature: string }, number][] =>
      [...this.features].map(([feature, { context }]) => [{ feature }, context.watches.age() / 1000]);
    const help = "Time since a feature's view of the cluster was last confirmed.";
    this.metrics.gauge('zonewarden_feature_view_age_seconds', help, ['feature'], ages);
    const oldest = (): number => Math.max(...ages().map(([, seconds]) => seconds));
    this.metrics.value('zonewarden_view_age_seconds', "The age of the oldest of the features' views.", oldest);
  }
}
