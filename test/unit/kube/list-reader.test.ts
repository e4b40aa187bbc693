import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ListReader } from '../../../src/kube/list-reader.js';

function read(bytes: Buffer, sizes: number[]) {
  const items = [];
  const reader = new ListReader((item) => items.push(item));
  for (let from = 0, turn = 0; from < bytes.length; turn++)
    reader.push(bytes.subarray(from, (from += sizes[turn % sizes.length])));
  return { items, rest: reader.end() };
}

test('any list, cut into any chunks, reads as JSON.parse reads it', () => {
  const awkward = fc.string({ unit: fc.constantFrom('"', '\\', '{', '}', '[', ']', ',', 'é', '😀') });
  const object = fc.dictionary(awkward, fc.oneof(awkward, fc.jsonValue({ maxDepth: 3 })));
  const sizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });
  const property = fc.property(
    fc.array(object),
    object,
    fc.boolean(),
    sizes,
    (items, metadata, isIndented, chunkSizes) => {
      const text = JSON.stringify({ kind: 'List', before: metadata, items, metadata }, null, isIndented ? 1 : 0);
      const whole = JSON.parse(text);
      expect(read(Buffer.from(text), chunkSizes)).toEqual({ items: whole.items, rest: { ...whole, items: [] } });
    },
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('a list that is cut short is an error', () => {
  expect(() => read(Buffer.from('{"metadata":{},"items":[{"a":1},{"a"'), [8])).toThrow(SyntaxError);
});
