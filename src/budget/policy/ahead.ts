import type { Collection } from '../../kube/collection.js';
import type { Clock } from '../../runtime/clock.js';
import { entryOf } from '../../runtime/maps.js';
import { isAvailable } from '../../topology/availability.js';
import type { BuiltInBudget } from '../../topology/built-in-budget.js';
import type { Labelled, Pod } from '../../topology/pod.js';
import type { Census } from '../count/census.js';
import type { Snapshot, View } from '../count/snapshot.js';
import type { ZonePolicy } from '../zone-policy.js';
import { builtInBudgetsOf } from './built-in-budget.js';
import { governs, lostIn, policiesOver, type LostZones } from './policies.js';
import type { Judgement } from './verdict.js';

/** All that a judgement rests on, the server's settings included. */
export interface JudgeView extends View {
  policies: Collection<ZonePolicy>;
  clock: Clock;
  /** Taints of nodes that are going away in any case. */
  passTaints(): readonly string[];
  /** Whether approved pods are let out of their backstop. If not, it caps them like any built-in budget. */
  releases(): boolean;
  snapshot(namespace: string): Snapshot;
  /** The same, or an older one, for another namespace's sake. */
  recent(namespace: string): Snapshot;
}

/**
 * The pods that are taken to have gone already, in a view that stands still. Each is charged once, to a copy of its
 * censuses, so that judging a group costs no more than judging its pods alone.
 */
export class Ahead {
  readonly pods: Pod[] = [];
  private readonly charged = new Map<Census, Census>();
  private readonly spent = new Map<BuiltInBudget, Set<string>>();

  /** `isRecovered` asks how things would be with every pod back and nothing to wait for, as a forecast does. */
  constructor(
    private readonly view: JudgeView,
    readonly isRecovered = false,
    private readonly seen = {
      snapshots: new Map<string, Snapshot>(),
      policies: new Map<string, ZonePolicy[]>(),
      lost: new Map<ZonePolicy, LostZones>(),
    },
  ) {}

  /** The same moment, with nobody gone. */
  afresh(): Ahead {
    return new Ahead(this.view, this.isRecovered, this.seen);
  }

  snapshot(namespace: string): Snapshot {
    return entryOf(this.seen.snapshots, namespace, () => this.view.snapshot(namespace));
  }

  policies(namespace: string): ZonePolicy[] {
    return this.isRecovered ? [] : entryOf(this.seen.policies, namespace, () => policiesOver(this.view, namespace));
  }

  lostZones(policy: ZonePolicy): LostZones {
    const { view } = this;
    return entryOf(this.seen.lost, policy, () => {
      const namespaces = [...view.budgets.namespaces()].filter((namespace) => governs(view, policy, namespace));
      const snapshots = namespaces.map((namespace) => view.recent(namespace));
      return lostIn(view, policy, snapshots);
    });
  }

  /** A budget's whole census, with the pods ahead charged. */
  counted(census: Census): Census {
    return this.isRecovered ? this.own(census) : (this.charged.get(census) ?? census);
  }

  /** How much of a built-in budget's room the others will have used. */
  spentOf(budget: BuiltInBudget, { name }: Pod): number {
    const names = this.spent.get(budget);
    return names ? names.size - Number(names.has(name)) : 0;
  }

  add(pod: Pod, { censuses }: Judgement, since?: number): void {
    const isByEviction = isAvailable(this.view.topology, pod);
    const loss = { pod: pod.name, cause: 'Approved', since, isByEviction } as const;
    this.pods.push(pod);
    this.spend(pod);
    for (const census of censuses) this.own(census).charge(census.zoneOf(pod), loss, pod.labels);
  }

  /** For an eviction that is on its way to the built-in budget's check, and will use up its room first. */
  spend(pod: Labelled): void {
    const { topology } = this.view;
    for (const budget of builtInBudgetsOf(topology, pod, true)) {
      const isCounted = budget.disruptedPods.includes(pod.name) || !topology.pods.get(pod.namespace, pod.name)?.ready;
      if (this.isRecovered || !isCounted) entryOf(this.spent, budget, () => new Set()).add(pod.name);
    }
  }

  private own(census: Census): Census {
    return entryOf(this.charged, census, () => census.copy(this.isRecovered));
  }
}
