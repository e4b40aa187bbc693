import { expect, test } from 'vitest';
import { describeSelector, matches } from '../../../src/kube/selector.js';

const having = (key: string, operator: string, values?: string[]) => ({
  matchExpressions: [{ key, operator, values }],
});

test.each([
  [{}, '(all)', true],
  [{ matchLabels: { app: 'kafka', empty: '' } }, 'app=kafka,empty=', true],
  [{ matchLabels: { absent: '' } }, 'absent=', false],
  [having('app', 'In', ['a', 'kafka']), 'app in (a,kafka)', true],
  [having('absent', 'In', ['']), 'absent in ()', false],
  [having('app', 'NotIn', ['kafka']), 'app notin (kafka)', false],
  [having('absent', 'NotIn', ['x']), 'absent notin (x)', true],
  [having('empty', 'Exists'), 'empty', true],
  [having('constructor', 'Exists'), 'constructor', false],
  [having('app', 'DoesNotExist'), '!app', false],
  [{ matchLabels: { app: 'kafka' }, ...having('absent', 'Exists') }, 'app=kafka,absent', false],
])('%j reads %s', (selector, text, isMatch) => {
  expect(describeSelector(selector)).toBe(text);
  expect(matches(selector, { app: 'kafka', empty: '' })).toBe(isMatch);
});

test('an absent selector matches nothing', () => {
  expect(matches(undefined, {})).toBe(false);
});
