// The wording of a rollout's conditions. None changes with time alone, so a waiting rollout is never rewritten.
import { describeLoss } from '../budget/index.js';
import { describeSelector } from '../kube/selector.js';
import { groupBy } from '../runtime/maps.js';
import { listSome, naturally, plural } from '../runtime/text.js';
import { UNLABELLED } from '../topology/zone.js';
import type { Activity } from './plan.js';
import type { Batch, RolloutSpec } from './schema.js';
import { expectedPods, type RolloutSnapshot } from './snapshot.js';

const MOST_PODS_NAMED = 10;

export interface RefusedEviction {
  pod: string;
  message: string;
}

function names(pods: readonly string[]): string {
  return listSome(pods.toSorted(naturally), MOST_PODS_NAMED);
}

function describeLosses({ losses }: RolloutSnapshot): string {
  const sorted = losses.toSorted((left, right) => naturally(left.zone, right.zone) || naturally(left.pod, right.pod));
  const zones = [...groupBy(sorted, ({ zone }) => zone)].map(([zone, inZone]) => {
    const pods = inZone.map(({ pod, cause }) => describeLoss({ pod, cause }));
    return `zone ${zone} (${listSome(pods, MOST_PODS_NAMED)})`;
  });
  return listSome(zones) || 'the StatefulSet controller to create or adopt its pods';
}

export function describeBatch({ zone, isRepair, pods }: Batch, { topologyKey }: RolloutSpec): string {
  const place = zone === UNLABELLED ? `on nodes that lack the label ${topologyKey}` : `in zone ${zone}`;
  const what = plural(pods.length, isRepair ? 'broken pod' : 'pod');
  return `replacing ${what} ${place}: ${names(pods.map(({ name }) => name))}`;
}

export function describeRefusal({ pod, message }: RefusedEviction, { isRepair }: Batch): string {
  const remedy = ' (if a budget holds back this unready pod, set its unhealthyPodEvictionPolicy to AlwaysAllow)';
  return `the eviction of ${pod} was refused and is being retried: ${message}${isRepair ? remedy : ''}`;
}

export function describeObjections({ objections }: RolloutSnapshot): string {
  return listSome(objections.map(({ message }) => message));
}

export function describeActivity(activity: Activity, spec: RolloutSpec, snapshot: RolloutSnapshot): string {
  switch (activity.reason) {
    case 'NoStatefulSets':
      return `no StatefulSet has the labels ${describeSelector(spec.selector)}: the selector reads a StatefulSet's own labels, not its pods'`;
    case 'LeftAlone':
      return describeObjections(snapshot);
    case 'Complete':
      return `${plural(expectedPods(snapshot), 'pod')} at revision ${names(snapshot.sets.map(({ revision }) => revision))}`;
    case 'Paused':
      return 'no pod is evicted until spec.paused is false';
    case 'TemplateChanging':
      return 'a StatefulSet is being changed';
    case 'AwaitingController':
      return `waiting for the StatefulSet controller to observe the change to ${names(activity.sets)}`;
    case 'Evicting':
      return describeBatch(activity.batch, spec);
    case 'WaitingForPods':
      return `waiting for ${describeLosses(snapshot)}`;
    case 'WaitingForMinReady':
      return `waiting for ${names(activity.pods)} to stay Ready for minReadySeconds`;
    case 'ScalingDown':
      return `waiting for the scale-down to remove ${names(activity.pods)}`;
    case 'Settling':
      return `letting zone ${activity.after} settle until ${new Date(activity.until).toISOString()}`;
  }
}

export function describeStall(
  cause: string,
  { progressDeadlineSeconds }: RolloutSpec,
  snapshot: RolloutSnapshot,
): string {
  const suspects = [...snapshot.members.values()].filter(({ isUpdated, ready }) => isUpdated && !ready);
  const advice = '. If the new revision is at fault, fix the template or roll it back: broken pods are replaced first';
  return `no progress for ${progressDeadlineSeconds}s: ${cause}${suspects.length > 0 ? advice : ''}`;
}
