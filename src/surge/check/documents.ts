import { Composer, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, type Document } from 'yaml';
import { messageOf } from '../../runtime/errors.js';
import type { FieldPath } from '../ports.js';
import { InputError, type Place } from './input-error.js';
import { boundedParse, checkAliases } from './yaml-limits.js';

/** One Kubernetes object in a file. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  object: Record<string, unknown>;
  /** Where a field is written, or else the nearest one around it. */
  locate(field: FieldPath): Place;
}

// kubectl lets the last of two equal keys win, and charts rely on it.
const OPTIONS = { merge: true, uniqueKeys: false, logLevel: 'error' } as const;
const TEMPLATE_HINT = '. If this is a Helm template, pipe in the output of helm template';

/** Splits JSON objects that follow one another with no `---`, as jq prints them. Any other text stays whole. */
function splitJsonStream(text: string): string[] {
  if (!/^\s*\{\s*"/.test(text)) return [text];
  const parts: string[] = [];
  let [depth, start, isQuoted] = [0, 0, false];
  for (let index = 0; index < text.length; index++) {
    const character = text.charAt(index);
    if (isQuoted && character === '\\') index++;
    else if (depth === 0 && character !== '{' && character.trim()) return [text];
    else if (character === '"') isQuoted = !isQuoted;
    else if (!isQuoted && character === '{') depth++;
    else if (!isQuoted && character === '}' && --depth === 0) parts.push(text.slice(start, (start = index + 1)));
  }
  return [...parts, text.slice(start)];
}

function offsetOf(document: Document, field: FieldPath): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const key of field) {
    // What an alias brings in is reported where it is used.
    if (isAlias(node)) break;
    const pair = isMap(node) ? node.items.findLast((item) => isScalar(item.key) && item.key.value === key) : undefined;
    node = isSeq(node) ? node.items[Number(key)] : pair?.value;
    const marker = pair?.key ?? node;
    if (!isNode(marker)) break;
    offset = marker.range?.[0] ?? offset;
  }
  return offset;
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The API leaves the kind out of the items of a typed list, such as a DeploymentList. */
function* objectsIn(value: unknown, locate: Manifest['locate'], implied: object = {}): Generator<Manifest> {
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) yield* objectsIn(item, (field) => locate([index, ...field]), implied);
  }
  if (!isRecord(value)) return;
  const { apiVersion, kind, items }: Record<string, unknown> = { ...implied, ...value };
  if (typeof kind !== 'string') return;
  if (kind.endsWith('List') && Array.isArray(items)) {
    yield* objectsIn(items, (field) => locate(['items', ...field]), { apiVersion, kind: kind.slice(0, -4) });
  } else yield { apiVersion: typeof apiVersion === 'string' ? apiVersion : '', kind, object: value, locate };
}

/** Throws an InputError that names the line. */
export function* manifestsIn(text: string, file: string): Generator<Manifest> {
  let linesBefore = 0;
  for (const part of splitJsonStream(text)) {
    const lines = new LineCounter();
    const firstLine = linesBefore;
    const placeAt = (offset: number): Place => ({ file, line: firstLine + Math.max(1, lines.linePos(offset).line) });
    const refuse = (offset: number, message: string): never => {
      throw new InputError(placeAt(offset), message);
    };
    for (const document of new Composer(OPTIONS).compose(boundedParse(part, lines, refuse), true, part.length)) {
      const [error] = document.errors;
      if (error)
        refuse(error.pos[0], `it is not valid YAML: ${error.message}${/\{\{[- ]/.test(part) ? TEMPLATE_HINT : ''}`);
      checkAliases(document.contents, (node, message) => refuse(node.range?.[0] ?? 0, message));
      let value: unknown;
      try {
        value = document.toJS({ maxAliasCount: -1 });
      } catch (failure) {
        refuse(offsetOf(document, []), `it is not valid YAML: ${messageOf(failure)}`);
      }
      yield* objectsIn(value, (field) => placeAt(offsetOf(document, field)));
    }
    linesBefore += lines.lineStarts.length - 1;
  }
}
