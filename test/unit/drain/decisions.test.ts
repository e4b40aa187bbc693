import { expect, test } from 'vitest';
import { parseDuration } from '../../../src/cli/drain.js';
import { inOrder } from '../../../src/drain/plan.js';
import { fingerprint, PROGRESS_KEY, progressOf, remainingFor } from '../../../src/drain/progress.js';
import { neededOf } from '../../../src/drain/recovery.js';
import { describeWaits } from '../../../src/drain/report.js';

test('zones go by priority, then by name, with the unlabelled last', () => {
  const priorities = { '(unlabelled)': 'none', z10: 'none', z2: 'none', u: 'unhealthy', v: 'disrupted', w: 'resumed' };
  const groups = Object.entries(priorities).map(([zone, priority]) => ({ zone, priority }));
  expect(inOrder(groups).map(({ zone }) => zone)).toEqual(['w', 'v', 'u', 'z2', 'z10', '(unlabelled)']);
});

const finished = { at: '', command: fingerprint('reboot') };
const loop = { exec: 'reboot', uncordon: true };

test.each([
  ['unfinished', true, { ownsCordon: true }, loop, 'everything'],
  ['finished but not returned', true, { ownsCordon: true, finished }, loop, 'uncordon'],
  ['returned', false, { ownsCordon: false, finished }, loop, 'nothing'],
  ["under someone else's cordon", true, { ownsCordon: false, finished }, loop, 'nothing'],
  ['finished with another command', false, { ownsCordon: false, finished }, { ...loop, exec: 'x' }, 'everything'],
  ['finished, on a restart', false, { ownsCordon: false, finished }, { ...loop, restart: true }, 'everything'],
  ['open, when it must end up empty', false, { ownsCordon: true, finished }, { exec: 'reboot' }, 'everything'],
])('what remains for a node that is %s', (_, isCordoned, progress, options, remaining) => {
  const annotations = { [PROGRESS_KEY]: JSON.stringify({ selector: 'a', awaited: [], ...progress }) };
  expect(remainingFor({ isCordoned, annotations }, options)).toBe(remaining);
});

test.each(['{', '7', '{"selector":"a","ownsCordon":true,"awaited":[null]}'])('the record %s is ignored', (text) => {
  expect(progressOf({ annotations: { [PROGRESS_KEY]: text } })).toBeUndefined();
});

test.each([
  ['as many as before', [3, 0], { wanted: 5 }, true, 3],
  ['fewer after a scale-down', [3, 0], { wanted: 2 }, true, 2],
  ['an unready pod too, at first', [2, 1], { wanted: 3 }, true, 3],
  ['but not for ever', [2, 1], { wanted: 3 }, false, 2],
  ['none if none was Ready', [0, 3], { wanted: 3 }, true, 0],
  ['none of a deleted owner', [3, 0], { kind: 'unknown', cause: 'absent' }, true, 0],
  ['those that nobody promises, at first', [3, 0], { kind: 'uncounted' }, true, 3],
  ['and while one is starting', [3, 0], { kind: 'uncounted', pods: [{ ready: false }] }, false, 3],
  ['but not if none comes', [3, 0], { kind: 'uncounted' }, false, 0],
])('Ready pods to wait for: %s', (_, [ready, unready], fleet, isPatient, needed) => {
  expect(neededOf({ ready, unready }, { pods: [], ...fleet }, isPatient)).toBe(needed);
});

test("like refusals share a line, and a webhook's text cannot steer the terminal", () => {
  const waits = [1, 2].map((n) => ({ reason: 'Refused', subject: `p${n}`, message: `down ${n}s\u001b[2J` }));
  expect(describeWaits(waits, {})).toEqual(['    p1, p2: down 1s\\u001b[2J']);
});

test('durations are read as kubectl reads them', () => {
  expect(['0', '0s', '250ms', '1.5m', '1h30m'].map(parseDuration)).toEqual([0, 0, 250, 90_000, 5_400_000]);
  for (const text of ['', '30', '-1s', '1d', '5m ', '501h']) expect(() => parseDuration(text)).toThrow('duration');
});
