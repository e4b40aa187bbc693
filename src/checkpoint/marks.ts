import { labelValue, type Labels } from '../kube/selector.js';

export const DEFAULT_NAMESPACES = ['kube-system'];
export const DEFAULT_KEYS = ['checkpointer.alpha.coreos.com/checkpoint', 'node.kubernetes.io/bootstrap-checkpoint'];

export function isMirror(annotations: Labels): boolean {
  return labelValue(annotations, 'kubernetes.io/config.mirror') !== undefined;
}

export function optsOut(annotations: Labels, keys: readonly string[]): boolean {
  return keys.some((key) => annotations[key] === 'false');
}

/** Whether the annotations ask for a checkpoint. */
export function isMarked(annotations: Labels, keys: readonly string[]): boolean {
  return !isMirror(annotations) && !optsOut(annotations, keys) && keys.some((key) => annotations[key] === 'true');
}

/** In an outage nobody can tell such a pod that has finished from one that has died, so a copy might run it twice. */
export function isMeantToFinish(
  spec: { restartPolicy?: string; containers?: { restartPolicy?: string }[] } = {},
): boolean {
  return [spec, ...(spec.containers ?? [])].some(({ restartPolicy = 'Always' }) => restartPolicy !== 'Always');
}
