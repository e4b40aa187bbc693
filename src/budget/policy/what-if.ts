// Questions about several pods, each answered by judging them one after another.
import { Collection } from '../../kube/collection.js';
import { systemClock } from '../../runtime/clock.js';
import type { Pod } from '../../topology/pod.js';
import { ZONE_LABEL, type Zone } from '../../topology/zone.js';
import type { Census } from '../count/census.js';
import { takeSnapshot, type Snapshot, type View } from '../count/snapshot.js';
import { emptyLedger } from '../ledger.js';
import type { Budget, BudgetSpec } from '../schema.js';
import { Ahead, type JudgeView } from './ahead.js';
import type { Ask } from './eviction.js';
import { judge } from './judge.js';
import { overrideOf } from './override.js';
import type { Obstacle } from './verdict.js';

/** How many of the zone's available pods could be evicted now, if this budget enforced, and what stops the next. */
export function allowedIn(view: JudgeView, now: Ahead, census: Census, zone: Zone): { pods: number; stop?: Obstacle } {
  const ahead = now.afresh();
  let stop: Obstacle | undefined;
  const pods = census.podsIn(zone).filter(({ name }) => !census.lossesIn(zone).has(name));
  // Those with an override need no room, so they go last.
  for (const pod of new Set([...pods.filter((each) => !overrideOf(view, each)), ...pods])) {
    const judgement = judge(view, pod, { as: 'evict', ahead });
    const obstacle = judgement.obstacles[0] ?? judgement.warnings.find(({ budget }) => budget === census.budget);
    if (obstacle) stop ??= obstacle;
    else ahead.add(pod, judgement);
  }
  return { pods: ahead.pods.length, stop };
}

const REORDERINGS = 16;

function firstFit(view: JudgeView, start: Ahead, pods: readonly Pod[], as: Ask['as']): Pod[][] | undefined {
  const waves: Pod[][] = [];
  for (let left = new Set(pods), ahead = start.afresh(); left.size > 0; ahead = ahead.afresh()) {
    // An owner's pods fare alike but for their copies and partitions, and asking for each would take long.
    const full = new Set<string | undefined>();
    for (const pod of left) {
      if (full.has(pod.owner?.uid)) continue;
      const judgement = judge(view, pod, { as, ahead });
      const [obstacle] = judgement.obstacles;
      if (!obstacle && left.delete(pod)) ahead.add(pod, judgement);
      else if (obstacle?.partition === undefined && obstacle?.reason !== 'TooFewCopies') full.add(pod.owner?.uid);
    }
    if (ahead.pods.length === 0) return undefined;
    waves.push(ahead.pods);
  }
  return waves;
}

/** The pods in few waves, if each wave has recovered before the next. Gives nothing if some can never go. */
export function wavesOf(view: JudgeView, pods: readonly Pod[], as: Ask['as']): Pod[][] | undefined {
  const start = new Ahead(view, true);
  const hasCopies = pods.some((pod) =>
    start.snapshot(pod.namespace).censuses.some((census) => census.checks.copies && census.selects(pod)),
  );
  let last = firstFit(view, start, pods, as);
  let best = last;
  // With copies it is a colouring problem. Taking the pods that went last first soon finds a good order.
  for (let round = 0; hasCopies && round < REORDERINGS && last && best && best.length > 2; round++) {
    const order =
      round % 4 === 3
        ? last.toReversed().flat()
        : [...last.slice(-1), ...last.slice(0, -1).map((wave) => wave.toReversed())].flat();
    last = firstFit(view, start, order, as);
    if (last && last.length < best.length) best = last;
  }
  return best;
}

const DEFAULTS = {
  topologyKey: ZONE_LABEL,
  maxDisruptedZones: 1,
  unhealthyPodEvictionPolicy: 'AlwaysAllow',
  enforcement: 'Enforce',
} as const;

/** A namespace as it would be with these budgets alone. */
export function viewWith(
  { topology, scales }: Omit<View, 'budgets'>,
  namespace: string,
  specs: readonly (Partial<BudgetSpec> & Pick<BudgetSpec, 'selector' | 'maxUnavailable'>)[],
): JudgeView {
  const view = { topology, scales, budgets: new Collection<Budget>() };
  for (const [index, spec] of specs.entries()) {
    const name = `${index}`;
    view.budgets.put({
      namespace,
      name,
      uid: name,
      resourceVersion: '',
      generation: 1,
      spec: { ...DEFAULTS, ...spec },
    });
  }
  const snapshot = (): Snapshot => takeSnapshot(view, emptyLedger(namespace));
  const settings = { clock: systemClock, passTaints: () => [], releases: () => true };
  return { ...view, ...settings, policies: new Collection(), snapshot, recent: snapshot };
}
