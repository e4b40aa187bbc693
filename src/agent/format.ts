import { createHash } from 'node:crypto';
import { Type, type Static } from 'typebox';
import { validator } from '../runtime/validation.js';
import type { RawPod } from './pod.js';

// docs/checkpoints.md describes this format, and nodes keep it across upgrades. A change that an older agent would
// misread needs a new version.
export const FORMAT_VERSION = 1;

export const UID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
export const GENERATION = /^data-[0-9a-f]{12}$/;

const StateSchema = Type.Object({
  /** `departed`: the pod has gone and its controller owes the node another. `retired`: never to be started again. */
  standing: Type.Enum(['placed', 'departed', 'retired']),
  wasReady: Type.Boolean(),
  /** The pod has no mark of its own, and is kept because its predecessor was. */
  isInherited: Type.Optional(Type.Boolean()),
  /** Times are milliseconds since 1970, on the node's clock. */
  confirmedAt: Type.Number(),
  /** The boot in which the copy was last started or stopped. */
  boot: Type.Optional(Type.String()),
  /** Set from a hand-back until the original has proved itself. */
  handedBackAt: Type.Optional(Type.Number()),
  failedHandBacks: Type.Integer({ minimum: 0 }),
  /** A copy has failed on the newest data. */
  usesFallback: Type.Optional(Type.Boolean()),
  /** Set from a certificate that the CA does not vouch for, until a copy on the newest data has brought the API up. */
  isUntrusted: Type.Optional(Type.Boolean()),
});

const data = {
  generation: Type.String({ pattern: GENERATION.source }),
  files: Type.Array(Type.Object({ path: Type.String(), mode: Type.Integer(), sha256: Type.String() })),
  manifest: Type.Unsafe<RawPod>(
    Type.Object({
      metadata: Type.Object({ name: Type.String(), namespace: Type.String() }),
      spec: Type.Object({ containers: Type.Array(Type.Object({ name: Type.String() }), { minItems: 1 }) }),
    }),
  ),
};

const CheckpointSchema = Type.Object({
  namespace: Type.String(),
  name: Type.String(),
  uid: Type.String({ pattern: UID.source }),
  lineage: Type.Optional(Type.String()),
  ...data,
  /** The last data that the pod started with and was Ready on, and when the newest came. */
  fallback: Type.Optional(Type.Object({ ...data, outdatedAt: Type.Number() })),
  state: StateSchema,
});

export type State = Static<typeof StateSchema>;
export type Checkpoint = Static<typeof CheckpointSchema>;

const validate = validator(CheckpointSchema, 'its record');

export function digest(content: string | Buffer): string {
  return createHash('sha256').update(content).digest('hex');
}

/** Whether a relative path stays below the folder that it starts from. */
export function isContained(path: string): boolean {
  return !path.includes('\0') && path.split('/').every((part) => !['', '.', '..'].includes(part));
}

export function seal(checkpoint: Checkpoint): string {
  const envelope = { version: FORMAT_VERSION, sha256: digest(JSON.stringify(checkpoint)), checkpoint };
  return `${JSON.stringify(envelope, null, 2)}\n`;
}

/** Throws an error that says what is wrong, and quotes nothing. */
export function unseal(text: string): Checkpoint {
  let envelope: { version?: unknown; sha256?: unknown; checkpoint?: unknown } | null;
  try {
    envelope = JSON.parse(text) as typeof envelope;
  } catch {
    throw new Error('its record is not JSON');
  }
  if (envelope?.version !== FORMAT_VERSION) {
    throw new Error(`its format is version ${Number(envelope?.version)}, and this agent reads ${FORMAT_VERSION}`);
  }
  if (envelope.sha256 !== digest(JSON.stringify(envelope.checkpoint ?? null))) {
    throw new Error('its record does not match its checksum');
  }
  const checkpoint = validate(envelope.checkpoint);
  for (const { files, manifest } of [checkpoint, checkpoint.fallback ?? checkpoint]) {
    if (!files.every(({ path }) => isContained(path))) throw new Error('it names a file outside its folder');
    if (manifest.metadata?.namespace !== checkpoint.namespace) throw new Error('its manifest is for another namespace');
  }
  return checkpoint;
}
