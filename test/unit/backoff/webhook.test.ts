import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ANNOTATION_OF, POLICY_ANNOTATION, validValues } from '../../../src/backoff/annotations.js';
import { DEFAULT_CURVE } from '../../../src/backoff/curve.js';
import { annotate } from '../../../src/backoff/webhook.js';

const policy = (name: string, createdAt = 0) => ({ name, createdAt, spec: { ...DEFAULT_CURVE, selector: {} } });
const pod = (annotations?: object) => ({ metadata: { annotations }, spec: {} });

function applied(annotations: object, patch) {
  const key = (path: string) => path.split('/')[3].replaceAll('~1', '/');
  return { ...annotations, ...Object.fromEntries(patch.map(({ path, value }) => [key(path), value])) };
}

test('of policies made in the same second, the first by name wins', () => {
  const { patch } = annotate(pod(), [policy('c'), policy('b'), policy('a', 1000)]);
  expect(patch).toMatchObject([{ path: '/metadata/annotations', value: { [POLICY_ANNOTATION]: 'b' } }]);
});

test('with no policy, a bad value gets a warning and stays', () => {
  expect(annotate(pod({ [ANNOTATION_OF.fallback]: 'evict' }), [])).toEqual({
    verdict: 'warned',
    reason: 'NoPolicy',
    warnings: ['zonewarden.io/backoff-fallback: "evict" is not None or Evict. Using None'],
  });
});

test('a pod with no room for more annotations is admitted as it is', () => {
  const outcome = annotate(pod({ large: 'x'.repeat(256 * 1024 - 100) }), [policy('a')]);
  expect(outcome).toEqual({ verdict: 'warned', reason: 'NoRoom', warnings: [expect.stringContaining('256 KiB')] });
});

test('a body that is no pod is bad input', () => {
  expect(() => annotate({ metadata: { annotations: { a: 1 } } }, [])).toThrow('metadata.annotations.a must be string');
});

test('valid values are kept, the rest are filled in, and a second pass changes nothing', () => {
  const key = fc.constantFrom(POLICY_ANNOTATION, 'other', ...Object.values(ANNOTATION_OF));
  const value = fc.oneof(fc.string(), fc.nat(50).map(String), fc.constant('Evict'));
  fc.assert(
    fc.property(fc.dictionary(key, value), (annotations) => {
      const { patch } = annotate(pod(annotations), [policy('a')]);
      const result = applied(annotations, patch);
      expect(validValues(result)).toEqual({ ...DEFAULT_CURVE, ...validValues(annotations) });
      expect(annotate(pod(result), [policy('a')])).toMatchObject({ verdict: 'allowed', patch: [] });
    }),
    { seed: 1 },
  );
});
