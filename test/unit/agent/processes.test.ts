import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bootId, runningContainers } from '../../../src/agent/processes.js';
import { OTHER_UID, scratchFolder, UID } from './support/pods.js';

const mount = (uid: string, name: string) => `9 8 8:1 /var/lib/kubelet/pods/${uid}/containers/${name}/1f /dev/t rw\n`;

test('containers are found under either cgroup driver, and a sandbox or a bystander is none', () => {
  const proc = scratchFolder();
  const processes = [
    [`4:memory:/kubepods/burstable/pod${UID}/1f\n0::/\n`, mount(UID, 'main')],
    [`0::/../../kubepods-pod${UID.replaceAll('-', '_')}.slice/cri-containerd-2e.scope\n`, mount(UID, 'sidecar')],
    [`0::/kubepods/pod${OTHER_UID}/pause\n`, '1 0 0:1 / / rw\n'],
    ['0::/system.slice/kubelet.service\n', mount(OTHER_UID, 'main')],
    [],
  ];
  for (const [pid, [cgroup, mountinfo]] of processes.entries()) {
    fs.mkdirSync(join(proc, `${pid}`));
    if (cgroup) fs.writeFileSync(join(proc, `${pid}`, 'cgroup'), cgroup);
    if (mountinfo) fs.writeFileSync(join(proc, `${pid}`, 'mountinfo'), mountinfo);
  }
  expect(runningContainers(proc, new Set([UID, OTHER_UID]))).toEqual(new Map([[UID, new Set(['main', 'sidecar'])]]));
});

test('a boot is told by the kernel and by the start of the first process', () => {
  const proc = scratchFolder();
  for (const folder of ['1', 'sys/kernel/random']) fs.mkdirSync(join(proc, folder), { recursive: true });
  fs.writeFileSync(join(proc, 'sys/kernel/random/boot_id'), 'abc\n');
  fs.writeFileSync(join(proc, '1/stat'), '1 (in) it) S 0 1 1 0 -1 4194560 9 8 7 6 5 4 3 2 20 0 1 0 4242 1000 99\n');
  expect(bootId(proc)).toBe('abc/4242');
});
