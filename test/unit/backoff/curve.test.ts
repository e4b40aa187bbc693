import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ANNOTATION_OF, FIELDS, validValues } from '../../../src/backoff/annotations.js';
import { DEFAULT_CURVE, failureDelayMs, kubeletDelayMs } from '../../../src/backoff/curve.js';

test.for([
  [{}, [1, 2, 4, 8, 16, 30, 30]],
  [{ burst: 2 }, [0, 0, 1, 2, 4, 8, 16]],
  [{ initialSeconds: 0.5, factor: 1 }, [0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5]],
  [{ initialSeconds: 60 }, [30, 30, 30, 30, 30, 30, 30]],
])('the curve %j waits %j', ([values, seconds]) => {
  const delays = seconds.map((_, index) => failureDelayMs(Object.assign({}, DEFAULT_CURVE, values), index + 1) / 1000);
  expect(delays).toEqual(seconds);
});

test("the kubelet's delay doubles from ten seconds to five minutes", () => {
  expect([0, 1, 2, 5, 6, 5000].map((restarts) => kubeletDelayMs(restarts) / 1000)).toEqual([0, 10, 20, 160, 300, 300]);
});

test.for(['', ' ', 'NaN', 'Infinity', '-1', '1e999', '86401', '0x10', '5s', '1,5', '1\n', '٣', '9'.repeat(100_000)])(
  'the annotation value %# is not a number of seconds',
  (text) => {
    expect(validValues({ [ANNOTATION_OF.maxSeconds]: text })).toEqual({});
  },
);

test('annotations take fractions and exponents, but a burst is whole and a factor at least 1', () => {
  const texts = { initialSeconds: '.25', maxSeconds: '1e2', resetSeconds: '0', burst: '1.5', factor: '0.9' };
  const annotations = Object.fromEntries(Object.entries(texts).map(([field, text]) => [ANNOTATION_OF[field], text]));
  expect(validValues(annotations)).toEqual({ initialSeconds: 0.25, maxSeconds: 100, resetSeconds: 0 });
});

test('any annotations and any count give a delay from 0 to the maximum, which never falls', () => {
  const text = fc.oneof(fc.string(), fc.double().map(String), fc.nat(1000).map(String), fc.constant('0'));
  const annotations = fc.record(Object.fromEntries(FIELDS.map((field) => [ANNOTATION_OF[field], text])));
  fc.assert(
    fc.property(annotations, fc.integer({ min: 1, max: 2 ** 31 }), (given, failures) => {
      const curve = { ...DEFAULT_CURVE, ...validValues(given) };
      const [delay, next] = [failureDelayMs(curve, failures), failureDelayMs(curve, failures + 1)];
      return delay >= 0 && delay <= next && next <= curve.maxSeconds * 1000;
    }),
    { seed: 1, numRuns: 500 },
  );
});
