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
import type { Obstacle } from './verdict.js';

/** How many of the zone's available pods could be evicted now, if this budget enforced, and what stops the next. */
export function allowedIn(view: JudgeView, now: Ahead, census: Census, zone: Zone): { pods: number; stop?: Obstacle } {
  const ahead = now.afresh();
  let stop: Obstacle | undefined;
  for (const pod of census.podsIn(zone).filter(({ name }) => !census.lossesIn(zone).has(name))) {
    const judgement = judge(view, pod, { as: 'evict', ahead });
    const obstacle = judgement.obstacles[0] ?? judgement.warnings.find(({ budget }) => budget === census.budget);
    if (obstacle) stop ??= obstacle;
    else ahead.add(pod, judgement);
  }
  return { pods: ahead.pods.length, stop };
}

/** The pods in waves, if each wave has recovered before the next. Gives nothing if some can never go. */
export function wavesOf(
  view: JudgeView,
  pods: readonly Pod[],
  as: Ask['as'],
  mostAtOnce = Infinity,
): Pod[][] | undefined {
  const waves: Pod[][] = [];
  let ahead = new Ahead(view, true);
  for (const left = new Set(pods); left.size > 0; ahead = ahead.afresh()) {
    // An owner's pods fare alike, and asking for each in every wave would take long.
    const full = new Set<string | undefined>();
    for (const pod of left) {
      if (full.has(pod.owner?.uid) || ahead.pods.length >= mostAtOnce) continue;
      const judgement = judge(view, pod, { as, ahead });
      const [obstacle] = judgement.obstacles;
      if (!obstacle && left.delete(pod)) ahead.add(pod, judgement);
      else if (obstacle?.partition === undefined) full.add(pod.owner?.uid);
    }
    if (ahead.pods.length === 0) return undefined;
    waves.push(ahead.pods);
  }
  return waves;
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
