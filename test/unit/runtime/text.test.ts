import { expect, test } from 'vitest';
import { listSome, printable, truncate } from '../../../src/runtime/text.js';

test('control characters are shown, not obeyed', () => {
  expect(printable('a\u001b[2J\nb\u202e é')).toBe('a\\u001b[2J\\u000ab\\u202e é');
});

test('long text and long lists are cut', () => {
  expect(truncate('abcdefgh', 6)).toBe('abc...');
  expect(truncate('abcdef', 6)).toBe('abcdef');
  expect(listSome(['a', 'b', 'c'], 2)).toBe('a, b and 1 more');
});
