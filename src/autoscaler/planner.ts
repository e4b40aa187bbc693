import { Ahead, type BudgetState, type Snapshot } from '../budget/index.js';
import type { FeatureContext } from '../feature/feature.js';
import { evictionWebhooks } from '../kube/webhook-configuration.js';
import { ownTurn } from '../runtime/concurrency.js';
import { entryOf } from '../runtime/maps.js';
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

/** Works out which nodes should have hints. */
export class Planner {
  /** By topology key. */
  readonly turns = new Map<string, ZoneTurn>();
  /** By namespace, each with what it was made from. */
  private sights = new Map<string, Sight & { snapshot: Snapshot; stamp: string }>();

  constructor(
    private readonly context: FeatureContext<HintSettings>,
    private readonly budgets: BudgetState,
  ) {}

  async plan(): Promise<Wanted> {
    const { topology, settings } = this.context;
    const sights = await this.look();
    const lasting = new Set(sights.flatMap((sight) => [...sight.lasting]));
    const isBlocked = (name: string): boolean => sights.some(({ blocked }) => blocked.has(name));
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

  private async look(): Promise<Sight[]> {
    const { budgets } = this;
    const [stamp, ahead, before] = [budgets.rulesStamp(), new Ahead(budgets), this.sights];
    const sights: Planner['sights'] = new Map();
    for (const namespace of budgets.topology.pods.namespaces()) {
      if (!budgets.hasRules(namespace) || !this.isJudged(namespace)) continue;
      await ownTurn();
      const last = before.get(namespace);
      const next = budgets.inBackground(namespace, () => {
        const snapshot = ahead.snapshot(namespace);
        const isSame = last?.snapshot === snapshot && last.stamp === stamp;
        return isSame ? last : { ...sightOf(budgets, ahead, namespace), snapshot, stamp };
      });
      const sight = next ?? last;
      if (sight) sights.set(namespace, sight);
    }
    return [...(this.sights = sights).values()];
  }
}
