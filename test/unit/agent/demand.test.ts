import { expect, test } from 'vitest';
import { demandOf } from '../../../src/agent/demand.js';

test.each([
  [{ replicas: 2 }, 's-1', 'abandoned'],
  [{ replicas: 1 }, 's-1', 'met'],
  [{ replicas: 1, ordinals: { start: 1 } }, 's-1', 'abandoned'],
  [{ replicas: 1, ordinals: { start: 1 } }, 's-0', 'met'],
  [{ replicas: 1 }, undefined, 'abandoned'],
])('with no pod left, the demand of %j for %s is %s', (spec, podName, demand) => {
  expect(demandOf({ spec: { ...spec, selector: {} } }, [], { node: 'n', podName, proofMs: 0, now: 0 })).toBe(demand);
});
