// No approval takes a group below its `minAvailable`, or past its `maxUnavailable`. A whole group can always lose one.
import { entryOf } from '../../runtime/maps.js';
import type { Pod } from '../../topology/pod.js';
import {
  floorFor,
  idOf,
  merged,
  PATIENCE_MS,
  type Copies,
  type Holding,
  type MemberSet,
  type Placement,
} from '../copies.js';
import type { Census, Loss } from '../count/census.js';
import { covers, openingIn } from '../count/openings.js';
import type { Snapshot } from '../count/snapshot.js';
import type { Case } from './eviction.js';
import type { Cause } from './verdict.js';

/** `up` were there for the sample, and still are. `absent` are the pods that could not say what they hold. One with no holding may be in any group. */
type Standing = { up: Set<string>; absent: [string, Holding | undefined][] };

// A pod may be Ready a moment before its exporter is.
const HICCUP_MS = 30_000;

const standings = new WeakMap<Copies, Standing>();

/** For the ledger, since another replica's answer may be older, and a new process has none. */
export function recordOfCopies(censuses: readonly Census[], { name }: Pod): Record<string, string> | undefined {
  const records = censuses.flatMap(({ budget, checks: { copies = [] } }) =>
    copies.flatMap(({ source, placement }) => {
      const holding = placement?.holdings.get(name);
      return holding ? [[`${budget.name}/${idOf(source)}`, [holding.size, ...holding.peers].join(' ')] as const] : [];
    }),
  );
  return records.length > 0 ? Object.fromEntries(records) : undefined;
}

function standingOf({ ledger }: Snapshot, census: Census, { source }: Copies, placement: Placement): Standing {
  const [holdings, key] = [new Map(placement.holdings), `${census.budget.name}/${idOf(source)}`];
  for (const { name, copies } of ledger.spec.reservations) {
    const [size, ...peers] = copies?.[key]?.split(' ') ?? [];
    const holding = size ? merged(holdings.get(name), { size: Number(size), peers: new Set(peers) }) : undefined;
    if (holding) holdings.set(name, holding);
  }
  const lost = census.losses().flatMap(({ pod }) => (placement.present.has(pod) ? [] : pod));
  const up = census.healthyPods().filter(({ name, uid }) => ['', uid].includes(placement.present.get(name) ?? 'none'));
  const absent = new Set([...lost, ...placement.unlisted.keys(), ...(placement.absent ?? [])]);
  return { up: new Set(up.map(({ name }) => name)), absent: [...absent].map((name) => [name, holdings.get(name)]) };
}

/** The absent pods that the group may be missing, and how many of them it can be. */
function missingFrom(
  { members, unassigned, lost }: MemberSet,
  absent: Standing['absent'],
): { names: string[]; count: number } {
  const size = members.length + unassigned;
  const fitting = absent.filter(
    ([name, holding]) =>
      (!holding || (size < holding.size && members.every((member) => holding.peers.has(member)))) &&
      !members.includes(name),
  );
  const most = fitting.reduce((largest, [, holding]) => Math.max(largest, (holding?.size ?? Infinity) - size), 0);
  return { names: fitting.map(([name]) => name), count: lost ?? Math.min(fitting.length, most) };
}

/** `census` is the budget's whole one, as it was counted. */
export function byCopies({ view, as, pod, snapshot, ahead, isLost }: Case, census: Census): number | Cause {
  const { copies = [], wait } = census.checks;
  const [counted, zone] = [ahead.counted(census), census.zoneOf(pod)];
  if (copies.length === 0 || !pod.ready || !isLost || (as === 'cordon' && counted.disruptedZones().has(zone)))
    return Infinity;
  const down = new Map(counted.losses().map((loss) => [loss.pod, loss]));
  const opening = wait && !ahead.isRecovered ? openingIn(snapshot, census.partOf(pod), zone) : undefined;
  for (const peer of opening ? census.partOf(pod).podsIn(zone) : [])
    if (opening && !covers(opening, peer))
      entryOf(down, peer.name, (): Loss => ({ pod: peer.name, cause: 'CatchingUp' }));
  down.delete(pod.name);

  const now = view.clock.now();
  for (const each of copies) {
    const { source, placement } = each;
    const isRecovering = each.wait?.kind === 'recovering';
    const isKnown = placement && (!each.wait || (ahead.isRecovered && isRecovering));
    if (!isKnown && down.size > 0) return { reason: 'CopiesUnknown', copies: each, waitingFor: [...down.values()] };
    // A recent answer can still refuse: until the next one, through a hiccup, or where it showed an unassigned copy.
    if (!placement || (!isKnown && now > (placement.sampledAt ?? -Infinity) + PATIENCE_MS)) continue;
    const isFailing = !isKnown && !isRecovering && now > (placement.sampledAt ?? 0) + HICCUP_MS;
    const standing = entryOf(standings, each, () => standingOf(snapshot, census, each, placement));
    const absent = standing.absent.filter(([name]) => now < (placement.unlisted.get(name) ?? Infinity));
    const isOut = (name: string): boolean =>
      down.has(name) || (!standing.up.has(name) && name !== pod.name && !ahead.isRecovered);
    for (const set of placement.byPod.get(pod.name) ?? []) {
      if (isFailing && set.unassigned === 0) continue;
      const mayLack =
        set.lost === undefined ? absent.length > 0 : set.lost > 0 && now < (placement.shortUntil ?? Infinity);
      const missing = mayLack && !ahead.isRecovered ? missingFrom(set, absent) : undefined;
      if (!missing?.count && (set.unassigned === 0 || ahead.isRecovered) && !set.members.some(isOut)) continue;
      const out = set.members.filter(isOut);
      const size = set.members.length + set.unassigned + (missing?.count ?? 0);
      const left = set.members.length - out.length - 1;
      if (left >= floorFor(source, size)) continue;
      const lossOf = (name: string): Loss =>
        down.get(name) ?? {
          pod: name,
          cause: view.topology.pods.get(pod.namespace, name)?.ready ? 'CatchingUp' : 'Missing',
        };
      const waitingFor = [...out, ...(missing?.names ?? [])].map(lossOf);
      return { reason: 'TooFewCopies', copies: each, set, pod: pod.name, left, size, waitingFor };
    }
  }
  return copies.some((each) => each.wait) ? 1 : Infinity;
}
