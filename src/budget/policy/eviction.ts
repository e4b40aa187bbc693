// What the judge is asked.
import { isAtLeast } from '../../kube/identity.js';
import type { UnknownFleet } from '../../topology/fleet.js';
import type { OwnerSize } from '../../topology/owner-reader.js';
import { isLeaving, type Pod } from '../../topology/pod.js';
import type { Snapshot } from '../count/snapshot.js';
import type { Budget } from '../schema.js';
import { isListed, type User } from '../subjects.js';
import type { Ahead, JudgeView } from './ahead.js';

export interface Eviction {
  namespace: string;
  name: string;
  isDryRun: boolean;
  requestedBy?: string;
  wantsSteadyWording?: boolean;
  /** Set for a plain DELETE. Only the budgets that list this user may refuse it, and no built-in budget does. */
  deletedBy?: User;
  preconditions?: { uid?: string; resourceVersion?: string };
}

/** Whether the eviction takes nothing that is in service: the pod is on its way out, or the API server will refuse. */
export function isHarmless(pod: Pod, { preconditions: { uid, resourceVersion = '' } = {} }: Eviction): boolean {
  if (isLeaving(pod) || (uid !== undefined && uid !== pod.uid)) return true;
  return /^[1-9]\d*$/.test(resourceVersion) && !isAtLeast(resourceVersion, pod.resourceVersion);
}

export function judges({ namespace, spec }: Budget, deletedBy: User | undefined): boolean {
  return !deletedBy || isListed(deletedBy, spec.guardDeletes, namespace);
}

export interface Ask {
  /**
   * `cordon` and `command` are a drain's steps on the pod's node, which no built-in budget sees. If the pod is not in
   * service there, it only speaks for its budgets and policies. A node that was emptied in a window may have its
   * command after it.
   */
  as: 'evict' | 'delete' | 'cordon' | 'command';
  deletedBy?: User;
  ahead?: Ahead;
  /** The API server does not ask Zonewarden, so only built-in budgets hold. */
  isUnguarded?: boolean;
  /** What the webhook has just read, which outranks the view. */
  liveOwner?: OwnerSize;
  unreadFleet?: UnknownFleet;
  canOverlap?: boolean;
}

export interface Case extends Ask {
  view: JudgeView;
  pod: Pod;
  snapshot: Snapshot;
  ahead: Ahead;
  isLost: boolean;
  isReplacing: boolean;
}

export function askOf({ deletedBy }: Eviction): Ask {
  return { as: deletedBy ? 'delete' : 'evict', deletedBy };
}
