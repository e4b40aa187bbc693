import { expect, test } from 'vitest';
import { ApiError } from '../../../src/kube/client.js';
import { readFailure } from '../../../src/kube/eviction.js';

const DENIAL = 'admission webhook "x.example.com" denied the request: no';

test.each([
  [429, 'Cannot evict pod', {}, 'refused'],
  [500, 'failed calling webhook', {}, 'refused'],
  [403, DENIAL, {}, 'refused'],
  [404, DENIAL, {}, 'refused'],
  [409, DENIAL, {}, 'refused'],
  [409, 'Operation cannot be fulfilled', { kind: 'poddisruptionbudgets' }, 'refused'],
  [403, 'unable to create new content in namespace x because it is being terminated', {}, 'refused'],
  [403, 'pods "x" is forbidden: User "u" cannot create resource "pods/eviction"', {}, 'rejected'],
  [401, 'Unauthorized', {}, 'rejected'],
  [404, 'pods "x" not found', { kind: 'pods' }, 'changed'],
  [409, 'Precondition failed', { kind: 'Pod' }, 'changed'],
])('an eviction answered with %i %s', (code, message, details, result) => {
  expect(readFailure(new ApiError(code, message, details)).result).toBe(result);
});

test('an eviction with no answer may have been made', () => {
  expect(readFailure(new Error('socket hang up')).result).toBe('unanswered');
});
