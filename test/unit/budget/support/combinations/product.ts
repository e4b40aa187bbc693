// The product, wired as `serve` and the commands wire it, on the world's store and clock.
import { Metrics } from '../../../../../src/runtime/metrics.js';
import { Pods } from '../../../../../src/budget/checks/pods.js';
import { Sampler } from '../../../../../src/budget/checks/sampler.js';
import { Planner } from '../../../../../src/autoscaler/planner.js';
import { budgetFeature } from '../../../../../src/budget/feature.js';
import { explainPods, Observation, reportBudgets } from '../../../../../src/budget/index.js';
import { ZoneGate } from '../../../../../src/drain/gate.js';
import { DrainView } from '../../../../../src/drain/view.js';
import { withReplaceFirst } from '../../../../../src/replace/feature.js';
import { Topology } from '../../../../../src/topology/topology.js';
import { TOPOLOGY_WATCHES } from '../../../../../src/topology/watches.js';
import { ZONE_LABEL } from '../../../../../src/topology/zone.js';
import { OPERATOR, PASS_TAINT } from './features.js';
import type { Way } from './oracle.js';
import type { Store } from './store.js';
import type { Pod, World } from './world.js';

// Every approval is used at once, and turns have tests of their own, so no timer is to run out.
const SETTINGS = {
  reservationSeconds: 1e6,
  turnSeconds: 1e6,
  passTaints: [PASS_TAINT],
  checks: { objects: [{ apiGroup: 'example.com', kind: 'Health', resource: 'healths' }], prometheus: {} },
};
const KINDS = { checks: 'samples', 'budget status': 'reports', 'policy status': 'reports' };
const WEBHOOKS = [{ name: 'eviction', seesEvictions: true, failsClosed: false, namespaceSelector: {} }];
const GATEKEEPERS = { isEnforced: true, otherWebhooks: [] };

/** As with real informers, nothing is listed until every feature is listening. */
function watchesOn(store: Store) {
  const lists: (() => void)[] = [];
  const add = ({ resource, into, trim, onList }) => {
    const hear = (plural: string, raw, isDeleted = false) => {
      if (plural !== resource.plural) return;
      const cached = into.get(raw.metadata.namespace ?? '', raw.metadata.name);
      into.version = `${store.version}`;
      if (isDeleted) into.remove(cached);
      else into.put(trim(raw, cached));
    };
    lists.push(() => {
      for (const raw of store.under(`${resource.plural}/`)) hear(resource.plural, raw);
      onList?.();
      store.watchers.push(hear);
    });
    return { confirmedAt: 0 };
  };
  return { add, lists, isStale: () => false, stale: () => [] };
}

async function* once(text: string) {
  yield Buffer.from(text);
}

/** One server process. It starts with nothing but what is stored. */
export class Server {
  private readonly topology = new Topology();
  private readonly feature;
  private readonly planner: Planner;

  constructor(private readonly world: World) {
    const { topology } = this;
    // The history says when a sample is taken, and the pods have no network.
    Sampler.prototype.demand = () => undefined;
    Pods.prototype.ask = (pod, question) => {
      const asked = world.pods.find(({ uid }) => uid === pod.uid);
      const answer = JSON.stringify([{ name: world.appOf(asked).streams[asked.place] }]);
      return question.read(once(answer), pod, String);
    };
    const watches = watchesOn(world.store);
    for (const watch of Object.values(TOPOLOGY_WATCHES)) watch(watches, topology);
    const context = {
      connection: { client: world.store.client(), clock: world.clock },
      topology,
      watches,
      reads: () => undefined,
      events: { record: () => undefined },
      metrics: new Metrics(),
      settings: () => SETTINGS,
      isLeader: () => true,
      mayAct: () => true,
      validatingWebhooks: () => WEBHOOKS,
    };
    this.feature = withReplaceFirst(context, budgetFeature(context), undefined);
    this.planner = new Planner({ ...context, settings: () => ({ turns: false }) }, this.feature.state);
    for (const list of watches.lists) list();
  }

  /** One pass of the controllers of this kind. */
  async run(kind: 'samples' | 'reports' | 'upkeep') {
    for (const controller of this.feature.controllers)
      if ((KINDS[controller.task] ?? 'upkeep') === kind && controller.isDue?.() !== false) await controller.run();
  }

  async admits({ namespace, name, key }: Pod, way: Way, dryRun: boolean) {
    const { eviction, delete: deletion } = this.feature.webhooks;
    const request = { namespace, name, dryRun, userInfo: { username: OPERATOR } };
    const { verdict, reason } = await (way === 'evict'
      ? eviction.review({ ...request, operation: 'CREATE', subResource: 'eviction', object: {} }, Infinity)
      : deletion.review({ ...request, operation: 'DELETE', oldObject: this.world.store.get(key) }, Infinity));
    return { isAllowed: verdict !== 'refused', reason };
  }

  async blockedNodes() {
    return (await this.planner.plan()).urgent;
  }

  stop() {
    this.world.store.watchers = [];
    this.topology.close();
  }
}

/** What `explain` and `status` say, from the stored objects alone. */
export async function inspect({ store, clock, pods }: World) {
  const observation = await Observation.take(store.client(), { clock });
  const { state, topology } = observation;
  const explain = ({ namespace, name }: Pod) =>
    explainPods(state, namespace, [topology.pods.get(namespace, name)], GATEKEEPERS, clock.wallTime())[0];
  const answers = { explanations: new Map(pods.map((pod) => [pod, explain(pod)])), reports: reportBudgets(state) };
  observation.stop();
  return answers;
}

/** The zones that `drain` would not cordon now. */
export async function heldZones({ store, clock }: World, options: { names?: string[]; exec?: string }) {
  const view = await DrainView.take(store.client(), { topologyKey: ZONE_LABEL, ...options }, clock);
  const zones = [...new Set(view.nodes().map(({ labels }) => labels[ZONE_LABEL]))];
  const held = zones.filter((zone) => {
    const nodes = view.nodes().filter(({ labels }) => labels[ZONE_LABEL] === zone);
    return new ZoneGate(view, nodes).waits(nodes, 'cordon').length > 0;
  });
  view.stop();
  return held;
}
