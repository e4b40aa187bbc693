import { isDeepStrictEqual } from 'node:util';
import type { Collection } from '../kube/collection.js';
import { toConditions, type ConditionInput } from '../kube/conditions.js';
import { excessAmong } from '../kube/limits.js';
import { BACKOFF_POLICIES } from '../kube/resources.js';
import { matches } from '../kube/selector.js';
import { writeStatus } from '../kube/status.js';
import { forEachSettled, Passes } from '../runtime/concurrency.js';
import { FairShare } from '../runtime/fair-share.js';
import { groupBy } from '../runtime/maps.js';
import { listSome, naturally } from '../runtime/text.js';
import { isLeaving, type Pod } from '../topology/pod.js';
import type { BackoffContext } from './context.js';
import { describeObstacle } from './obstacle.js';
import type { Policy, PolicyStatus } from './schema.js';
import type { Members } from './tracker.js';

const WRITES_AT_ONCE = 4;
// Of the event loop's time, for one namespace.
const SHARE = 0.02;
const LIMITED_FOR_MS = 120_000;

interface Problem {
  reason: string;
  sentence: string;
}

const NODE_LIMIT: Problem = {
  reason: 'NodeLimit',
  sentence: "A node's limit sets the pace. See the chart's backoff.restartsPerNodePerMinute.",
};
const STATIC_POD = 'a policy cannot reach a static pod. Annotate its manifest, and let the agent restart it';
const NOT_ANNOTATED = 'the pod is older than the policy, or missed the webhook. Restart or annotate it';

function problemOf(reason: string, pods: readonly Pod[], text: string): Problem {
  return { reason, sentence: `${listSome([...new Set(pods.map(({ name }) => name))].sort(naturally))}: ${text}.` };
}

/** One for each reason why a restart is blocked, and then whatever else keeps the policy from having effect. */
function problemsOf(policy: Policy, uncovered: readonly Pod[], members: Members | undefined, now: number): Problem[] {
  const found = [...(members?.blocked ?? [])]
    .flatMap(({ pod, loops }) => [...loops.values()].flatMap(({ blocked }) => (blocked ? [{ ...blocked, pod }] : [])))
    .sort((left, right) => naturally(left.pod.name, right.pod.name));
  const problems = [...groupBy(found, ({ obstacle }) => obstacle.reason)]
    .sort(([left], [right]) => naturally(left, right))
    .map(([reason, group]) => {
      const pods = group.map(({ pod }) => pod);
      return problemOf(reason, pods, describeObstacle(group[0]?.obstacle ?? { reason }));
    });
  const selected = uncovered.filter(({ labels }) => matches(policy.spec.selector, labels));
  const staticPods = selected.filter(({ owner }) => owner?.kind === 'Node');
  const others = selected.filter(({ owner }) => owner?.kind !== 'Node');
  if (staticPods.length > 0) problems.push(problemOf('StaticPod', staticPods, STATIC_POD));
  if (others.length > 0) problems.push(problemOf('NotAnnotated', others, NOT_ANNOTATED));
  if (now - (members?.limitedAt ?? -Infinity) < LIMITED_FOR_MS) problems.push(NODE_LIMIT);
  return problems;
}

/** Holds nothing that changes with each restart, so a policy at work is not rewritten. */
function statusOf(
  { generation, status }: Policy,
  members: Members | undefined,
  problems: readonly Problem[],
  now: Date,
  excess?: string,
): PolicyStatus {
  const sentences = problems.map(({ sentence }) => sentence);
  const finding: ConditionInput = excess
    ? { type: 'Effective', holds: false, reason: 'OverLimit', message: `New pods get no policy: ${excess}.` }
    : {
        type: 'Effective',
        holds: problems.length === 0,
        reason: problems[0]?.reason ?? 'NoObstacle',
        message:
          sentences.join(' ') || 'No early restart has been blocked. The policy applies to pods created after it.',
      };
  return {
    observedGeneration: generation,
    pods: members?.count ?? 0,
    blockedPods: members?.blocked.size ?? 0,
    problems: excess ? 'OverLimit' : problems.map(({ reason }) => reason).join(',') || 'none',
    conditions: toConditions([finding], status?.conditions, generation, now),
  };
}

/** Gives the controller's pass. */
export function statusWriter(
  { client, clock, topology, tracker }: BackoffContext,
  policies: Collection<Policy>,
): () => Promise<void> {
  const passes = new Passes(clock);
  const share = new FairShare(clock, SHARE);
  const report = (namespace: string): Promise<void> => {
    const excess = excessAmong(BACKOFF_POLICIES, policies.in(namespace));
    const now = new Date(clock.wallTime());
    const uncovered = [...topology.pods.in(namespace).values()].filter(
      (pod) => !tracker.isAnnotated(pod) && !isLeaving(pod) && !pod.runsToCompletion,
    );
    const due = [...policies.in(namespace).values()]
      .map((policy) => {
        const members = tracker.membersOf(namespace, policy.name);
        const problems = excess ? [] : problemsOf(policy, uncovered, members, clock.now());
        return { policy, status: statusOf(policy, members, problems, now, excess) };
      })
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
