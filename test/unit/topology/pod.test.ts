import { expect, test } from 'vitest';
import { trimPod } from '../../../src/topology/pod.js';

function unreadySince(lastTransitionTime: string) {
  return {
    status: { startTime: '2030-01-01T00:00:00Z', conditions: [{ type: 'Ready', status: 'False', lastTransitionTime }] },
  };
}

test.each([
  ['unready since its start', unreadySince('2030-01-01T00:00:01Z'), undefined, false],
  ['unready since long after its start', unreadySince('2030-01-01T00:10:00Z'), undefined, true],
  ['watched all along and never Ready', unreadySince('2030-01-01T00:10:00Z'), { hasBeenReady: false }, false],
  ['seen Ready before', unreadySince('2030-01-01T00:00:01Z'), { hasBeenReady: true }, true],
  ['without a status', {}, undefined, false],
])('whether a pod %s has been Ready', (_what, raw, previous, hasBeenReady) => {
  expect(trimPod(raw, previous)).toMatchObject({ ready: false, hasBeenReady });
});
