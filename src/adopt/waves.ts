// A wave is as many pods as may leave together. A full drain takes one recovery time for each.
import { viewWith, wavesOf } from '../budget/index.js';
import { resolveShare } from '../kube/int-or-percent.js';
import { groupBy } from '../runtime/maps.js';
import type { Pod } from '../topology/pod.js';
import { zoneOf, ZONE_LABEL } from '../topology/zone.js';
import type { Members } from './members.js';
import type { Spec } from './propose.js';
import type { Subject } from './subjects.js';
import type { PodBudget } from './survey.js';

/** Under these zone budgets alone. */
export function wavesByZone({ survey, namespace }: Members, pods: readonly Pod[], specs: readonly Spec[]): number {
  const view = viewWith(survey, namespace, specs);
  const zones = [...groupBy(pods, (pod) => zoneOf(survey.topology, ZONE_LABEL, pod))].filter(([zone]) => zone);
  return zones.reduce((sum, [, inZone]) => sum + (wavesOf(view, inZone, 'command')?.length ?? Infinity), 0);
}

/** How many pods it lets go while all are healthy, reckoned as the disruption controller does. */
export function roomOf(members: Members, { spec }: PodBudget, pods: readonly Pod[]): number {
  const { minAvailable, maxUnavailable } = spec;
  const wanted = members.sizesOf(pods).reduce((sum, size) => sum + size, 0);
  if (typeof minAvailable === 'number') return Math.max(0, wanted - minAvailable);
  // Every other form needs an owner's scale, which a StrimziPodSet lacks too.
  const hasScale = members
    .fleetsOf(pods)
    .some((fleet) => fleet.kind !== 'uncounted' && !(fleet.kind === 'named' && fleet.members));
  if (!hasScale) return 0;
  if (maxUnavailable !== undefined) return resolveShare(maxUnavailable, wanted, 'up');
  return minAvailable === undefined ? 0 : wanted - resolveShare(minAvailable, wanted, 'up');
}

/** Infinity if a drain can never end. */
export function wavesUnder(members: Members, builtIn: Subject['builtIn']): number {
  if (overlap(builtIn)) return Infinity;
  const each = builtIn.map(({ budget, pods }) =>
    pods.length === 0 ? 0 : Math.ceil(members.spreadOf(pods).pods / roomOf(members, budget, pods)),
  );
  return Math.max(1, ...each);
}

/** The API server evicts no pod that has two. */
export function overlap(builtIn: Subject['builtIn']): boolean {
  const selected = builtIn.flatMap(({ pods }) => pods);
  return new Set(selected).size < selected.length;
}
