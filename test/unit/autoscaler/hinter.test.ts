import { expect, test } from 'vitest';
import { OURS_KEY } from '../../../src/autoscaler/annotations.js';
import { Hinter } from '../../../src/autoscaler/hinter.js';
import { KEEP_OFF_KEYS } from '../../../src/topology/node.js';
import { node } from '../budget/support/objects.js';

const HINTS = { ...Object.fromEntries(KEEP_OFF_KEYS.map((key) => [key, 'true'])), [OURS_KEY]: KEEP_OFF_KEYS.join() };

// One character a second: x where the node is blocked. The result has s where hints are set and l where lifted.
test.each([
  ['a lasting disruption', 'xxxxxx....', '....s...l.'],
  ['brief flaps', 'xxx.xxx.xx', '..........'],
  ['a brief recovery', 'xxxxx.xxxx', '....s.....'],
])('%s', (_what, blocked, expected) => {
  let now = 0;
  let annotations = {};
  const hinter = new Hinter({ now: () => now });
  const actions = blocked.split('').map((mark) => {
    now += 1000;
    const [patch] = hinter.due([{ ...node('n'), annotations }], new Set(mark === 'x' ? ['n'] : []));
    if (patch) annotations = patch.action === 'set' ? HINTS : {};
    return patch?.action[0] ?? '.';
  });
  expect(actions.join('')).toBe(expected);
});
