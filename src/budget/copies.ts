// A budget's `copies`: how to ask an application where its data is, and what is kept of the answer.
import { createHash } from 'node:crypto';
import { Type, type Static } from 'typebox';
import { countOrPercent, floorSchema, keyedBy, rules } from '../kube/definition.js';
import { resolveFloor, resolveShare } from '../kube/int-or-percent.js';
import { entryOf } from '../runtime/maps.js';
import { HttpGetSchema, metricFields, shortName, path, timingFields, type Check, type CheckWait } from './check.js';

export const COPIES_KNOWN = 'CopiesKnown';

const SourceSchema = Type.Object(
  {
    name: shortName('Names the groups in refusals and metrics, such as streams or shards.'),
    httpGet: HttpGetSchema,
    field: Type.Optional(path('A path to the items of a JSON answer. Each item is one copy.')),
    ...metricFields,
    groupBy: Type.Optional(
      Type.Array(path('A path within an item, or a label.'), {
        maxItems: 4,
        description: 'Items with the same values here are copies of the same data. Without it, all are one group.',
      }),
    ),
    member: Type.Optional(
      path("Where an item has its pod's name, address or DNS name. Without it, each pod lists its own copies."),
    ),
    withAnsweringPod: Type.Optional(
      Type.Boolean({ description: 'Each pod is a group together with the members that it lists, as a primary is.' }),
    ),
    minAvailable: Type.Optional(
      floorSchema('How many copies of each group must stay: a number, a share, or Majority.'),
    ),
    maxUnavailable: Type.Optional(countOrPercent(1, 'How many copies of each group may be unavailable.')),
    ...timingFields,
  },
  rules(
    ['has(self.field) != has(self.metric)', 'needs either field or metric'],
    ['has(self.metric) || !has(self.labels)', 'labels goes with metric'],
    ['has(self.minAvailable) || has(self.maxUnavailable)', 'needs minAvailable or maxUnavailable'],
    ['!has(self.withAnsweringPod) || !self.withAnsweringPod || has(self.member)', 'withAnsweringPod needs member'],
  ),
);

export const CopiesSchema = Type.Array(SourceSchema, {
  maxItems: 4,
  ...keyedBy('name'),
  description: 'Where the application keeps its copies. No eviction takes too many of the same data.',
});

const StoredPodSchema = Type.Object({
  name: Type.String({ description: "The pod's name." }),
  size: Type.Integer({ description: 'How many copies the largest of its groups has.' }),
  peers: Type.String({ description: 'The pods that share a group with it, as hexadecimal bits over this list.' }),
  state: Type.Optional(
    Type.String({ description: 'Absent if it was down, or Unlisted if it is back and in no group.' }),
  ),
});

const StoredSetSchema = Type.Object({
  members: Type.String({
    description: 'Places in the list of pods, separated by spaces. A dash is an unassigned copy.',
  }),
  lost: Type.Optional(Type.Integer({ description: 'How many more copies they had, if that is known.' })),
  example: Type.String({ description: 'One of the groups that have these members.' }),
});

export const StoredCopiesSchema = Type.Array(
  Type.Object({
    name: Type.String({ description: 'Its name in the spec, and a hash of what it asks.' }),
    pods: Type.Array(StoredPodSchema, { description: 'What each pod held when it was last up.' }),
    sets: Type.Optional(Type.Array(StoredSetSchema, { description: 'The distinct sets of members, if they fit.' })),
  }),
  { description: 'Where the copies were last seen, for commands and for a new process.' },
);

export type CopySource = Static<typeof SourceSchema>;
export type StoredCopies = Static<typeof StoredCopiesSchema>[number];

/** The groups that have the same members. Only one is named, since there may be very many. */
export interface MemberSet {
  members: string[];
  unassigned: number;
  /** How many more copies they had when every pod was up. Absent if they were not seen then. */
  lost?: number;
  example: string;
}

/** What is kept of a pod's groups. A group of its peers that is short of this size is taken to be missing it. */
export interface Holding {
  peers: ReadonlySet<string>;
  size: number;
}

export interface Tally {
  groups: number;
  example: string;
}

/** One complete answer. */
export interface Placement {
  sets: MemberSet[];
  byPod: ReadonlyMap<string, MemberSet[]>;
  /** The UIDs of the pods that were up, by name. */
  present: ReadonlyMap<string, string>;
  /** Of the pods that were down too. */
  holdings: ReadonlyMap<string, Holding>;
  /** The pods that are back and in no group yet, each with when to stop waiting for that. */
  unlisted: ReadonlyMap<string, number>;
  /** Those that were down or unlisted. */
  absent?: ReadonlySet<string>;
  /** By group: its size when every pod was up. */
  sizes?: ReadonlyMap<string, number>;
  /** When to take the groups that have lost copies to be meant as they are. */
  shortUntil?: number;
  sampledAt?: number;
  /** The names of pods by their addresses, which others may list for a moment after a pod has gone. */
  addresses?: ReadonlyMap<string, string>;
  /** As of the last answer from all pods: the groups that each zone's loss would break, and that any one pod's would. */
  risks?: { byZone: ReadonlyMap<string, Tally>; fragile?: Tally };
}

/** What one process knows of one source. With a `wait`, the placement is only the last that was known. */
export interface Copies {
  source: CopySource;
  placement?: Placement;
  wait?: CheckWait;
}

/** How long a pod that is back may take to list its copies again, before it is taken to have none. */
export const PATIENCE_MS = 120_000;

/** What is stored of a source must not outlive a correction of it. */
export function idOf({ name, httpGet, field, metric, labels, groupBy, member }: CopySource): string {
  const asked = JSON.stringify([httpGet.path, field, metric, labels, groupBy, member]);
  return `${name}.${createHash('sha1').update(asked).digest('hex').slice(0, 6)}`;
}

export function isCopySource(probe: Check | CopySource): probe is CopySource {
  return 'field' in probe || 'metric' in probe;
}

/** How many copies a group of this size must keep. */
export function floorFor({ minAvailable = 0, maxUnavailable = '100%' }: CopySource, size: number): number {
  return Math.max(resolveFloor(minAvailable, size), size - resolveShare(maxUnavailable, size, 'up'));
}

export function indexByPod(
  sets: readonly MemberSet[],
  byPod = new Map<string, MemberSet[]>(),
): Map<string, MemberSet[]> {
  for (const set of sets) for (const member of set.members) entryOf(byPod, member, () => []).push(set);
  return byPod;
}

export function merged(one: Holding | undefined, other: Holding | undefined): Holding | undefined {
  if (!one || !other) return one ?? other;
  return { peers: new Set([...one.peers, ...other.peers]), size: Math.max(one.size, other.size) };
}
