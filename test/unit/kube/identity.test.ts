import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isAtLeast } from '../../../src/kube/identity.js';

test('resource versions compare as integers of any size', () => {
  const version = fc.oneof(fc.bigInt(1n, 200n), fc.bigInt(2n ** 63n, 2n ** 63n + 5n));
  const property = fc.property(version, version, (left, right) => {
    expect(isAtLeast(`${left}`, `${right}`)).toBe(left >= right);
  });
  fc.assert(property, { seed: 1 });
});
