// One sample of where the copies are.
import { forEachSettled } from '../../runtime/concurrency.js';
import { entryOf } from '../../runtime/maps.js';
import type { Pod } from '../../topology/pod.js';
import type { FailedSample } from '../check.js';
import {
  floorFor,
  indexByPod,
  merged,
  PATIENCE_MS,
  type CopySource,
  type Holding,
  type MemberSet,
  type Placement,
  type Tally,
} from '../copies.js';
import type { Census } from '../count/census.js';
import { Groups } from './groups.js';
import { readItems } from './items.js';
import { noSeries } from './metric-page.js';
import { MOST_STREAMED_BYTES, type Pods, type Question } from './pods.js';
import type { Allowance } from './request.js';

export interface CopiesTask {
  source: CopySource;
  census: Census;
  /** Every pod that the budget selects, whatever its state. */
  selected: Pod[];
  last: Placement | undefined;
  allowance: Allowance;
  /** What the namespace's other sources have on record. */
  others: () => Placement[];
  /** Whether the pod has been approved or lost since the sample began. */
  hasLeft: (pod: Pod) => boolean;
}

const PODS_TRIED = 3;
// In one namespace, since they stay in memory.
const MOST_SETS = 200_000;
const MOST_GROUPS = 400_000;
const COPIES_AT_A_STRETCH = 3000;

async function gather(
  pods: Pods,
  task: CopiesTask,
  asked: Pod[],
  addresses: Map<string, string>,
): Promise<Groups | FailedSample> {
  const { source, census, selected, allowance, hasLeft: isExcused } = task;
  const { httpGet } = source;
  const names = new Set([...selected.map(({ name }) => name), ...census.losses().map(({ pod }) => pod)]);
  for (const [address, name] of addresses) if (!names.has(name)) addresses.delete(address);
  await forEachSettled(source.member ? selected : [], 8, async (pod) =>
    addresses.set((await pods.addressOf(pod)).host, pod.name),
  ).catch(() => undefined);
  const ask = async (some: Pod[]): Promise<Groups | FailedSample> => {
    const groups = new Groups(source, names, addresses, census.budget.namespace);
    const read: Question['read'] = async (chunks, pod, show) => {
      groups.show = show;
      await readItems(chunks, source, (item) => groups.add(item, pod.name));
      return undefined;
    };
    const failure = await pods.askAll(some, { httpGet, allowance, mostBytes: MOST_STREAMED_BYTES, read, isExcused });
    if (failure || groups.hasItems) return failure ?? groups;
    const problem = `${source.field ? `has no item at ${source.field}` : noSeries(source)}, and an empty answer proves nothing`;
    return { kind: 'error', subject: some[1] ? 'every pod' : (some[0]?.name ?? ''), problem };
  };
  // Any pod can tell, and one that has just started is the likeliest to be wrong.
  const [first, ...others] = asked.toSorted((left, right) => left.readyChangedAt - right.readyChangedAt);
  if (!source.member || source.withAnsweringPod || !first) return ask(asked);
  let answer = await ask([first]);
  for (const pod of others.slice(0, PODS_TRIED - 1))
    if (!(answer instanceof Groups) || task.hasLeft(first)) answer = await ask([pod]);
  return answer;
}

/** A pod that is down keeps what it had. So does one that is back, until a group lists it again. */
function holdingsOf(
  { source, census, last, allowance }: CopiesTask,
  present: Map<string, string>,
  seen: Map<string, Holding>,
): Pick<Placement, 'holdings' | 'unlisted' | 'absent'> {
  const now = allowance.clock.now();
  const unlisted = new Map<string, number>();
  const least = source.withAnsweringPod ? 1 : 0;
  for (const [name, uid] of present) {
    const until = last?.present.get(name) === uid ? (last.unlisted.get(name) ?? 0) : now + PATIENCE_MS;
    const hadGroups = (last?.holdings.get(name)?.size ?? (last?.absent?.has(name) ? Infinity : 0)) > least;
    if (hadGroups && (seen.get(name)?.size ?? 0) <= least && now < until) unlisted.set(name, until);
  }
  const names = new Set([...census.pods().map(({ name }) => name), ...census.losses().map(({ pod }) => pod)]);
  // While any pod is away the others' groups look smaller than they are.
  const isWhole = present.size === names.size && unlisted.size === 0;
  const holdings = new Map<string, Holding>();
  for (const name of [...names].sort()) {
    const own =
      seen.get(name) ?? (present.has(name) && !unlisted.has(name) ? { size: 0, peers: new Set<string>() } : undefined);
    const holding = merged(own, isWhole ? undefined : last?.holdings.get(name));
    if (holding) holdings.set(name, holding);
  }
  return { holdings, unlisted, absent: new Set([...names].filter((name) => !present.has(name) || unlisted.has(name))) };
}

/** A group keeps its size while any pod is away, and for a while after, so that one that has lost a copy is not whole. */
function sizing(
  { source, census, last, allowance }: CopiesTask,
  present: Map<string, string>,
): Pick<Placement, 'sizes' | 'shortUntil'> & { lostOf: (group: string, size: number) => number | undefined } {
  const now = allowance.clock.now();
  const isAllUp = census.losses().length === 0 && present.size >= census.totals().expected;
  const isCalm =
    isAllUp &&
    last?.present.size === present.size &&
    [...present].every(([name, uid]) => last.present.get(name) === uid);
  const wasShort = isCalm && last.sets.some(({ lost }) => lost);
  const shortUntil = isAllUp ? Math.min(now + PATIENCE_MS, (wasShort && last.shortUntil) || Infinity) : Infinity;
  const before = now < shortUntil ? last?.sizes : undefined;
  // Just after a return, a group may have a copy too few or too many. With `withAnsweringPod`, a failover renames it.
  const isReliable = isAllUp && (!last || (isCalm && last.unlisted.size === 0)) && !source.withAnsweringPod;
  const sizes = isReliable ? new Map<string, number>() : undefined;
  const lostOf = (group: string, size: number): number | undefined => {
    const most = Math.max(size, before?.get(group) ?? 0);
    sizes?.set(group, most);
    return sizes || before?.has(group) ? most - size : undefined;
  };
  return { sizes: sizes ?? before, shortUntil, lostOf };
}

export async function sampleCopies(pods: Pods, task: CopiesTask): Promise<Placement | FailedSample> {
  const { source, census, last, allowance } = task;
  const [asked, addresses] = [census.healthyPods(), new Map(last?.addresses)];
  const groups = await gather(pods, task, asked, addresses);
  if (!(groups instanceof Groups)) return groups;
  let [count, since] = [0, allowance.clock.now()];
  const others = task.others();
  const mostSets = others.reduce((left, { sets }) => left - sets.length, MOST_SETS);
  const mostGroups = others.reduce((left, { sizes }) => left - (sizes?.size ?? 0), MOST_GROUPS);
  const present = new Map(asked.filter((pod) => !task.hasLeft(pod)).map(({ name, uid }) => [name, uid]));
  if (source.withAnsweringPod) groups.addAlone([...present.keys()]);

  const zones = new Map(census.pods().map((pod) => [pod.name, census.zoneOf(pod)]));
  const sets: MemberSet[] = [];
  const seen = new Map<string, { peers: Set<string>; size: number }>();
  const byPod = indexByPod([]);
  const [byZone, fragile] = [new Map<string, Tally>(), { groups: 0, example: '' }];
  const { lostOf, ...sized } = sizing(task, present);
  for (const { set, isNew, isMove } of groups.sets(lostOf)) {
    const { members, example } = set;
    const unassigned = set.unassigned + (set.lost ?? 0);
    const floor = floorFor(source, members.length + unassigned);
    if (sets.length > mostSets || (sized.sizes?.size ?? 0) > mostGroups) {
      const what = sets.length > mostSets ? 'distinct sets of members' : 'groups';
      return { kind: 'error', subject: 'the namespace', problem: `is past its limit on ${what}` };
    }
    if (isNew) {
      sets.push(set);
      indexByPod([set], byPod);
      for (const member of members) {
        const holding = entryOf(seen, member, () => ({ peers: new Set<string>(), size: 0 }));
        holding.size = Math.max(holding.size, members.length + unassigned);
        for (const peer of members) holding.peers.add(peer);
      }
    }
    const placed = isMove ? [] : members.map((member) => zones.get(member) ?? '');
    for (const zone of new Set(placed))
      if (placed.filter((other) => other !== zone).length < floor)
        entryOf(byZone, zone, () => ({ groups: 0, example })).groups++;
    if (placed.length > 0 && members.length + unassigned <= floor && fragile.groups++ === 0) fragile.example = example;
    if ((count += members.length + unassigned) < COPIES_AT_A_STRETCH) continue;
    allowance.charge(since);
    [count, since] = [0, await allowance.turn()];
  }
  const kept = holdingsOf(task, present, seen);
  allowance.charge(since);
  const isWhole = present.size === census.totals().expected && kept.unlisted.size === 0;
  const risks = (!isWhole && last?.risks) || { byZone, fragile: fragile.groups > 0 ? fragile : undefined };
  return { sets, byPod, present, ...kept, ...sized, sampledAt: allowance.clock.now(), addresses, risks };
}
