// While two zones are short, a new pod may land in either. It counts for the zone that it lands in.
import type { Pod } from '../../topology/pod.js';
import { countByZone, isCreatedAfter, type EmptyPlace, type Muster, type Places, type PodsByUid } from './places.js';

function swap(place: EmptyPlace, other: EmptyPlace): void {
  [place.replacement, other.replacement] = [other.replacement, place.replacement];
}

/** It is done at scheduling, so that the roster has the result before either pod is Ready. */
export function uncrossReplacements(places: Places, pods: PodsByUid, muster: Muster): void {
  // One that has only just been emptied, and has no replacement, may turn out to be a scale-down's.
  const isLoss = ({ replacement, isUnconfirmed, vacancy: { order = 0 } }: EmptyPlace): boolean =>
    replacement !== undefined || (order <= places.order && !isUnconfirmed);
  const losses = places.empty.filter((place) => !place.tiedTo && isLoss(place));
  if (losses.length < 2) return;
  const isBoundAfter = (pod: Pod, { vacancy }: EmptyPlace): boolean => pod.boundOrder > (vacancy.order ?? places.order);
  const isReplacedInZone = ({ replacement, zone }: EmptyPlace): boolean => {
    const pod = pods.get(replacement);
    return pod !== undefined && muster.zoneOf(pod) === zone;
  };

  for (const place of losses) {
    for (let pod; (pod = pods.get(place.replacement)) && !isReplacedInZone(place);) {
      const [landed, zone] = [pod, muster.zoneOf(pod)];
      const isLater = (other: EmptyPlace): boolean =>
        places.unscheduled?.has(landed.uid) || isBoundAfter(landed, other);
      const home = losses.findLast((other) => other.zone === zone && !isReplacedInZone(other) && isLater(other));
      if (!home) break;
      swap(place, home);
    }
  }

  // A rollout deletes waiting replacements as its own pods take over, without regard to where those have landed.
  const bereft = losses.filter(({ replacement }) => !replacement);
  if (bereft.length === 0) return;
  const served = countByZone(muster.served.map((pod) => muster.zoneOf(pod)));
  const isShort = ({ zone }: EmptyPlace): boolean => (served.get(zone) ?? 0) < (places.beforeRollout.get(zone) ?? 0);
  const hasGained = (place: EmptyPlace): boolean =>
    muster.served.some(
      (pod) => muster.zoneOf(pod) === place.zone && (isCreatedAfter(pod, place) || isBoundAfter(pod, place)),
    );
  const short = bereft.filter(isShort);
  for (const place of losses) {
    if (!place.replacement || isReplacedInZone(place) || isShort(place) || !hasGained(place)) continue;
    const other = short.pop();
    if (!other) return;
    swap(place, other);
  }
}
