// A run keeps its progress on the nodes, so that the next one can take it up from any machine.
import { createHash } from 'node:crypto';
import { Type, type Static } from 'typebox';
import { validator } from '../runtime/validation.js';
import type { Node } from '../topology/node.js';
import type { DrainOptions } from './options.js';

export const PROGRESS_KEY = 'zonewarden.io/drain';

const text = Type.String();

const AwaitedSchema = Type.Object({
  namespace: text,
  owner: Type.Object({ apiVersion: text, kind: text, name: text, uid: text }),
  /** How many of its pods were Ready before the zone was drained. */
  ready: Type.Integer(),
  /** How many more were in the zone, but not Ready. */
  unready: Type.Integer(),
});

const ProgressSchema = Type.Object({
  selector: text,
  /** Whether a drain set the cordon, and so may lift it. */
  ownsCordon: Type.Boolean(),
  awaited: Type.Array(AwaitedSchema),
  /** No command has started since the cordon. Earlier releases do not say, and so may have started one. */
  isUntouched: Type.Optional(Type.Boolean()),
  /** The run has not reached the node. It only keeps `awaited` for nodes that a command may delete. */
  isQueued: Type.Optional(Type.Boolean()),
  /** On one node: the run was over, and only its annotations remain to be removed. */
  isComplete: Type.Optional(Type.Boolean()),
  /** The node's, when its command began. */
  bootId: Type.Optional(text),
  /** Set once the node was empty and the command had succeeded. */
  finished: Type.Optional(Type.Object({ at: text, command: text })),
});

/** A workload that loses pods to the drain. */
export type Awaited = Static<typeof AwaitedSchema>;
export type Progress = Static<typeof ProgressSchema>;

const validate = validator(ProgressSchema, PROGRESS_KEY);

export function progressOf({ annotations }: Node): Progress | undefined {
  const record = annotations[PROGRESS_KEY];
  try {
    return record === undefined ? undefined : validate(JSON.parse(record));
  } catch {
    // Without a record the node is drained again, and its cordon is left alone.
    return undefined;
  }
}

/** A command may hold a secret, and many can read a node. */
export function fingerprint(command = ''): string {
  return createHash('sha256').update(command).digest('hex').slice(0, 16);
}

export type Remaining = 'everything' | 'uncordon' | 'nothing';

export function remainingFor(
  node: Node,
  { exec, uncordon, restart, reboots }: Pick<DrainOptions, 'exec' | 'uncordon' | 'restart' | 'reboots'>,
): Remaining {
  const progress = progressOf(node);
  if (restart || progress?.finished?.command !== fingerprint(exec)) return 'everything';
  if (reboots && node.isCordoned && progress.bootId === (node.bootId ?? '')) return 'uncordon';
  // Without --uncordon the node must end up empty, and one that is open again may not be.
  if (!uncordon) return node.isCordoned ? 'nothing' : 'everything';
  return node.isCordoned && progress.ownsCordon ? 'uncordon' : 'nothing';
}

/** A finished node that keeps someone else's cordon is as the drain found it. */
export function isMidDrain(node: Node): boolean {
  const progress = progressOf(node);
  return node.isCordoned && progress !== undefined && !progress.isQueued && (progress.ownsCordon || !progress.finished);
}

export function hasOthersCordon(node: Node): boolean {
  return node.isCordoned && !progressOf(node)?.ownsCordon;
}

/** Whether a command may have changed the node since it was cordoned. */
export function isTouched(node: Node): boolean {
  const progress = progressOf(node);
  if (!node.isCordoned || !progress) return false;
  return !(progress.isUntouched ?? progress.finished?.command === fingerprint());
}

/** One entry for each workload: the last. */
export function distinct(awaited: readonly Awaited[]): Awaited[] {
  return [...new Map(awaited.map((entry) => [entry.owner.uid, entry])).values()];
}

export function awaitedOn(nodes: readonly Node[], { restart }: Pick<DrainOptions, 'restart'>): Awaited[] {
  return restart ? [] : nodes.flatMap((node) => progressOf(node)?.awaited ?? []);
}
