import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runningContainers } from '../../../../src/checkpoint/agent/processes.js';
import { OTHER_UID, scratchFolder, UID } from '../support/pods.js';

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
