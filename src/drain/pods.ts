// What a drain does with each pod. The rules, and their order, are those of kubectl drain.
import { groupBy } from '../runtime/maps.js';
import { listSome } from '../runtime/text.js';
import { isFinished, whyUnschedulable, type Pod, type RawPod } from '../topology/pod.js';

export interface Detail {
  isMirror?: boolean;
  hasEmptyDir?: boolean;
  toleratesCordon?: boolean;
  /** When its grace period ends. */
  deletedAt?: number;
  /** The scheduler's reason for finding it no node. */
  unschedulable?: string;
}

export interface Consent {
  ignoreDaemonsets?: boolean;
  deleteEmptydirData?: boolean;
  force?: boolean;
}

const OBJECTIONS = {
  daemonSet: 'pods of a DaemonSet (--ignore-daemonsets leaves them running)',
  emptyDir: 'pods with emptyDir data (--delete-emptydir-data discards it)',
  unmanaged: 'pods that no controller would replace (--force evicts them)',
};

export type Objection = keyof typeof OBJECTIONS;
export type Treatment = 'evict' | 'leave' | Objection[];

export interface Objector {
  pod: string;
  objection: Objection;
}

const CORDON_TAINT = 'node.kubernetes.io/unschedulable';

export function detailOf({ metadata, spec, status }: RawPod): Detail | undefined {
  const detail = {
    isMirror: metadata?.annotations?.['kubernetes.io/config.mirror'] !== undefined,
    hasEmptyDir: spec?.volumes?.some(({ emptyDir }) => emptyDir),
    toleratesCordon: spec?.tolerations?.some(
      ({ key, effect, value }) => (!key || key === CORDON_TAINT) && (!effect || effect === 'NoSchedule') && !value,
    ),
    deletedAt: Date.parse(metadata?.deletionTimestamp ?? '') || undefined,
    unschedulable: whyUnschedulable({ status }),
  };
  return Object.values(detail).some(Boolean) ? detail : undefined;
}

export function nameOf({ namespace, name }: Pick<Pod, 'namespace' | 'name'>): string {
  return `${namespace}/${name}`;
}

/** `isOrphan` says that the pod's DaemonSet no longer exists. */
export function treatmentOf(pod: Pod, detail: Detail, isOrphan: boolean, consent: Consent): Treatment {
  if (detail.isMirror) return 'leave';
  if (isFinished(pod)) return 'evict';
  if (pod.owner?.kind === 'DaemonSet' && !isOrphan) return consent.ignoreDaemonsets ? 'leave' : ['daemonSet'];
  const objections: Objection[] = [];
  if (detail.hasEmptyDir && !consent.deleteEmptydirData) objections.push('emptyDir');
  if ((!pod.owner || isOrphan) && !consent.force) objections.push('unmanaged');
  return objections.length > 0 ? objections : 'evict';
}

export function describeObjectors(objectors: readonly Objector[]): string {
  return [...groupBy(objectors, ({ objection }) => objection)]
    .map(([objection, group]) => `\n  ${OBJECTIONS[objection]}: ${listSome(group.map(({ pod }) => pod))}`)
    .join('');
}
