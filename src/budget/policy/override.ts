// When waiting is worse than the disruption, an eviction passes whatever the budgets say. It is still charged.
import { truncate } from '../../runtime/text.js';
import type { Node, Taint } from '../../topology/node.js';
import { ALLOW_EVICTION_UNTIL, type Pod } from '../../topology/pod.js';
import type { JudgeView } from './ahead.js';

const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)$/i;

/** NaN unless the text names its offset: a bare time would mean something else on each machine. */
function parseTime(text: string): number {
  return RFC_3339.test(text.trim()) ? Date.parse(text.trim()) : Number.NaN;
}

/** The pattern is `key[=value][:effect]`, as kubectl taint writes it. */
function isMatch(pattern: string, { key, value, effect }: Taint): boolean {
  return [key, `${key}=${value}`, `${key}:${effect}`, `${key}=${value}:${effect}`].includes(pattern);
}

export function byAnnotation({ clock }: JudgeView, text: string | undefined, holder: string): string | undefined {
  if (text === undefined || !(parseTime(text) > clock.wallTime())) return undefined;
  return `${ALLOW_EVICTION_UNTIL}=${truncate(text.trim(), 40)} on ${holder}`;
}

export function byNode(view: JudgeView, { name, annotations, taints }: Node): string | undefined {
  const taint = taints.find((each) => view.passTaints().some((pattern) => isMatch(pattern, each)));
  return (
    byAnnotation(view, annotations[ALLOW_EVICTION_UNTIL], `node ${name}`) ??
    (taint && `the taint ${taint.key} on node ${name}`)
  );
}

export type Override = { cause: string; passesPolicies: boolean };

/** What lets this pod past its budgets. Policies yield only to the administrator, and so only to what is on a node. */
export function overrideOf(view: JudgeView, pod: Pod): Override | undefined {
  const node = view.topology.nodes.named(pod.node ?? '');
  const onNode = node && byNode(view, node);
  const cause = onNode ?? byAnnotation(view, pod.allowEvictionUntil, `pod ${pod.name}`);
  return cause ? { cause, passesPolicies: onNode !== undefined } : undefined;
}

/** For a refusal's message, since whoever wrote the annotation is waiting for it to work. */
export function idleOverrides(view: JudgeView, pod: Pod, isHeldByPolicy: boolean): string[] {
  const onNode = view.topology.nodes.named(pod.node ?? '')?.annotations[ALLOW_EVICTION_UNTIL];
  const notes = Object.entries({ [`pod ${pod.name}`]: pod.allowEvictionUntil, [`node ${pod.node}`]: onNode })
    .filter(([, text]) => text !== undefined && Number.isNaN(parseTime(text)))
    .map(([holder]) => `on ${holder} is ignored: it must be a time such as 2030-01-31T18:00:00Z`);
  if (isHeldByPolicy && overrideOf(view, pod)) notes.push('on a pod passes budgets, and no policy');
  return notes.map((note) => `${ALLOW_EVICTION_UNTIL} ${note}`);
}
