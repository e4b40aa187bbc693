// The kubelet's folder of container logs: `<namespace>_<pod>_<uid>/<container>/<attempt>.log`.
import fs from 'node:fs';
import { join } from 'node:path';
import { ifPresent, namesIn } from './disk.js';
import { allContainers, type RawPod } from './pod.js';

const TAIL_BYTES = 16_384;
const CLASH =
  /address (already )?in use|EADDRINUSE|resource temporarily unavailable|(is|already) locked|(acquire|obtain) (\w+ )?lock/i;

export function logFolderOf(root: string, pod: NonNullable<RawPod['metadata']>, container: string): string {
  return join(root, `${pod.namespace}_${pod.name}_${pod.uid}`, container);
}

/** Whether a container of this static pod has had two runs since then. The kubelet adds the node's name to the pod's. */
export function hasRestartedSince(root: string, { metadata, spec }: RawPod, since: number): boolean {
  const pods = namesIn(root).filter((name) => name.startsWith(`${metadata?.namespace}_${metadata?.name}-`));
  const isRecent = (path: string): boolean =>
    path.endsWith('.log') && (fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0) > since;
  return pods
    .flatMap((pod) => allContainers(spec).map(({ name }) => join(root, pod, name)))
    .some((folder) => namesIn(folder).filter((name) => isRecent(join(folder, name))).length > 1);
}

function tailOf(path: string): string | undefined {
  const descriptor = ifPresent(() => fs.openSync(path, 'r'));
  if (descriptor === undefined) return undefined;
  try {
    const buffer = Buffer.alloc(TAIL_BYTES);
    const from = Math.max(0, fs.fstatSync(descriptor).size - TAIL_BYTES);
    return buffer.toString('utf8', 0, fs.readSync(descriptor, buffer, 0, TAIL_BYTES, from));
  } finally {
    fs.closeSync(descriptor);
  }
}

/**
 * Why a pod that runs beside a copy does not stay up. A sound one fails on the copy's port or lock, which only its log
 * can tell from a fault of its own. `none`: it has not failed yet. Undefined if there is no log to tell by.
 */
export function faultOf(root: string, { metadata = {}, status }: RawPod): 'clash' | 'own' | 'none' | undefined {
  const faults = (status?.containerStatuses ?? []).map(({ name, restartCount, state }) => {
    const folder = logFolderOf(root, metadata, name);
    if (namesIn(folder).length === 0) return undefined;
    const tails = [restartCount, restartCount - 1].map((attempt) => tailOf(join(folder, `${attempt}.log`)) ?? '');
    if (tails.some((tail) => CLASH.test(tail))) return 'clash';
    return state?.running || (restartCount === 0 && !state?.terminated) ? 'none' : 'own';
  });
  // The other containers of a pod may fail for want of the one that clashes.
  return (['clash', 'own', 'none'] as const).find((fault) => faults.includes(fault));
}
