import { isEnforced, overrideOf, PolicyJudge, type BudgetState, type Snapshot } from '../budget/index.js';
import type { FeatureContext } from '../feature/feature.js';
import { evictionWebhooks } from '../kube/webhook-configuration.js';
import { entryOf } from '../runtime/maps.js';
import { isAvailable } from '../topology/availability.js';
import { staysWithNode } from '../topology/pod.js';
import { UNLABELLED, zoneOf, type Zone } from '../topology/zone.js';
import { hasHints, hasIntent, isBeingRemoved } from './annotations.js';
import { sightOf, type Sight } from './blocked-nodes.js';
import type { HintSettings } from './settings.js';
import { ZoneTurn } from './zone-turn.js';

export interface Wanted {
  lasting: Set<string>;
  /** To be hinted with no wait for a flap. */
  urgent: Set<string>;
}

// Longer than the ten minutes for which the cluster-autoscaler keeps a candidate.
const TURN_SECONDS = 900;
// Policies govern every pod, which is too many to go through at each pass.
const POLICIES_MS = 1000;
const POLICIES_SHARE = 0.02;

/** Works out which nodes should have hints. */
export class Planner {
  /** By topology key. */
  readonly turns = new Map<string, ZoneTurn>();
  private readonly sights = new WeakMap<Snapshot, Sight>();
  private byPolicies = { blocked: new Set<string>(), lasting: new Set<string>(), until: 0 };

  constructor(
    private readonly context: FeatureContext<HintSettings>,
    private readonly budgets: BudgetState,
  ) {}

  async plan(): Promise<Wanted> {
    const { topology, settings } = this.context;
    const sights: Sight[] = [];
    for await (const snapshot of this.budgets.everySnapshot()) {
      if (this.isJudged(snapshot.ledger.namespace))
        sights.push(entryOf(this.sights, snapshot, () => sightOf(topology, snapshot)));
    }
    const all = [...sights, this.underPolicies()];
    const lasting = new Set(all.flatMap((sight) => [...sight.lasting]));
    const isBlocked = (name: string): boolean => all.some(({ blocked }) => blocked.has(name));
    const tainted = [...topology.nodes.all()].filter(hasIntent);
    const urgent = new Set(tainted.map(({ name }) => name).filter(isBlocked));

    const keys = new Set(settings().turns === false ? [] : sights.flatMap((sight) => [...sight.keys.keys()]));
    for (const key of this.turns.keys()) if (!keys.has(key)) this.turns.delete(key);
    for (const key of keys) {
      const parts = sights.flatMap((sight) => sight.keys.get(key) ?? []);
      const zoneOfNode = (node: string): Zone => zoneOf(topology, key, { node }) ?? UNLABELLED;
      const intents = tainted
        .filter(({ name }) => parts.some(({ nodes }) => nodes.has(name)))
        .map((node) => ({
          node: node.name,
          zone: zoneOfNode(node.name),
          isRemoval: isBeingRemoved(node),
          isBlocked: isBlocked(node.name),
          isHinted: hasHints(node),
        }));
      const turn = entryOf(this.turns, key, () => new ZoneTurn());
      const lost = new Set(parts.flatMap((part) => [...part.lost]));
      turn.advance(intents, lost, this.budgets.clock.now(), (settings().turnSeconds ?? TURN_SECONDS) * 1000);
      const { current } = turn;
      for (const { nodes } of current ? parts : []) {
        for (const node of nodes) if (current?.isClosing || zoneOfNode(node) !== current?.zone) urgent.add(node);
      }
    }
    return { lasting, urgent };
  }

  /** Where our webhook is not called, as after the emergency switch, nothing is refused. */
  private isJudged(namespace: string): boolean {
    const labels = this.context.topology.namespaces.named(namespace)?.labels ?? {};
    return evictionWebhooks(this.context.validatingWebhooks(), labels).length > 0;
  }

  private underPolicies(): Planner['byPolicies'] {
    const { budgets } = this;
    const { topology, clock } = budgets;
    const startedAt = clock.now();
    if (startedAt < this.byPolicies.until) return this.byPolicies;
    const [blocked, lasting] = [new Set<string>(), new Set<string>()];
    const judge = new PolicyJudge(budgets);
    for (const namespace of budgets.policies.size > 0 ? topology.pods.namespaces() : []) {
      for (const pod of this.isJudged(namespace) ? topology.pods.in(namespace).values() : []) {
        if (!pod.node || lasting.has(pod.node) || staysWithNode(pod) || !isAvailable(topology, pod)) continue;
        const refusal = judge.refusalsOf(pod).find(isEnforced);
        if (!refusal || overrideOf(budgets, pod, clock.wallTime())) continue;
        blocked.add(pod.node);
        // Another workload's rolling update is no reason for a standing hint.
        if (refusal.reason !== 'NotSameZone' || judge.lostZones(refusal.policy).get(refusal.other)?.isBeingDrained)
          lasting.add(pod.node);
      }
    }
    return (this.byPolicies = {
      blocked,
      lasting,
      until: startedAt + Math.max(POLICIES_MS, (clock.now() - startedAt) / POLICIES_SHARE),
    });
  }
}
