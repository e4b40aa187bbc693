import { setMaxListeners } from 'node:events';
import { pino } from 'pino';
import type { KubeClient } from '../../kube/client.js';
import { InformerSet } from '../../kube/informer-set.js';
import { NAMESPACES } from '../../kube/resources.js';
import type { Clock } from '../../runtime/clock.js';
import { trimNamespace } from '../../topology/namespace.js';
import { Topology } from '../../topology/topology.js';
import { TOPOLOGY_WATCHES } from '../../topology/watches.js';
import type { ServerSettings } from '../zone-policy.js';
import type { BudgetState } from './state.js';
import { watchBudgets } from './watches.js';

export interface ObserveOptions {
  clock: Clock;
  /** All of them, if not given. */
  namespace?: string;
  /** Called before the first list, so that it can keep more of each pod, or watch more. */
  prepare?: (topology: Topology, watches: InformerSet) => void;
}

/** A command's own copy of the view that the server decides from, read with the user's rights. It writes nothing. */
export class Observation {
  readonly topology = new Topology();
  readonly state: BudgetState;
  private readonly stopper = new AbortController();
  private readonly watches: InformerSet;

  private constructor(client: KubeClient, { clock, namespace, prepare }: ObserveOptions) {
    setMaxListeners(0, this.stopper.signal);
    const { topology } = this;
    const connection = { client, clock, log: pino({ enabled: false }), signal: this.stopper.signal };
    const watches = (this.watches = new InformerSet(connection, 'held'));
    prepare?.(topology, watches);
    let settings: ServerSettings = {};
    this.state = watchBudgets({
      connection,
      topology,
      watches,
      namespace,
      passTaints: () => settings.passTaints ?? [],
      releases: () => settings.backstops !== false,
    }).state;
    for (const objects of [this.state.budgets, this.state.policies]) {
      objects.onChange((_previous, next) => {
        if (next?.status?.serverSettings) settings = next.status.serverSettings;
      });
    }
    for (const part of ['nodes', 'pods', 'owners'] as const) TOPOLOGY_WATCHES[part](watches, topology, namespace);
    // For the policies' selectors.
    watches.add({
      resource: NAMESPACES,
      name: namespace,
      into: topology.namespaces,
      trim: trimNamespace,
      absentOn: [403],
    });
  }

  /** Reads the cluster once. Throws a plain error if there is no cluster, no CRD or no permission. */
  static async take(client: KubeClient, options: ObserveOptions): Promise<Observation> {
    const observation = new Observation(client, options);
    try {
      await observation.watches.list();
      await observation.refresh();
      observation.requireRightToScales();
    } catch (error) {
      observation.stop();
      throw error;
    }
    return observation;
  }

  /** Keeps the view current from now on. Call `refresh` now and then. */
  follow(): void {
    this.watches.follow();
  }

  /** Does what watches cannot: looks up scale subresources, and forgets the departures that are made good. */
  async refresh(): Promise<void> {
    const { state, topology } = this;
    for (const namespace of state.budgets.namespaces()) {
      await state.scales.lookUp(namespace, state.snapshot(namespace).fleets.scaled);
      for (const { phase, vacancy } of state.snapshot(namespace).entries) {
        if (phase === 'settled' && topology.departures.forget(namespace, vacancy.uid)) topology.touch(namespace);
      }
    }
  }

  stop(): void {
    this.stopper.abort();
    this.topology.close();
  }

  /** The server can read them all, so a verdict without one would not be the server's. */
  private requireRightToScales(): void {
    const { state } = this;
    for (const namespace of state.budgets.namespaces()) {
      for (const owner of state.snapshot(namespace).fleets.scaled) {
        const scale = state.scales.of(namespace, owner);
        if (typeof scale === 'object' && 'failure' in scale && scale.failure.includes(' is forbidden: '))
          throw new Error(scale.failure);
      }
    }
  }
}
