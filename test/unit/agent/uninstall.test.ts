import { expect, test } from 'vitest';
import { AgentTrail, isBeingUninstalled } from '../../../src/agent/uninstall.js';
import { OTHER_UID, UID } from './support/pods.js';

test.each([
  ['the RBAC has gone', () => [403, 403], {}, true],
  ['the RBAC goes a moment later', (ms) => [ms < 3000 ? 200 : 403], {}, true],
  ['the ServiceAccount has gone', () => [401], { isWitnessGone: true }, true],
  ['the pod was deleted by force, and no scheduler replaces it', () => [401], {}, false],
  ['it is a restart', () => [200], {}, false],
  ['the API is down', () => [0], {}, false],
  ['one namespace was dropped from the values', () => [200, 403], {}, false],
  ['an API server is starting', (ms) => [ms < 2000 ? 403 : 200], {}, false],
  ['the token had expired before', () => [401], { wasJustAuthorised: false }, false],
  ['the pod was deleted by force, and replaced', () => [401], { successorAt: 10_000 }, false],
])(
  'a stopping agent, when %s',
  async (_name, codesAt, { wasJustAuthorised = true, successorAt = Infinity, isWitnessGone = false }, expected) => {
    let now = 0;
    const clock = {
      now: () => now,
      after: (ms: number, action) => {
        now += ms;
        queueMicrotask(action);
        return () => undefined;
      },
    };
    const farewell = {
      wasJustAuthorised,
      accessCodes: async () => codesAt(now),
      isWitnessGone: async () => isWitnessGone,
      hasSuccessor: () => now >= successorAt,
    };
    expect(await isBeingUninstalled(farewell, clock)).toBe(expected);
  },
);

const standby = `ours_zonewarden-agent-standby-node0_${'a'.repeat(32)}`;
const agent = `ours_zonewarden-agent-x7k2p_${UID}`;
const other = `default_web_${OTHER_UID}`;

test.each([
  ['the agent is still known to the kubelet', [[standby, agent, other]], false],
  ["the kubelet removed the agent's logs", [[standby, agent], [standby]], true],
  ['the kubelet runs other pods from the API', [[standby, other]], true],
  ['the logs were lost in a reboot', [[standby]], false],
  ['this is the wrong folder', [[other]], false],
])('the standby, when %s', (_name, listings, expected) => {
  const trail = new AgentTrail('ours');
  expect(listings.map((folders) => trail.hasEnded(folders)).at(-1)).toBe(expected);
});
