import { loadAll, YAMLException } from 'js-yaml';
import type { FieldPath } from '../ports.js';
import { KUBECTL_SCHEMA } from './dialect.js';
import { InputError, type Place } from './input-error.js';
import { Outline } from './outline.js';

/** One Kubernetes object in a file. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  object: Record<string, unknown>;
  /** Where a field is written, or else the nearest one around it. */
  locate: (field: FieldPath) => Place;
}

// kubectl splits a file at these lines before it parses anything.
const BEFORE_SEPARATOR = /(?<!^%.*\n)^(?=---(?:\s|$))/m;
const APPS_KIND = /^(Deployment|DaemonSet|StatefulSet|ReplicaSet|ControllerRevision)(List)?$/;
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
  const isKnown = typeof kind === 'string' && (apiVersion === 'apps/v1' ? APPS_KIND : /^[A-Z][A-Za-z\d]*$/).test(kind);
  const problem = kind ? `${JSON.stringify(kind)} is no kind of ${JSON.stringify(apiVersion)}` : 'it has no kind';
  if (!isKnown && apiVersion && (value.metadata ?? value.spec)) throw new InputError(locate(['kind']), problem);
  if (typeof kind !== 'string') return;
  if (kind.endsWith('List') && Array.isArray(items)) {
    yield* objectsIn(items, (field) => locate(['items', ...field]), { apiVersion, kind: kind.slice(0, -4) });
  } else yield { apiVersion: typeof apiVersion === 'string' ? apiVersion : '', kind, object: value, locate };
}

function manifestsOfPart(part: string, placeAt: (line: number) => Place): Manifest[] {
  const refuse = (line: number, message: string): never => {
    throw new InputError(placeAt(line), message);
  };
  const outline = new Outline(refuse);
  try {
    // With `json` the last of two equal keys wins, as in kubectl, and charts rely on it.
    const options = { schema: KUBECTL_SCHEMA, json: true, listener: outline.listener, maxDepth: Infinity };
    return loadAll(part, undefined, options).flatMap((value, index) => [
      ...objectsIn(value, (field) => placeAt(outline.lineOf(index, field))),
    ]);
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const hint = /\{\{[- ]/.test(part) ? TEMPLATE_HINT : '';
    return refuse(error.mark?.line ?? 0, `it is not valid YAML: ${error.reason}${hint}`);
  }
}

/** A document that cannot be read gives an error that names the line, and hides no other. */
export function* manifestsIn(text: string, file: string): Generator<Manifest | InputError> {
  let linesBefore = 0;
  for (const part of splitJsonStream(text).flatMap((piece) => piece.split(BEFORE_SEPARATOR))) {
    const firstLine = linesBefore + 1;
    try {
      yield* manifestsOfPart(part, (line) => ({ file, line: firstLine + line }));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      yield error;
    }
    linesBefore += part.split('\n').length - 1;
  }
}
