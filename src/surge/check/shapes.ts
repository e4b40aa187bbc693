import type { KubeObject } from '../../kube/identity.js';
import { flawOf, isReadByRules } from '../shapes.js';
import type { Manifest } from './documents.js';
import { InputError } from './input-error.js';

const LABEL_FIELDS = new Set(['labels', 'annotations', 'matchLabels', 'nodeSelector']);

/** A copy as the API would decode it, where a field left empty is an absent one. */
function normalised(value: unknown, field = ''): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.filter((item) => item !== null).map((item) => normalised(item));
  const entries = Object.entries(value);
  if (LABEL_FIELDS.has(field)) return Object.fromEntries(entries.map(([key, item]) => [key, item ?? '']));
  return Object.fromEntries(
    entries.filter(([, item]) => item !== null).map(([key, item]) => [key, normalised(item, key)]),
  );
}

/** The object in a form that is safe to read, or `undefined` for a kind that no rule reads. */
export function shapeOf(manifest: Manifest): KubeObject | undefined {
  const type = `${manifest.apiVersion} ${manifest.kind}`;
  if (!isReadByRules(type)) return undefined;
  const object = normalised(manifest.object);
  const flaw = flawOf(type, object, 'file');
  if (!flaw) return object as KubeObject;
  throw new InputError(manifest.locate(flaw.field), `the ${manifest.kind}'s ${flaw.field.join('.')} ${flaw.problem}`);
}
