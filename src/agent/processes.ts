import fs from 'node:fs';
import { join } from 'node:path';
import { entryOf } from '../runtime/maps.js';
import { hasErrorCode } from './disk.js';

// systemd's cgroups have underscores in the UID, and a static pod's has no hyphens.
const POD_CGROUP = /pod([0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12})/g;
const START_TIME_FIELD = 19;

function readOfProcess(path: string): string {
  try {
    return fs.readFileSync(path, 'utf8');
  } catch (error) {
    // It has exited, or is a zombie.
    if (hasErrorCode(error, 'ENOENT', 'ESRCH', 'EINVAL')) return '';
    throw error;
  }
}

/**
 * The names of the running containers of these pods, from the host's /proc. A process's cgroup names its pod, and the
 * kubelet mounts `<uid>/containers/<name>/<id>` into each container for its termination message. This works with any
 * runtime, and needs neither the runtime's socket nor the kubelet's API, which asks the API server who may call it.
 */
export function runningContainers(procFolder: string, uids: ReadonlySet<string>): Map<string, Set<string>> {
  const running = new Map<string, Set<string>>();
  for (const pid of fs.readdirSync(procFolder).filter((name) => /^\d+$/.test(name))) {
    const cgroups = [...readOfProcess(join(procFolder, pid, 'cgroup')).matchAll(POD_CGROUP)];
    const uid = cgroups.map((match) => match[1]?.replaceAll('_', '-') ?? '').find((each) => uids.has(each));
    if (!uid) continue;
    const mounts = readOfProcess(join(procFolder, pid, 'mountinfo'));
    const name = new RegExp(`/${uid}/containers/([^/ ]+)/`).exec(mounts)?.[1];
    if (name) entryOf(running, uid, () => new Set()).add(name);
  }
  return running;
}

/** A node that is itself a container restarts under the same kernel, so the start of its first process counts too. */
export function bootId(procFolder: string): string {
  const kernel = readOfProcess(join(procFolder, 'sys/kernel/random/boot_id')).trim();
  const fieldsAfterName = readOfProcess(join(procFolder, '1/stat')).split(') ').at(-1)?.split(' ');
  return `${kernel}/${fieldsAfterName?.[START_TIME_FIELD] ?? ''}`;
}
