// The ground truth of the simulation: a workload, its controller and the ledger, with nothing of the product's logic.
import { emptyLedger } from '../../../../src/budget/ledger.js';
import { NAMESPACE, ownerRef, pod } from './objects.js';

export const ZONES = ['a', 'b', 'c'];

export interface Layout {
  /** A `roaming` Deployment's replacements land in any zone. */
  kind: 'statefulSet' | 'deployment' | 'roaming' | 'bare';
  podsPerZone: number;
  maxUnavailable: number | string;
  maxDisruptedZones: number;
  minAvailable?: number | string;
}

export class World {
  now = 1_000_000;
  version = 1;
  ledger = emptyLedger(NAMESPACE);
  readonly pods = new Map();
  /** What the watches deliver, in order. */
  readonly history = { pods: [], ledgers: [] };
  /** A place is charged to its zone until a Ready pod holds it. */
  readonly places: { zone: string; holder?: string }[];

  constructor(
    readonly layout: Layout,
    readonly random: (bound: number) => number,
  ) {
    this.places = ZONES.flatMap((zone) => Array.from({ length: layout.podsPerZone }, () => ({ zone })));
    for (const index of this.places.keys()) this.start(this.create(index, this.places[index].zone));
  }

  /** What the controller and the kubelets could do next. */
  moves() {
    const moves = [...this.pods.values()].flatMap(({ name, terminatingSince, ready }) => {
      if (terminatingSince) return () => this.change(name, {}, true);
      return ready ? [] : () => this.start(name);
    });
    for (const [index, { zone, holder }] of this.places.entries()) {
      const current = this.pods.get(holder);
      const isVacant = !current || (current.terminatingSince && !this.reusesNames());
      if (isVacant) moves.push(() => this.create(index, this.layout.kind === 'roaming' ? ZONES[this.random(3)] : zone));
    }
    return moves;
  }

  terminate(name: string) {
    this.change(name, { terminatingSince: this.clockFace() });
  }

  writeLedger(ledger, hasPrecondition: boolean) {
    if (hasPrecondition && ledger.resourceVersion !== this.ledger.resourceVersion) return undefined;
    this.ledger = { ...structuredClone(ledger), uid: 'ledger', resourceVersion: `${++this.version}` };
    this.history.ledgers.push({ item: this.ledger, at: this.now });
    return this.ledger;
  }

  /** How the rule is broken, if it is, counting the pods whose eviction is approved and on its way. */
  breach(approved: string[]) {
    const { maxUnavailable, maxDisruptedZones, minAvailable = 0 } = this.layout;
    const counts = ZONES.map((zone) => {
      const places = this.places.filter((place) => place.zone === zone);
      const down = places.filter(({ holder }) => !this.isServing(holder) || approved.includes(holder)).length;
      const share = Math.ceil((places.length * Number.parseInt(`${maxUnavailable}`)) / 100);
      return { zone, down, limit: typeof maxUnavailable === 'number' ? maxUnavailable : share };
    });
    const total = this.places.length;
    const floors = { Majority: Math.floor(total / 2) + 1, '80%': Math.ceil(total * 0.8) };
    const isBroken =
      total - counts.reduce((sum, { down }) => sum + down, 0) < (floors[minAvailable] ?? minAvailable) ||
      counts.filter(({ down }) => down > 0).length > maxDisruptedZones ||
      counts.some(({ down, limit }) => down > limit);
    return isBroken ? JSON.stringify(counts) : undefined;
  }

  isServing(name: string) {
    return this.pods.get(name)?.ready && !this.pods.get(name).terminatingSince;
  }

  private reusesNames() {
    return this.layout.kind === 'statefulSet' || this.layout.kind === 'bare';
  }

  private create(index: number, zone: string) {
    const born = this.version + 1;
    const name = this.reusesNames() ? `app-${index}` : `app-${index}-${born}`;
    const owners = { statefulSet: ownerRef('StatefulSet', 'app'), bare: undefined };
    const owner = this.reusesNames() ? owners[this.layout.kind] : ownerRef('ReplicaSet', 'app-1');
    const fields = { uid: `uid-${born}`, born, owner, ready: false, hasBeenReady: false, createdAt: this.clockFace() };
    this.pods.set(name, pod(name, zone, fields));
    this.places[index].holder = name;
    this.change(name, {});
    return name;
  }

  private start(name: string) {
    this.change(name, { ready: true, hasBeenReady: true });
    this.places.find(({ holder }) => holder === name).zone = this.pods.get(name).node;
  }

  /** Kubernetes' timestamps are whole seconds. */
  clockFace() {
    return this.now - (this.now % 1000);
  }

  private change(name: string, fields: object, isDeleted = false) {
    const item = { ...this.pods.get(name), ...fields, resourceVersion: `${++this.version}` };
    if (isDeleted) this.pods.delete(name);
    else this.pods.set(name, item);
    this.history.pods.push({ item, isDeleted, at: this.now });
  }
}
