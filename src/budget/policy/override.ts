// When waiting is worse than the disruption, an eviction passes whatever the budgets say. It is still charged.
import { truncate } from '../../runtime/text.js';
import type { Taint } from '../../topology/node.js';
import { ALLOW_EVICTION_UNTIL, type Pod } from '../../topology/pod.js';
import type { View } from '../count/snapshot.js';

const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)$/i;

/** NaN unless the text names its offset: a bare time would mean something else on each machine. */
function parseTime(text: string): number {
  return RFC_3339.test(text.trim()) ? Date.parse(text.trim()) : Number.NaN;
}

function annotationsOf({ topology }: View, pod: Pod): { holder: string; text: string }[] {
  const node = topology.nodes.named(pod.node ?? '');
  const candidates = [
    { holder: `pod ${pod.name}`, text: pod.allowEvictionUntil },
    { holder: `node ${pod.node}`, text: node?.annotations[ALLOW_EVICTION_UNTIL] },
  ];
  return candidates.flatMap(({ holder, text }) => (text === undefined ? [] : { holder, text }));
}

/** The pattern is `key[=value][:effect]`, as kubectl taint writes it. */
function isMatch(pattern: string, { key, value, effect }: Taint): boolean {
  return [key, `${key}=${value}`, `${key}:${effect}`, `${key}=${value}:${effect}`].includes(pattern);
}

/** What lets this pod past its budgets, if anything. */
export function overrideOf(view: View, pod: Pod, now: number): string | undefined {
  const annotation = annotationsOf(view, pod).find(({ text }) => parseTime(text) > now);
  if (annotation) return `${ALLOW_EVICTION_UNTIL}=${truncate(annotation.text.trim(), 40)} on ${annotation.holder}`;
  const taints = view.topology.nodes.named(pod.node ?? '')?.taints ?? [];
  const taint = taints.find((candidate) => view.passTaints?.().some((pattern) => isMatch(pattern, candidate)));
  return taint && `the taint ${taint.key} on node ${pod.node}`;
}

/** For a refusal's message, since whoever wrote the annotation is waiting for it to work. */
export function unreadableOverrides(view: View, pod: Pod): string[] {
  return annotationsOf(view, pod)
    .filter(({ text }) => Number.isNaN(parseTime(text)))
    .map(
      ({ holder }) => `${ALLOW_EVICTION_UNTIL} on ${holder} is ignored: it must be a time such as 2030-01-31T18:00:00Z`,
    );
}
