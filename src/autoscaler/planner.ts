import { Ahead, type BudgetState, type Snapshot } from '../budget/index.js';
import type { FeatureContext } from '../feature/feature.js';
import { evictionWebhooks } from '../kube/webhook-configuration.js';
import { ownIteration } from '../runtime/concurrency.js';
import { entryOf } from '../runtime/maps.js';
import { UNLABELLED, zoneOf, type Zone } from '../topology/zone.js';
import { hasHints, hasIntent, isBeingRemoved } from './annotations.js';
import { findingsIn, type Findings } from './blocked-nodes.js';
import type { HintSettings } from './settings.js';
import { Focus } from './focus.js';

export interface Wanted {
  lasting: Set<string>;
  /** To be hinted with no wait for a flap. */
  urgent: Set<string>;
}

// Longer than the ten minutes for which the cluster-autoscaler keeps a candidate.
const FOCUS_SECONDS = 900;

/** Works out which nodes should have hints. */
export class Planner {
  /** By topology key. */
  readonly focuses = new Map<string, Focus>();
  /** By namespace, each with what it was made from. */
  private findings = new Map<string, Findings & { snapshot: Snapshot; stamp: string }>();

  constructor(
    private readonly context: FeatureContext<HintSettings>,
    private readonly budgets: BudgetState,
  ) {}

  async plan(): Promise<Wanted> {
    const { topology, settings } = this.context;
    const findings = await this.look();
    const lasting = new Set(findings.flatMap((found) => [...found.lasting]));
    const isBlocked = (name: string): boolean => findings.some(({ blocked }) => blocked.has(name));
    const tainted = [...topology.nodes.all()].filter(hasIntent);
    const urgent = new Set(tainted.map(({ name }) => name).filter(isBlocked));

    const keys = new Set(settings().turns === false ? [] : findings.flatMap((found) => [...found.keys.keys()]));
    for (const key of this.focuses.keys()) if (!keys.has(key)) this.focuses.delete(key);
    for (const key of keys) {
      const parts = findings.flatMap((found) => found.keys.get(key) ?? []);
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
      const focus = entryOf(this.focuses, key, () => new Focus());
      const lost = new Set(parts.flatMap((part) => [...part.lost]));
      focus.advance(intents, lost, this.budgets.clock.now(), (settings().turnSeconds ?? FOCUS_SECONDS) * 1000);
      const { current } = focus;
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

  private async look(): Promise<Findings[]> {
    const { budgets } = this;
    const [stamp, ahead, before] = [budgets.rulesStamp(), new Ahead(budgets), this.findings];
    const findings: Planner['findings'] = new Map();
    for (const namespace of budgets.topology.pods.namespaces()) {
      if (!budgets.hasRules(namespace) || !this.isJudged(namespace)) continue;
      await ownIteration();
      const last = before.get(namespace);
      const next = budgets.inBackground(namespace, () => {
        const snapshot = ahead.snapshot(namespace);
        const isSame = last?.snapshot === snapshot && last.stamp === stamp;
        return isSame ? last : { ...findingsIn(budgets, ahead, namespace), snapshot, stamp };
      });
      const found = next ?? last;
      if (found) findings.set(namespace, found);
    }
    return [...(this.findings = findings).values()];
  }
}
