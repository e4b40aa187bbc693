// A placement as a budget's status holds it, for the commands and for a new process.
import { entryOf } from '../../runtime/maps.js';
import {
  idOf,
  indexByPod,
  type Copies,
  type CopySource,
  type MemberSet,
  type Placement,
  type StoredCopies,
} from '../copies.js';
import type { Budget } from '../schema.js';

const MOST_BYTES = 192 * 1024;
const LEAST_SET_BYTES = 32;

const stored = new WeakMap<Placement, StoredCopies>();
const read = new WeakMap<StoredCopies, Placement>();

function encode(name: string, { sets, present, holdings, unlisted }: Placement, mostBytes: number): StoredCopies {
  const fits = (value: object): boolean => JSON.stringify(value).length < mostBytes / 2;
  const names = [...holdings.keys()];
  const places = new Map(names.map((pod, index) => [pod, index]));
  // Each pod has a bit for every other.
  const pods = [...(names.length ** 2 / 4 < mostBytes ? holdings : [])].map(([pod, { size, peers }]) => ({
    name: pod,
    size,
    peers: names.reduceRight((bits, peer) => (bits << 1n) | BigInt(peers.has(peer)), 0n).toString(16),
    ...((unlisted.has(pod) || !present.has(pod)) && { state: unlisted.has(pod) ? 'Unlisted' : 'Absent' }),
  }));
  if (pods.length === 0 || !fits(pods)) return { name, pods: [] };
  if (sets.length * LEAST_SET_BYTES > mostBytes / 2) return { name, pods };
  const listed = sets.map(({ members, unassigned, lost, example }) => ({
    members: [...members.map((member) => places.get(member) ?? '-'), ...Array<string>(unassigned).fill('-')].join(' '),
    ...(lost !== undefined && { lost }),
    example,
  }));
  listed.sort((left, right) => (left.members < right.members ? -1 : 1));
  return fits(listed) ? { name, pods, sets: listed } : { name, pods };
}

export function storedCopies(all: readonly Copies[]): StoredCopies[] {
  return all.flatMap(({ source, placement }) =>
    placement ? entryOf(stored, placement, () => encode(idOf(source), placement, MOST_BYTES / all.length)) : [],
  );
}

function decode({ pods, sets: listed }: StoredCopies): Placement {
  const names = pods.map(({ name }) => name);
  const holdings = new Map(
    pods.map(({ name, size, peers }) => {
      const bits = BigInt(`0x${peers}`);
      return [name, { size, peers: new Set(names.filter((_, index) => (bits >> BigInt(index)) & 1n)) }];
    }),
  );
  // Where the sets did not fit, a command takes no two pods together that share a group.
  const pairs = (): MemberSet[] =>
    [...holdings].flatMap(([name, { peers }]) =>
      [...peers]
        .filter((peer) => peer > name)
        .map((peer) => ({ members: [name, peer], unassigned: 0, example: 'in common' })),
    );
  const sets =
    listed?.map(({ members: text, ...rest }) => {
      const members = text.split(' ').flatMap((place) => names[Number(place)] ?? []);
      return { members, unassigned: text.split(' ').length - members.length, ...rest };
    }) ?? pairs();
  const where = (isIn: (state?: string) => boolean): string[] =>
    pods.filter(({ state }) => isIn(state)).map(({ name }) => name);
  const present = new Map(where((state) => state !== 'Absent').map((name) => [name, '']));
  const unlisted = new Map(where((state) => state === 'Unlisted').map((name) => [name, Infinity]));
  return { sets, byPod: indexByPod(sets), holdings, present, unlisted };
}

export function storedPlacement({ status }: Budget, source: CopySource): Placement | undefined {
  const copies = status?.copies?.find(({ name }) => name === idOf(source));
  return copies?.pods.length ? entryOf(read, copies, () => decode(copies)) : undefined;
}
