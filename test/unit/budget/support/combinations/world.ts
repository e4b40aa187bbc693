// The ground truth: nodes, workloads and Kubernetes' own controllers. It knows none of Zonewarden's rules.
import { ZONE_LABEL } from '../../../../../src/topology/zone.js';
import { ManualClock } from '../../../../support/clock.js';
import { budgetSpec, drawApp, drawPolicy, PASS_TAINT, pick, policySpec, ZONES } from './features.js';
import type { AppFeatures, PolicyFeatures, Random } from './features.js';
import { Store } from './store.js';

const NAMESPACES = ['x', 'y'];
const UNTIL = 'zonewarden.io/allow-eviction-until';
// With this on every node, the hints' plan names each one that is blocked.
const CANDIDATE = { key: 'DeletionCandidateOfClusterAutoscaler', effect: 'PreferNoSchedule' };

export interface Node {
  name: string;
  zone: string;
  overrideUntil?: number;
  isTainted?: boolean;
}

export interface Pod {
  key: string;
  uid: string;
  namespace: string;
  name: string;
  node: Node;
  /** Which of its workload's wanted pods it is, or was. */
  place: number;
  state: 'starting' | 'ready' | 'crashed' | 'terminating';
  overrideUntil?: number;
  /** Set once it has been let out of its ReplicaSet to be replaced first. */
  isLetOut?: boolean;
}

export interface App extends AppFeatures {
  /** The zone of each wanted pod. */
  places: string[];
  /** The stream that each wanted pod has a copy of. A stream has three. */
  streams: number[];
  pods: Pod[];
  isHealthy: boolean;
}

export const isReady = ({ state }: Pod) => state === 'ready';
const timestamp = (time: number) => new Date(time).toISOString().replace(/\.\d+/, '');

export class World {
  readonly clock = new ManualClock(2);
  readonly store = new Store(() => this.clock.wallTime());
  /** No pod ever runs on a spare one. */
  readonly nodes: Node[] = ZONES.flatMap((zone) => ['1', '2', '-spare'].map((end) => ({ name: zone + end, zone })));
  readonly apps: App[];
  readonly policies: PolicyFeatures[];

  constructor(private readonly random: Random) {
    this.apps = NAMESPACES.map((namespace) => drawApp(random, namespace)).map((features) => {
      const places = ZONES.flatMap((zone) => Array<string>(features.podsPerZone).fill(zone));
      const unplaced = places.map((_, place) => place % features.podsPerZone);
      const streams = places.map(() => unplaced.splice(random(unplaced.length), 1)[0]);
      return { ...features, places, streams, pods: [], isHealthy: true };
    });
    this.policies = ['p', 'q'].slice(0, pick(random, [0, 1, 1, 2])).map((name) => drawPolicy(random, name, NAMESPACES));
    for (const node of this.nodes) this.changeNode(node, {});
    for (const policy of this.policies) this.changePolicy(policy, {});
    for (const app of this.apps) this.install(app);
  }

  get pods() {
    return this.apps.flatMap(({ pods }) => pods);
  }

  appOf(pod: Pod) {
    return this.apps.find(({ namespace }) => namespace === pod.namespace);
  }

  changeNode(node: Node, change: Partial<Node>) {
    const { name, zone, overrideUntil, isTainted } = Object.assign(node, change);
    this.store.put(`nodes//${name}`, {
      metadata: { labels: { [ZONE_LABEL]: zone }, annotations: overrideUntil && { [UNTIL]: timestamp(overrideUntil) } },
      spec: { taints: isTainted ? [CANDIDATE, { key: PASS_TAINT, effect: 'NoSchedule' }] : [CANDIDATE] },
    });
  }

  changePolicy(policy: PolicyFeatures, change: Partial<PolicyFeatures>) {
    const key = `zonepolicies//${policy.name}`;
    const spec = policySpec(Object.assign(policy, change));
    this.store.put(key, { ...this.store.get(key), metadata: { generation: this.store.version }, spec });
  }

  setHealth(app: App, isHealthy: boolean) {
    app.isHealthy = isHealthy;
    this.store.put(`healths/${app.namespace}/app`, { colour: isHealthy ? 'green' : 'red' });
  }

  annotate(pod: Pod, until: number) {
    pod.overrideUntil = until;
    this.store.patch(pod.key, { metadata: { annotations: { [UNTIL]: timestamp(until) } } });
  }

  setState(pod: Pod, state: Pod['state']) {
    pod.state = state;
    const now = timestamp(this.clock.wallTime());
    const conditions = [{ type: 'Ready', status: state === 'ready' ? 'True' : 'False', lastTransitionTime: now }];
    const change = state === 'terminating' ? { metadata: { deletionTimestamp: now } } : { status: { conditions } };
    this.store.patch(pod.key, change);
  }

  /** What the controllers and the kubelets could do next. */
  moves(app: App): [string, () => void][] {
    const own = app.pods
      .filter((pod) => !isReady(pod))
      .map((pod): [string, () => void] =>
        pod.state === 'terminating'
          ? [`${pod.key} is gone`, () => this.remove(pod)]
          : [`${pod.key} turns Ready`, () => this.setState(pod, 'ready')],
      );
    const holds = ({ state, isLetOut }: Pod) => app.kind === 'StatefulSet' || (state !== 'terminating' && !isLetOut);
    const empty = [...app.places.keys()].filter((place) => !app.pods.some((pod) => pod.place === place && holds(pod)));
    for (const place of empty) own.push([`${app.namespace} creates pod ${place}`, () => this.create(app, place)]);
    return own;
  }

  /** Follows the product's writes as the ReplicaSet and disruption controllers would. Gives the pods just let out. */
  reconcile() {
    const letOut = this.pods.filter((pod) => !pod.isLetOut && !this.labelsOf(pod)['pod-template-hash']);
    for (const pod of letOut) {
      pod.isLetOut = true;
      this.store.patch(pod.key, { metadata: { ownerReferences: null } });
      this.create(this.appOf(pod), pod.place);
    }
    for (const app of this.apps) {
      const [builtIn] = this.store.under(`poddisruptionbudgets/${app.namespace}/`);
      if (!builtIn) continue;
      const currentHealthy = app.pods.filter((pod) => isReady(pod) && !this.isReleased(pod)).length;
      const expectedPods = app.places.length;
      const desiredHealthy = expectedPods - (app.builtInRoom ?? 1);
      const disruptionsAllowed = Math.max(0, currentHealthy - desiredHealthy);
      const status = { observedGeneration: 1, currentHealthy, desiredHealthy, expectedPods, disruptionsAllowed };
      if (JSON.stringify(status) !== JSON.stringify(builtIn.status))
        this.store.put(`poddisruptionbudgets/${app.namespace}/${builtIn.metadata.name}`, { ...builtIn, status });
    }
    return letOut;
  }

  /** The API server's own check, which follows the webhook's. */
  builtInAllows(pod: Pod) {
    const [builtIn] = this.store.under(`poddisruptionbudgets/${pod.namespace}/`);
    return !builtIn || !isReady(pod) || this.isReleased(pod) || builtIn.status.disruptionsAllowed > 0;
  }

  /** Whether Zonewarden has said that it no longer waits for this pod's replacement, or for a peer's before it. */
  isStuck(pod: Pod) {
    const says = ({ key }: Pod) =>
      Boolean(this.store.get(key).metadata.annotations?.['zonewarden.io/replacement-stuck']);
    const isQueued = !pod.isLetOut && 'zonewarden.io/eviction-asked' in this.labelsOf(pod);
    return says(pod) || (isQueued && this.appOf(pod).pods.some((peer) => peer.state !== 'terminating' && says(peer)));
  }

  private labelsOf(pod: Pod) {
    return this.store.get(pod.key).metadata.labels;
  }

  private isReleased(pod: Pod) {
    return 'zonewarden.io/released' in this.labelsOf(pod);
  }

  private ownedBy(kind: string, namespace: string, name: string) {
    const { uid } = this.store.get(`${kind.toLowerCase()}s/${namespace}/${name}`).metadata;
    return [{ apiVersion: 'apps/v1', kind, name, uid, controller: true }];
  }

  private install(app: App) {
    const { store } = this;
    const { namespace, kind, places, budget, builtInRoom } = app;
    const selector = { matchLabels: { app: 'app' } };
    const spec = { replicas: places.length, selector, template: { metadata: { labels: { app: 'app' } } } };
    store.put(`namespaces//${namespace}`, { metadata: { labels: { 'kubernetes.io/metadata.name': namespace } } });
    if (kind === 'StatefulSet')
      store.put(`statefulsets/${namespace}/app`, { spec: { ...spec, podManagementPolicy: 'Parallel' } });
    else {
      store.put(`deployments/${namespace}/app`, { spec: { ...spec, strategy: { rollingUpdate: { maxSurge: 1 } } } });
      const ownerReferences = this.ownedBy(kind, namespace, 'app');
      store.put(`replicasets/${namespace}/app-1`, { metadata: { ownerReferences }, spec });
    }
    for (const place of places.keys()) this.setState(this.create(app, place), 'ready');
    this.setHealth(app, true);
    if (budget) store.put(`zonedisruptionbudgets/${namespace}/budget`, { spec: budgetSpec(budget) });
    const builtIn = { selector, minAvailable: places.length - builtInRoom, unhealthyPodEvictionPolicy: 'AlwaysAllow' };
    if (builtInRoom) store.put(`poddisruptionbudgets/${namespace}/theirs`, { spec: builtIn });
  }

  private create(app: App, place: number) {
    const { namespace, kind } = app;
    const [ownerKind, owner] = kind === 'StatefulSet' ? [kind, 'app'] : ['ReplicaSet', 'app-1'];
    const name = `${owner}-${place}${kind === 'StatefulSet' ? '' : `v${this.store.version}`}`;
    const node = this.nodes.filter(({ zone }) => zone === app.places[place])[this.random(2)];
    const now = timestamp(this.clock.wallTime());
    const key = `pods/${namespace}/${name}`;
    const { metadata } = this.store.put(key, {
      metadata: {
        generateName: `${owner}-`,
        labels: { app: 'app', 'pod-template-hash': '1' },
        ownerReferences: this.ownedBy(ownerKind, namespace, owner),
        creationTimestamp: now,
      },
      spec: { nodeName: node.name },
      status: { phase: 'Running', startTime: now },
    });
    const pod: Pod = { key, uid: metadata.uid, namespace, name, node, place, state: 'starting' };
    app.pods.push(pod);
    return pod;
  }

  private remove(pod: Pod) {
    const app = this.appOf(pod);
    app.pods = app.pods.filter((other) => other !== pod);
    this.store.remove(pod.key);
  }
}
