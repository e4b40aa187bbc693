import { ANNOTATION_OF } from '../../dist/backoff/annotations.js';
import { code, table } from './markdown.mjs';
import { foundInSource, requireSame } from './source.mjs';

const PREFIX = 'zonewarden.io/';

const YOURS = [
  [
    'allow-eviction-until',
    'annotation',
    'pod, node',
    'Until this RFC 3339 time, evictions [pass whatever the budgets say](../budgets.md#when-waiting-is-worse).',
  ],
  [
    'fail-closed',
    'label',
    'namespace',
    'With `true`, evictions [fail while Zonewarden is unreachable](../operations.md#when-zonewarden-is-unreachable). With `false` they pass, whatever its budgets.',
  ],
  [
    'checks',
    'label',
    'Secret',
    'With `true`, [a check may send it](../checks.md#credentials) without a grant by name.',
  ],
  ['surge', 'label', 'namespace', 'The [mode of the surge rules](../surge.md#settings) there.'],
  ['allow-RULE', 'annotation', 'workload', '[Waives a surge rule](../surge.md#settings). The value is the reason.'],
  ...Object.entries(ANNOTATION_OF).map(([field, key]) => [
    key.slice(PREFIX.length),
    'annotation',
    'pod',
    `As [\`${field}\`](../backoff.md#fields-and-annotations) in a BackoffPolicy.`,
  ]),
  [
    'hand-back',
    'annotation',
    'pod',
    'With `true`, a [checkpoint copy](../checkpoints.md) gives way to this pod although it has failed.',
  ],
];

const OURS = [
  [
    'autoscaler-hints',
    'annotation',
    'node',
    "Which of the [autoscalers' annotations](../autoscalers.md) are Zonewarden's.",
  ],
  ['drain', 'annotation', 'node', 'The progress of an [unfinished drain](../drain.md#running-it-again).'],
  ['drain-holder', 'annotation', 'node', 'The [drain that has the node](../drain.md#one-drain-at-a-time).'],
  [
    'guarded',
    'label',
    'namespace',
    'It has a promise to keep, and so [fails closed](../operations.md#when-zonewarden-is-unreachable).',
  ],
  ['backstop', 'label', 'PodDisruptionBudget', 'It is a [backstop](../backstop.md).'],
  ['released', 'label', 'pod', 'Its eviction is approved, so its backstop does not select it.'],
  [
    'eviction-asked',
    'label',
    'pod',
    'Someone wants it evicted, and it is to be [replaced first](../replace-first.md).',
  ],
  ['eviction-asked-at', 'annotation', 'pod', 'When that was last asked for.'],
  ['replacement', 'annotation', 'pod', 'The pod that is to replace it.'],
  ['replacement-stuck', 'annotation', 'pod', 'Why that is no longer waited for.'],
  ['replacing', 'label', 'pod', 'It has left its ReplicaSet, and serves until its replacement does.'],
  ['surge-repair', 'annotation', 'workload', 'What [repair mode](../surge.md#repair-mode) changed, and why.'],
  ['backoff-policy', 'annotation', 'pod', 'The BackoffPolicy that its back-off annotations came from.'],
  ['checkpoint-of', 'label', 'static pod', 'The UID of the pod that it is a copy of.'],
  ['written-by', 'annotation', 'static pod', 'The agent wrote this manifest, and so may remove it.'],
  ['standby', 'annotation', "agent's pod", "The manifest of the agent's standby."],
  ['self-test', 'label', 'PodTemplate', 'It is the dry run of `helm test`.'],
  ['steady-wording', 'annotation', 'Eviction', 'Asks for a refusal with no durations in it.'],
];

export function annotationsPage() {
  const described = new Set([...YOURS, ...OURS].map(([name]) => PREFIX + name.replace('RULE', '')));
  requireSame('annotations and labels', described, foundInSource(/zonewarden\.io\/(?!v1)[-a-z]+/g));
  const tableOf = (rows) =>
    table(
      ['Key', 'Kind', 'On', 'Meaning'],
      rows.map(([name, ...rest]) => [code(PREFIX + name), ...rest]),
    );
  return [
    '# Annotations and labels',
    '## You set these',
    tableOf(YOURS),
    'The keys that mark a pod for a checkpoint are the [chart value](values.md) `checkpoint.annotationKeys`.',
    '## Zonewarden sets these',
    tableOf(OURS),
  ];
}
