// Each resize is sent under a field manager whose name holds the count, and the API server keeps that name in the pod's
// managedFields. So the count is stored in the same write as the resize, with no right to change pods' metadata. The
// next resize takes the field over, which removes the old entry.
import type { V1ManagedFieldsEntry } from '@kubernetes/client-node';
import type { Wire } from '../kube/identity.js';

/** A container's latest resize. */
export interface ResizeRecord {
  /** The run whose exit it answered. Runs are numbered by the container's restartCount. */
  run: number;
  failures: number;
  /** On the API server's clock. */
  writtenAt: number;
}

const MANAGER = /^zonewarden-backoff:([a-z0-9-]+):run=(\d{1,10}):failures=(\d{1,10})$/;

export function managerName(container: string, { run, failures }: Pick<ResizeRecord, 'run' | 'failures'>): string {
  return `zonewarden-backoff:${container}:run=${run}:failures=${failures}`;
}

export function resizeRecordOf(
  entries: readonly Wire<V1ManagedFieldsEntry>[],
  container: string,
): ResizeRecord | undefined {
  let latest: ResizeRecord | undefined;
  for (const { manager = '', subresource, time = '' } of entries) {
    const [, name, run, failures] = (subresource === 'resize' && MANAGER.exec(manager)) || [];
    if (name !== container) continue;
    // An older entry stays if it also raised the limit and the newer one did not.
    if (latest && latest.run > Number(run)) continue;
    latest = { run: Number(run), failures: Number(failures), writtenAt: Date.parse(time) || 0 };
  }
  return latest;
}
