import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../kube/client.js';
import type { Collection } from '../kube/collection.js';
import { toConditions, type ConditionInput } from '../kube/conditions.js';
import { excessAmong } from '../kube/limits.js';
import { BACKOFF_POLICIES } from '../kube/resources.js';
import { matches } from '../kube/selector.js';
import { writeStatus } from '../kube/status.js';
import type { Clock } from '../runtime/clock.js';
import { forEachSettled, Passes } from '../runtime/concurrency.js';
import { FairShare } from '../runtime/fair-share.js';
import { groupBy } from '../runtime/maps.js';
import { listSome, naturally } from '../runtime/text.js';
import { isLeaving, type Pod } from '../topology/pod.js';
import { type Topology } from '../topology/topology.js';
import { describeObstacle, type Obstacle } from './obstacle.js';
import type { Policy, PolicyStatus } from './schema.js';
import type { Members, Tracker } from './tracker.js';

const WRITES_AT_ONCE = 4;
// Of the event loop's time, for one namespace.
const SHARE = 0.02;
const LIMITED_FOR_MS = 120_000;

interface Gap {
  reason: string;
  sentence: string;
}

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

/** What keeps a policy from having effect, though no restart is blocked. */
function gapsOf(policy: Policy, uncovered: readonly Pod[], members: Members | undefined, now: number): Gap[] {
  const selected = groupBy(
    uncovered.filter(({ labels }) => matches(policy.spec.selector, labels)),
    ({ owner }) => owner?.kind === 'Node',
  );
  const gap = (reason: string, pods: Pod[] | undefined, text: string): Gap[] =>
    pods ? [{ reason, sentence: `${listSome(pods.map(({ name }) => name).sort(naturally))}: ${text}.` }] : [];
  const isLimited = now - (members?.limitedAt ?? -Infinity) < LIMITED_FOR_MS;
  return [
    ...gap(
      'StaticPod',
      selected.get(true),
      'a policy cannot reach a static pod. Annotate its manifest, and let the agent restart it',
    ),
    ...gap(
      'NotAnnotated',
      selected.get(false),
      'the pod is older than the policy, or missed the webhook. Restart or annotate it',
    ),
    ...(isLimited
      ? [
          {
            reason: 'NodeLimit',
            sentence: "A node's limit sets the pace. See the chart's backoff.restartsPerNodePerMinute.",
          },
        ]
      : []),
  ];
}

/** Holds nothing that changes with each restart, so a policy at work is not rewritten. */
function statusOf(
  { generation, status }: Policy,
  members: Members | undefined,
  gaps: readonly Gap[],
  now: Date,
  excess?: string,
): PolicyStatus {
  const problems: Gap[] = [
    ...problemsOf(members).map(({ obstacle, pods }) => ({
      reason: obstacle.reason,
      sentence: `${listSome(pods)}: ${describeObstacle(obstacle)}.`,
    })),
    ...gaps,
  ];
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
  client: KubeClient,
  policies: Collection<Policy>,
  tracker: Tracker,
  topology: Topology,
  clock: Clock,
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
        const gaps = excess ? [] : gapsOf(policy, uncovered, members, clock.now());
        return { policy, status: statusOf(policy, members, gaps, now, excess) };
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
