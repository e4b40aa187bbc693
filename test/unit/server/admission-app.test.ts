import { expect, test } from 'vitest';
import { timeAllowed } from '../../../src/server/admission-app.js';

test.each([
  ['10s', 8500],
  ['1s', 500],
  ['30s', 28_500],
  ['999s', 28_500],
  [undefined, 8500],
  ['0s', 8500],
  [['1s', '2s'], 8500],
])('a timeout of %j leaves %i ms to decide', (timeout, milliseconds) => {
  expect(timeAllowed(timeout)).toBe(milliseconds);
});
