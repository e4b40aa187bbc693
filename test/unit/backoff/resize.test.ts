import { expect, test } from 'vitest';
import { obstacleFrom } from '../../../src/backoff/obstacle.js';
import { bytesOf } from '../../../src/kube/quantity.js';
import { oneByteMore } from '../../../src/backoff/resize.js';
import { ApiError } from '../../../src/kube/client.js';

test.for([
  ['0', 0n],
  ['+128974848', 128_974_848n],
  ['129e6', 129_000_000n],
  ['129E6', 129_000_000n],
  ['129M', 129_000_000n],
  ['123Mi', 128_974_848n],
  ['128974848000m', 128_974_848n],
  ['1.5Gi', 1_610_612_736n],
  ['.5Ki', 512n],
  ['1k', 1000n],
  ['1E', 10n ** 18n],
  ['7Ei', 7n * 2n ** 60n],
  ['100m', 1n],
  ['1500e-3', 2n],
  ['1n', 1n],
])('%s is %s bytes', ([quantity, bytes]) => {
  expect(bytesOf(quantity)).toBe(bytes);
});

test.for(['', '.', 'Mi', '-1', '1K', '1mi', '1 Gi', '1e999999999', '1'.repeat(65)])('%j is no quantity', (text) => {
  expect(bytesOf(text)).toBeUndefined();
});

test.for([
  ['a request alone', '1Ki', undefined, '1025', undefined],
  ['no request', undefined, undefined, '1', undefined],
  ['room under the limit', '1Ki', '2Ki', '1025', undefined],
  ['equal in two notations', '1Ki', '1024', '1025', '1025'],
  ['one byte under the limit', '1023', '1Ki', '1024', '1025'],
  ['a limit of 0, which is none', '0', '0', '1', undefined],
  ['more than a double holds', '9007199254740992', undefined, '9007199254740993', undefined],
])('one byte more with %s', ([, request, limit, newRequest, newLimit]) => {
  const limits = newLimit && { memory: newLimit };
  expect(oneByteMore({ request, limit })).toEqual({ requests: { memory: newRequest }, limits });
});

test.for([
  [404, 'the server could not find the requested resource', 'ResizeUnsupported'],
  [422, 'Pod "a" is invalid: spec: Forbidden: Pod running on node without support for resize', 'ResizeUnsupported'],
  [400, 'admission webhook "a.example.com" denied the request', 'ResizeRefused'],
  [404, 'pods "a" not found', undefined],
  [403, 'pods "a" is forbidden: User "b" cannot patch resource "pods/resize"', undefined],
  [403, 'pods "a" is forbidden: status unknown for quota: b', undefined],
  [403, 'pods "a" is forbidden: not yet ready to handle request', undefined],
  [409, 'the object has been modified', undefined],
  [429, 'too many requests', undefined],
  [500, 'etcd is down', undefined],
])('the answer %i %s is the obstacle %s', ([code, message, reason]) => {
  expect(obstacleFrom(new ApiError(code, message), false)?.reason).toBe(reason);
});
