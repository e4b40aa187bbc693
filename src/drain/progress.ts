// A run keeps its progress on the nodes, so that the next one can take it up from any machine.
import { createHash } from 'node:crypto';
import { Type, type Static, type TSchema } from 'typebox';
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
  /** `away` until the node has shown that it is back, and then `back` for as long as the drain leaves it cordoned. */
  afterCommand: Type.Optional(Type.Union([Type.Literal('away'), Type.Literal('back')])),
});

/** A workload that loses pods to the drain. */
export type Awaited = Static<typeof AwaitedSchema>;
export type Progress = Static<typeof ProgressSchema>;

export function annotationReader<T extends TSchema>(schema: T, key: string): (node: Node) => Static<T> | undefined {
  const validate = validator(schema, key);
  return ({ annotations: { [key]: record } }) => {
    try {
      return record === undefined ? undefined : validate(JSON.parse(record));
    } catch {
      // No run wrote it.
      return undefined;
    }
  };
}

/** Without a record the node is drained again, and its cordon is left alone. */
export const progressOf = annotationReader(ProgressSchema, PROGRESS_KEY);

/** A command may hold a secret, and many can read a node. */
export function fingerprint(command = ''): string {
  return createHash('sha256').update(command).digest('hex').slice(0, 16);
}

/** `uncordon` stands for all that follows the command: to see the node back, and to open it if asked. */
export function remainingFor(node: Node, options: DrainOptions): 'everything' | 'uncordon' | 'nothing' {
  const { exec, uncordon, restart, reboots } = options;
  const progress = progressOf(node);
  if (restart || progress?.finished?.command !== fingerprint(exec)) return 'everything';
  if (node.isCordoned && (isAway(node) || (reboots && progress.bootId === (node.bootId ?? '')))) return 'uncordon';
  // Without --uncordon the node must end up empty, and one that is open again may not be.
  if (!uncordon) return node.isCordoned ? 'nothing' : 'everything';
  return node.isCordoned && progress.ownsCordon ? 'uncordon' : 'nothing';
}

/** Whether its command has succeeded, and may have begun a reboot that is not over. */
export function isAway(node: Node): boolean {
  return progressOf(node)?.afterCommand === 'away';
}

/** A finished node that is back, and keeps someone else's cordon, is as the drain found it. */
export function isMidDrain(node: Node): boolean {
  const progress = progressOf(node);
  if (!node.isCordoned || !progress || progress.isQueued) return false;
  return progress.ownsCordon || !progress.finished || isAway(node);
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
