import { readFileSync } from 'node:fs';
import { isMap, parseDocument } from 'yaml';
import { packagePath } from '../../dist/runtime/package.js';
import { code, table } from './markdown.mjs';

// For the values that several features have, where they carry no comment of their own.
const USUAL = {
  enabled: 'Switches it on.',
  failurePolicy: "The webhook's. Ignore lets requests pass while Zonewarden is unreachable.",
  timeoutSeconds: 'How long the API server waits for the webhook.',
  namespaceSelector: 'Narrows the namespaces that the webhook sees.',
  objectSelector: 'Narrows the objects that the webhook sees.',
};

function rowsOf(map, prefix = '') {
  return map.items.flatMap(({ key, value }, index) => {
    const comment = key.commentBefore ?? (index === 0 ? map.commentBefore : undefined);
    const meaning = comment?.replace(/\s+/g, ' ').trim() ?? USUAL[key.value];
    const path = `${prefix}${key.value}`;
    if (!isMap(value) || value.flow) return [[code(path), code(value.toJSON()), meaning]];
    return [...(meaning ? [[code(path), '', meaning]] : []), ...rowsOf(value, `${path}.`)];
  });
}

export function valuesPage() {
  const charts = ['zonewarden', 'zonewarden-agent'].flatMap((chart) => {
    const { contents } = parseDocument(readFileSync(packagePath(`charts/${chart}/values.yaml`), 'utf8'));
    return [`## ${chart}`, table(['Value', 'Default', 'Meaning'], rowsOf(contents))];
  });
  return ['# Chart values', ...charts];
}
