import { expect, test } from 'vitest';
import { ANNOTATION_OF } from '../../../src/backoff/annotations.js';
import { DEFAULT_CURVE } from '../../../src/backoff/curve.js';
import { nextStep } from '../../../src/backoff/decide.js';
import { annotatedPod } from '../../../src/backoff/exits.js';
import { historyOf } from '../../../src/backoff/history.js';

const ended = (exitCode: number, more = {}) => ({
  terminated: { exitCode, startedAt: '2026-01-01T00:00:00Z', finishedAt: '2026-01-01T00:00:01Z', ...more },
});
const waiting = (reason: string, lastState = ended(1)) => ({ state: { waiting: { reason } }, lastState });
const condition = (type: string, status: string) => ({ conditions: [{ type, status, reason: 'Deferred' }] });
const RESTART_ON_RESIZE = { resizePolicy: [{ resourceName: 'memory', restartPolicy: 'RestartContainer' }] };

/** What happens to a container's second exit, `now` milliseconds after it. */
function stepOf({ now = 0, floorMs = 0, main = {}, container = {}, spec = {}, status = {}, loop = {} }) {
  const { exits } = annotatedPod({
    metadata: { annotations: { [ANNOTATION_OF.burst]: '0' } },
    spec: { containers: [{ name: 'main', ...container }], ...spec },
    status: { containerStatuses: [{ name: 'main', restartCount: 1, state: ended(1), ...main }], ...status },
  });
  if (!exits) return 'ignored';
  const [first] = exits.containers;
  const known = { container: first, history: historyOf(undefined, first, 0, 60_000), seenAt: 0, exitedAt: 0, ...loop };
  const step = nextStep(known, exits, DEFAULT_CURVE, floorMs, now);
  return step.until ?? step.obstacle?.reason ?? step.kind;
}

const sidecarOfDoneJob = {
  spec: { restartPolicy: 'OnFailure', initContainers: [{ name: 'proxy', restartPolicy: 'Always' }] },
  main: { state: ended(0) },
  status: { initContainerStatuses: [{ name: 'proxy', restartCount: 1, state: ended(143) }] },
};
const withInit = (state) => ({
  spec: { initContainers: [{ name: 'setup' }] },
  status: { initContainerStatuses: [{ name: 'setup', restartCount: 1, state }] },
});
const quota = { blocked: { obstacle: { reason: 'QuotaExceeded' }, until: 9000 } };

test.for([
  ['a failure waits for the curve', {}, 2000],
  ['and is then resized', { now: 2000 }, 'resize'],
  ['a clean exit does not wait', { main: { state: ended(0) } }, 'resize'],
  ['an OOM kill is a failure whatever the code', { main: { state: ended(0, { reason: 'OOMKilled' }) } }, 2000],
  [
    'a container that never started has not run since 1970',
    { main: waiting('RunContainerError', ended(128, { startedAt: '1970-01-01T00:00:00Z' })) },
    2000,
  ],
  ['the floor binds a clean exit', { floorMs: 5000, main: { state: ended(0) } }, 5000],
  ["the floor does not trust the node's clock", { floorMs: 5000, loop: { exitedAt: -1e9 } }, 5000],
  ['the first restart is left to the kubelet', { main: { restartCount: 0, state: ended(1) } }, 6000],
  ['a brief clean run readies the next', { main: { restartCount: 0, state: ended(0) } }, 'resize'],
  ['unless that would skip the floor', { floorMs: 1000, main: { restartCount: 0, state: ended(0) } }, 6000],
  ['or kill the container', { container: RESTART_ON_RESIZE, main: { restartCount: 0, state: ended(0) } }, Infinity],
  ['a running container is left alone', { now: 9000, main: { state: { running: {} }, lastState: ended(1) } }, Infinity],
  ['so is one that waits for something else', { now: 9000, main: waiting('CreateContainerConfigError') }, Infinity],
  ['or for its sandbox', { now: 9000, status: condition('PodReadyToStartContainers', 'False') }, Infinity],
  ['or for its init containers, after a reboot', { now: 9000, ...withInit({ running: {} }) }, Infinity],
  ['but not once they are done', { now: 9000, ...withInit(ended(0)) }, 'resize'],
  ['a container that never exited costs nothing', { main: { restartCount: 0, state: { running: {} } } }, 'ignored'],
  ['a container with its own restartPolicy: Never stays down', { container: { restartPolicy: 'Never' } }, 'ignored'],
  ["so does a finished Job's sidecar", sidecarOfDoneJob, 'ignored'],
  ['RestartContainer waits until it has surely stayed down', { now: 2000, container: RESTART_ON_RESIZE }, 3000],
  ['and is resized well before the kubelet acts', { now: 3000, container: RESTART_ON_RESIZE }, 'resize'],
  ['but not when it could be starting', { now: 8000, container: RESTART_ON_RESIZE }, Infinity],
  [
    "another's pending resize blocks ours",
    { now: 2000, status: condition('PodResizePending', 'True') },
    'ResizePending',
  ],
  ['one exit gets one resize', { now: 9000, loop: { resized: { at: 2000 } } }, 22_000],
  ['which must take effect', { now: 22_000, loop: { resized: { at: 2000 } } }, 'NoEffect'],
  ['a refusal is remembered', { now: 8000, loop: quota }, 'QuotaExceeded'],
  ['though not for ever', { now: 9000, loop: quota }, 'resize'],
])('%s', ([, situation, expected]) => {
  expect(stepOf(situation)).toBe(expected);
});
