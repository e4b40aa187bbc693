import { setMaxListeners } from 'node:events';
import { Registry } from 'prom-client';
import { hintsFeature } from '../autoscaler/feature.js';
import { backoffFeature } from '../backoff/feature.js';
import { budgetFeature } from '../budget/feature.js';
import { checkpointFeature } from '../checkpoint/feature.js';
import type { Webhook } from '../feature/admission.js';
import type { Feature, FeatureContext, WebhookName } from '../feature/feature.js';
import { InformerSet } from '../kube/informer-set.js';
import type { Connection } from '../kube/informer.js';
import { rolloutFeature } from '../rollout/feature.js';
import { pause, systemClock } from '../runtime/clock.js';
import { sampledGauge } from '../runtime/gauges.js';
import { repeat } from '../runtime/repeat.js';
import { Stopwatches } from '../runtime/stopwatches.js';
import type { Settings } from '../settings/settings.js';
import { surgeFeature } from '../surge/feature.js';
import { Topology } from '../topology/topology.js';
import { watchNamespaces, watchNodes, watchOwners, watchPods } from '../topology/watches.js';

export type Shared = Pick<FeatureContext<Settings>, 'events' | 'settings' | 'isLeader' | 'validatingWebhooks'>;

const FEATURES = ['budgets', 'surge', 'rollouts', 'backoff', 'checkpoint'] as const;
type FeatureName = (typeof FEATURES)[number];

/** Which features are on. A feature that is off has no RBAC, so its watches must not run. */
export function switchesOf(settings: Settings): Record<FeatureName, boolean> {
  return Object.fromEntries(FEATURES.map((name) => [name, settings[name].enabled])) as Record<FeatureName, boolean>;
}

/** Where budgets run, their upkeep does this. */
function departureSweeper({ connection, topology }: FeatureContext): Feature {
  const stopwatches = new Stopwatches(systemClock);
  const repetition = { ...connection, task: 'departures', intervalMs: 60_000 };
  return { start: () => void repeat(repetition, () => topology.departures.forgetOld(stopwatches)) };
}

/** The features that are switched on, with the view that they share. A change of switches makes a new manager. */
export class Manager {
  readonly switches: ReturnType<typeof switchesOf>;
  readonly metrics = new Registry();
  readonly watches: InformerSet;
  private readonly features: Feature[] = [];
  private readonly stopper = new AbortController();
  private readonly signal: AbortSignal;

  constructor(parent: Connection, shared: Shared) {
    this.switches = switchesOf(shared.settings());
    this.signal = AbortSignal.any([parent.signal, this.stopper.signal]);
    setMaxListeners(0, this.signal);
    const connection = { ...parent, signal: this.signal };
    const topology = new Topology();
    this.signal.addEventListener('abort', () => topology.close());
    this.watches = new InformerSet(connection);
    const context = { ...shared, connection, topology, watches: this.watches, metrics: this.metrics };
    const contextOf = <Key extends keyof Settings>(key: Key): FeatureContext<Settings[Key]> => ({
      ...context,
      settings: () => shared.settings()[key],
    });

    watchNodes(this.watches, topology);
    watchNamespaces(this.watches, topology);
    const on = this.switches;
    if (on.budgets || on.surge || on.rollouts || on.backoff) watchPods(this.watches, topology);
    if (on.budgets || on.rollouts) watchOwners(this.watches, topology);
    const budgets = on.budgets ? budgetFeature(contextOf('budgets')) : undefined;
    this.features.push(budgets ?? departureSweeper(context));
    // Even when switched off, it lifts the hints that it once set.
    this.features.push(hintsFeature(contextOf('autoscalerHints'), budgets?.state));
    if (on.surge) this.features.push(surgeFeature(contextOf('surge')));
    if (on.rollouts) this.features.push(rolloutFeature(contextOf('rollouts'), budgets?.state));
    if (on.backoff) this.features.push(backoffFeature(contextOf('backoff')));
    if (on.checkpoint) this.features.push(checkpointFeature(contextOf('checkpoint')));
    sampledGauge(
      this.metrics,
      { name: 'zonewarden_view_age_seconds', help: 'Time since the view of the cluster was last confirmed.' },
      () => [[{}, this.watches.age() / 1000]],
    );
  }

  /** Waits for the caches and starts the background work. Gives false if it was stopped first. */
  async start(): Promise<boolean> {
    while (!this.signal.aborted && this.watches.unsynced().length > 0) await pause(systemClock, 20, this.signal);
    if (this.signal.aborted) return false;
    for (const feature of this.features) feature.start?.();
    return true;
  }

  webhook(name: WebhookName): Webhook | undefined {
    return this.features.find(({ webhooks }) => webhooks?.[name])?.webhooks?.[name];
  }

  stop(): void {
    this.stopper.abort();
  }
}
