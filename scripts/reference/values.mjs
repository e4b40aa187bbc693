import { readFileSync } from 'node:fs';
import { isMap, parseDocument } from 'yaml';
import { packagePath } from '../../dist/runtime/package.js';
import { code, table } from './markdown.mjs';

// For the values that occur in several places, where they carry no comment of their own.
const AS_IN_A_POD = [
  'pullPolicy',
  'imagePullSecrets',
  'requests',
  'limits',
  'nodeSelector',
  'tolerations',
  'affinity',
  'priorityClassName',
  'runAsNonRoot',
  'runAsUser',
  'runAsGroup',
  'seccompProfile',
];
const USUAL = {
  ...Object.fromEntries(AS_IN_A_POD.map((name) => [name, "As in a pod's spec."])),
  repository: "The image's name, without a tag.",
  logLevel: 'The least severe level that is logged.',
  podAnnotations: 'Added to the pods.',
  podLabels: 'Added to the pods.',
  labels: 'Added to the object, for whatever selects it.',
  annotationKeys: 'The annotations that mark a pod for a checkpoint.',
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
