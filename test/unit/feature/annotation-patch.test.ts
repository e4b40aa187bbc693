import { expect, test } from 'vitest';
import { annotationPatch } from '../../../src/feature/annotation-patch.js';

test.each([
  [undefined, { 'a/b': '1' }, [{ op: 'add', path: '/metadata/annotations', value: { 'a/b': '1' } }]],
  [{ kept: 'x' }, { 'a/~b': '1', kept: 'x' }, [{ op: 'add', path: '/metadata/annotations/a~1~0b', value: '1' }]],
  [{ kept: 'x' }, { kept: 'x' }, []],
  [null, {}, []],
])('%j gets %j by the smallest patch', (existing, wanted, patch) => {
  expect(annotationPatch(existing, wanted)).toEqual(patch);
});
