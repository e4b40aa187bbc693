import { Type } from 'typebox';
import type { AdmissionRequest, Outcome } from '../feature/admission.js';
import { annotationPatch } from '../feature/annotation-patch.js';
import { matches } from '../kube/selector.js';
import { validator } from '../runtime/validation.js';
import { isMeantToFinish, isMirror, optsOut } from './marks.js';
import type { CheckpointSettings } from './settings.js';

const Strings = Type.Optional(Type.Union([Type.Record(Type.String(), Type.String()), Type.Null()]));
const policy = { restartPolicy: Type.Optional(Type.String()) };
const parsePod = validator(
  Type.Object({
    metadata: Type.Object({ labels: Strings, annotations: Strings }),
    spec: Type.Optional(Type.Object({ ...policy, containers: Type.Optional(Type.Array(Type.Object(policy))) })),
  }),
  "the review's pod",
);

function untouched(reason: string): Outcome {
  return { verdict: 'allowed', reason };
}

/** Marks a new pod for a checkpoint. It checks all that the chart's selectors do, since those can be edited. */
export function markPod(request: AdmissionRequest, settings: CheckpointSettings): Outcome {
  const isPod = (request.resource?.resource ?? 'pods') === 'pods' && (request.kind?.kind ?? 'Pod') === 'Pod';
  if (!isPod || request.subResource || request.operation !== 'CREATE') return untouched('NotANewPod');
  if (!settings.namespaces.includes(request.namespace ?? '')) return untouched('OtherNamespace');

  const { metadata, spec } = parsePod(request.object);
  const { labels, annotations } = metadata;
  if (isMeantToFinish(spec)) return untouched('MeantToFinish');
  if (isMirror(annotations ?? {})) return untouched('MirrorPod');
  if (!settings.selectors.some((selector) => matches(selector, labels ?? {}))) return untouched('NotSelected');
  if (optsOut(annotations ?? {}, settings.annotationKeys)) return untouched('OptedOut');

  const patch = annotationPatch(annotations, Object.fromEntries(settings.annotationKeys.map((key) => [key, 'true'])));
  return patch.length > 0 ? { verdict: 'allowed', reason: 'Marked', patch } : untouched('AlreadyMarked');
}
