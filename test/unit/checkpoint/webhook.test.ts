import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { DEFAULT_KEYS, DEFAULT_NAMESPACES } from '../../../src/checkpoint/marks.js';
import { markPod } from '../../../src/checkpoint/webhook.js';
import { packagePath } from '../../../src/runtime/package.js';
import { InvalidInputError } from '../../../src/runtime/validation.js';
import { parseSettings } from '../../../src/settings/settings.js';

const settings = parseSettings('{}').checkpoint;
const [FIRST, SECOND] = DEFAULT_KEYS;

function review(metadata = {}, request = {}) {
  const object = { metadata: { labels: { component: 'etcd' }, ...metadata } };
  return markPod({ uid: '1', operation: 'CREATE', namespace: 'kube-system', object, ...request }, settings);
}

test.each([
  ['OtherNamespace', {}, { namespace: 'default' }],
  ['OtherNamespace', { namespace: 'kube-system' }, { namespace: undefined }],
  ['NotANewPod', {}, { operation: 'UPDATE' }],
  ['NotANewPod', {}, { subResource: 'binding' }],
  ['NotANewPod', {}, { kind: { kind: 'Deployment' } }],
  ['NotSelected', { labels: null }, {}],
  ['NotSelected', { labels: { component: 'etcd-backup' } }, {}],
  ['MirrorPod', { annotations: { 'kubernetes.io/config.mirror': '' } }, {}],
  ['OptedOut', { annotations: { [FIRST]: 'true', [SECOND]: 'false' } }, {}],
  ['AlreadyMarked', { annotations: { [FIRST]: 'true', [SECOND]: 'true' } }, {}],
])('%s: %j %j is left alone', (reason, metadata, request) => {
  expect(review(metadata, request)).toEqual({ verdict: 'allowed', reason });
});

test('only the missing key is added', () => {
  expect(review({ annotations: { [FIRST]: 'true' } }).patch).toEqual([
    { op: 'add', path: '/metadata/annotations/node.kubernetes.io~1bootstrap-checkpoint', value: 'true' },
  ]);
});

test.each([null, 'pod', { metadata: { labels: 'x' } }])('%j is no pod', (object) => {
  expect(() => review({}, { object })).toThrow(InvalidInputError);
});

test('both charts have the same defaults as the code', () => {
  const values = (chart: string) => parse(readFileSync(packagePath(`charts/${chart}/values.yaml`), 'utf8'));
  expect(values('zonewarden').checkpoint).toMatchObject(settings);
  expect(values('zonewarden-agent')).toMatchObject({
    namespaces: DEFAULT_NAMESPACES,
    annotationKeys: DEFAULT_KEYS,
    image: values('zonewarden').image,
  });
});
