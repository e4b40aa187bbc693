import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../kube/client.js';
import type { Collection } from '../kube/collection.js';
import { toConditions, type ConditionInput } from '../kube/conditions.js';
import { excessAmong } from '../kube/limits.js';
import { BACKOFF_POLICIES } from '../kube/resources.js';
import { writeStatus } from '../kube/status.js';
import type { Clock } from '../runtime/clock.js';
import { forEachSettled, Passes } from '../runtime/concurrency.js';
import { FairShare } from '../runtime/fair-share.js';
import { groupBy } from '../runtime/maps.js';
import { listSome, naturally } from '../runtime/text.js';
import { describeObstacle, type Obstacle } from './obstacle.js';
import type { Policy, PolicyStatus } from './schema.js';
import type { Members, Tracker } from './tracker.js';

const WRITES_AT_ONCE = 4;
// Of the event loop's time, for one namespace.
const SHARE = 0.02;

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
function statusOf(
  { generation, status }: Policy,
  members: Members | undefined,
  now: Date,
  excess?: string,
): PolicyStatus {
  const problems = problemsOf(members);
  const sentences = problems.map(({ obstacle, pods }) => `${listSome(pods)}: ${describeObstacle(obstacle)}.`);
  const finding: ConditionInput = excess
    ? { type: 'Effective', holds: false, reason: 'OverLimit', message: `New pods get no policy: ${excess}.` }
    : {
        type: 'Effective',
        holds: problems.length === 0,
        reason: problems[0]?.obstacle.reason ?? 'NoObstacle',
        message:
          sentences.join(' ') || 'No early restart has been blocked. The policy applies to pods created after it.',
      };
  return {
    observedGeneration: generation,
    pods: members?.count ?? 0,
    blockedPods: members?.blocked.size ?? 0,
    problems: excess ? 'OverLimit' : problems.map(({ obstacle }) => obstacle.reason).join(',') || 'none',
    conditions: toConditions([finding], status?.conditions, generation, now),
  };
}

/** Gives the controller's pass. */
export function statusWriter(
  client: KubeClient,
  policies: Collection<Policy>,
  tracker: Tracker,
  clock: Clock,
): () => Promise<void> {
  const passes = new Passes(clock);
  const share = new FairShare(clock, SHARE);
  const report = (namespace: string): Promise<void> => {
    const excess = excessAmong(BACKOFF_POLICIES, policies.in(namespace));
    const now = new Date(clock.wallTime());
    const due = [...policies.in(namespace).values()]
      .map((policy) => ({ policy, status: statusOf(policy, tracker.membersOf(namespace, policy.name), now, excess) }))
      .filter(({ policy, status }) => !isDeepStrictEqual(status, policy.status));
    return forEachSettled(due, WRITES_AT_ONCE, ({ policy, status }) =>
      writeStatus(client, BACKOFF_POLICIES, policy, status),
    );
  };
  return () =>
    passes.over(policies.namespaces(), (namespace) =>
      share.restMs(namespace) > 0 ? undefined : share.spend(namespace, () => report(namespace)),
    );
}
