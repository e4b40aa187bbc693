// Which new pod replaces which. A pod that replaces nothing is an addition or a surge pod, and is no loss.
import type { Pod } from '../../topology/pod.js';
import { isCreatedAfter, mayReplace, type OwnedPods, type PodsByUid } from './owned-pods.js';
import { keepOpen } from './unseen-departures.js';
import type { OpenVacancy, OwnerMemory } from './vacancy.js';

// A controller creates the replacements of pods that left this close together in no particular order.
const TOGETHER_MS = 10_000;

/** On a full cluster, the room that a pod leaves goes to whichever pod has waited longest. */
function takesRoomOf(pod: Pod, vacancy: OpenVacancy, pods: PodsByUid, owned: OwnedPods): boolean {
  const { zone, replacement } = vacancy;
  return (
    pods.get(replacement)?.node === undefined &&
    owned.zoneOf(pod) === zone &&
    pod.boundOrder > (vacancy.order ?? 0) &&
    mayReplace(pod, { ...vacancy, leftAt: 0 }, owned)
  );
}

/** Gives each pod created since the last snapshot the last vacancy before it that has no replacement. */
export function assignReplacements(memory: OwnerMemory, pods: PodsByUid, owned: OwnedPods): void {
  const { unexplained } = memory;
  const open = memory.open.filter(({ waitsFor }) => !waitsFor);
  for (const vacancy of open) if (!pods.has(vacancy.replacement)) vacancy.replacement = undefined;
  const taken = new Set([...open.map(({ replacement }) => replacement), ...unexplained.pods]);
  const news = [...pods.values()].filter((pod) => pod.boundOrder > memory.order && !taken.has(pod.uid));

  for (const pod of news.sort((left, right) => left.createdOrder - right.createdOrder)) {
    const isNew = pod.createdOrder > memory.order;
    const isWaiting = (vacancy: OpenVacancy): boolean =>
      !vacancy.replacement && isCreatedAfter(pod, vacancy) && mayReplace(pod, vacancy, owned);
    const vacancy = (isNew && open.findLast(isWaiting)) || open.find((each) => takesRoomOf(pod, each, pods, owned));
    if (vacancy) vacancy.replacement = pod.uid;
    else if (isNew && unexplained.missing > 0) {
      unexplained.missing--;
      unexplained.pods.push(pod.uid);
    }
  }
}

/** Whether the other vacancy's replacement, which is not Ready, could as well be this one's. */
function couldSwap(vacancy: OpenVacancy, other: OpenVacancy, pods: PodsByUid): boolean {
  const theirs = pods.get(other.replacement);
  if (vacancy.isRolled || other.isRolled) return false;
  if (theirs) return !theirs.hasBeenReady && isCreatedAfter(theirs, vacancy);
  return other.reservation !== undefined || Math.abs(other.leftAt - vacancy.leftAt) < TOGETHER_MS;
}

/** Closes one vacancy for a replacement that has been Ready: its own, or one that it could as well have filled. */
function fill(vacancy: OpenVacancy, ready: Pod, open: Set<OpenVacancy>, pods: PodsByUid, owned: OwnedPods): void {
  const zone = owned.zoneOf(ready);
  const isWaiting = (other: OpenVacancy): boolean => !other.waitsFor && !pods.get(other.replacement)?.hasBeenReady;
  const others =
    zone === vacancy.zone ? [] : [...open].filter((other) => other.zone !== vacancy.zone && isWaiting(other));
  const rivals = others.filter((other) => isCreatedAfter(ready, other) && mayReplace(ready, other, owned));
  const isMineToo = ({ replacement }: OpenVacancy): boolean => {
    const theirs = pods.get(replacement);
    return !theirs || (isCreatedAfter(theirs, vacancy) && mayReplace(theirs, vacancy, owned));
  };
  // Where it could replace either pod, the zone that it landed in is the one that is whole again.
  const homes = rivals.filter((other) => other.zone === zone);
  const home = homes.findLast(isMineToo) ?? homes.at(-1);
  vacancy.replacement = home && isMineToo(home) ? home.replacement : undefined;
  // A rollout's pod was made for no vacancy in particular, so it leaves no doubt whose it was.
  const isRolled = ({ controllerUid }: OpenVacancy): boolean =>
    owned.fleet.replicaSets.length > 1 && (controllerUid !== ready.owner?.uid || !owned.shortfallOf.get(controllerUid));
  const rival = home ?? rivals.find((other) => ![vacancy, other].some(isRolled) && couldSwap(vacancy, other, pods));

  if (vacancy.leftUnseen || rival?.leftUnseen) {
    // The pod may have made up for another loss, so the pods that left unseen must wait for that one too.
    for (const other of open)
      other.leftUnseen ||= other === vacancy || other === rival || (other.zone === zone && !other.waitsFor);
  }
  if (home || zone === vacancy.zone) open.delete(home ?? vacancy);
  else if (vacancy.leftUnseen) {
    const whole = [...open].find((other) => other.leftUnseen && other.zone === zone && other.waitsFor);
    if (whole) open.delete(whole);
    keepOpen(vacancy);
  } else if (rival) vacancy.waitsFor = rival.uid;
  else open.delete(vacancy);
}

/** Closes the vacancies whose replacements have been Ready. */
export function fillVacancies(memory: OwnerMemory, pods: PodsByUid, owned: OwnedPods): void {
  const open = new Set(memory.open);
  for (const vacancy of memory.open) {
    for (let pod; open.has(vacancy) && (pod = pods.get(vacancy.replacement))?.hasBeenReady;) {
      fill(vacancy, pod, open, pods, owned);
    }
  }
  memory.open = [...open];
}

/** Closes the vacancies that waited for one that has been filled. Those that left unseen are for `keepUnseen`. */
export function endWaits(memory: OwnerMemory): void {
  for (let before = -1; before !== memory.open.length;) {
    before = memory.open.length;
    const uids = new Set(memory.open.map(({ uid }) => uid));
    memory.open = memory.open.filter(({ waitsFor, leftUnseen }) => !waitsFor || leftUnseen || uids.has(waitsFor));
  }
}
