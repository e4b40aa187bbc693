// While two zones are short, a new pod may land in either. It counts for the zone that it lands in.
import type { Pod } from '../../topology/pod.js';
import { countByZone, isCreatedAfter, type OwnedPods, type PodsByUid } from './owned-pods.js';
import type { OpenVacancy, OwnerMemory } from './vacancy.js';

function swap(vacancy: OpenVacancy, other: OpenVacancy): void {
  [vacancy.replacement, other.replacement] = [other.replacement, vacancy.replacement];
}

/** It is done at scheduling, so that the roster has the result before either pod is Ready. */
export function uncrossReplacements(memory: OwnerMemory, pods: PodsByUid, owned: OwnedPods): void {
  // One that has only just opened, and has no replacement, may turn out to be a scale-down's.
  const isLoss = ({ replacement, isUnconfirmed, order = 0 }: OpenVacancy): boolean =>
    replacement !== undefined || (order <= memory.order && !isUnconfirmed);
  const losses = memory.open.filter((vacancy) => !vacancy.waitsFor && isLoss(vacancy));
  if (losses.length < 2) return;
  const isBoundAfter = (pod: Pod, vacancy: OpenVacancy): boolean => pod.boundOrder > (vacancy.order ?? memory.order);
  const isReplacedInZone = ({ replacement, zone }: OpenVacancy): boolean => {
    const pod = pods.get(replacement);
    return pod !== undefined && owned.zoneOf(pod) === zone;
  };

  for (const vacancy of losses) {
    for (let pod; (pod = pods.get(vacancy.replacement)) && !isReplacedInZone(vacancy);) {
      const [landed, zone] = [pod, owned.zoneOf(pod)];
      const isLater = (other: OpenVacancy): boolean =>
        memory.unscheduled?.has(landed.uid) || isBoundAfter(landed, other);
      const home = losses.findLast((other) => other.zone === zone && !isReplacedInZone(other) && isLater(other));
      if (!home) break;
      swap(vacancy, home);
    }
  }

  // A rollout deletes waiting replacements as its own pods take over, without regard to where those have landed.
  const unreplaced = losses.filter(({ replacement }) => !replacement);
  if (unreplaced.length === 0) return;
  const inZone = countByZone(owned.everReady.map((pod) => owned.zoneOf(pod)));
  const isShort = ({ zone }: OpenVacancy): boolean => (inZone.get(zone) ?? 0) < (memory.beforeRollout.get(zone) ?? 0);
  const hasGained = (vacancy: OpenVacancy): boolean =>
    owned.everReady.some(
      (pod) => owned.zoneOf(pod) === vacancy.zone && (isCreatedAfter(pod, vacancy) || isBoundAfter(pod, vacancy)),
    );
  const short = unreplaced.filter(isShort);
  for (const vacancy of losses) {
    if (!vacancy.replacement || isReplacedInZone(vacancy) || isShort(vacancy) || !hasGained(vacancy)) continue;
    const other = short.pop();
    if (!other) return;
    swap(vacancy, other);
  }
}
