import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../kube/client.js';
import { toConditions, type ConditionInput } from '../kube/conditions.js';
import { BACKOFF_POLICIES } from '../kube/resources.js';
import { writeStatus } from '../kube/status.js';
import { forEachSettled } from '../runtime/concurrency.js';
import { groupBy } from '../runtime/maps.js';
import { listSome, naturally } from '../runtime/text.js';
import { describeObstacle, type Obstacle } from './obstacle.js';
import type { Policy, PolicyStatus } from './schema.js';
import type { Members, Tracker } from './tracker.js';

const WRITES_AT_ONCE = 4;

/** One entry for each reason, in a fixed order. */
function problemsOf(members: Members | undefined): { obstacle: Obstacle; pods: string[] }[] {
  const found = [...(members?.blocked ?? [])]
    .flatMap(({ pod, loops }) => [...loops.values()].flatMap(({ blocked }) => (blocked ? [{ ...blocked, pod }] : [])))
    .sort((left, right) => naturally(left.pod.name, right.pod.name));
  return [...groupBy(found, ({ obstacle }) => obstacle.reason)]
    .sort(([left], [right]) => naturally(left, right))
    .map(([reason, group]) => ({
      obstacle: group[0]?.obstacle ?? { reason },
      pods: [...new Set(group.map(({ pod }) => pod.name))],
    }));
}

/** Holds nothing that changes with time or with each restart, so a policy at work is not rewritten. */
function statusOf({ generation, status }: Policy, members: Members | undefined, now: Date): PolicyStatus {
  const problems = problemsOf(members);
  const sentences = problems.map(({ obstacle, pods }) => `${listSome(pods)}: ${describeObstacle(obstacle)}.`);
  const finding: ConditionInput = {
    type: 'Effective',
    holds: problems.length === 0,
    reason: problems[0]?.obstacle.reason ?? 'NoObstacle',
    message: sentences.join(' ') || 'No early restart has been blocked. The policy applies to pods created after it.',
  };
  return {
    observedGeneration: generation,
    pods: members?.count ?? 0,
    blockedPods: members?.blocked.size ?? 0,
    problems: problems.map(({ obstacle }) => obstacle.reason).join(',') || 'none',
    conditions: toConditions([finding], status?.conditions, generation, now),
  };
}

export function writeStatuses(
  client: KubeClient,
  policies: Iterable<Policy>,
  tracker: Tracker,
  now: Date,
): Promise<void> {
  return forEachSettled(policies, WRITES_AT_ONCE, async (policy) => {
    const status = statusOf(policy, tracker.membersOf(policy.namespace, policy.name), now);
    if (!isDeepStrictEqual(status, policy.status)) await writeStatus(client, BACKOFF_POLICIES, policy, status);
  });
}
