import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';

// Reads "+thing" and "-thing" lines until its input closes, which happens however this process ends, even by SIGKILL.
// Then it kills the process groups and removes the folders that are still listed.
const SCRIPT = `
const listed = new Set();
require('node:readline')
  .createInterface({ input: process.stdin })
  .on('line', (line) => listed[line[0] === '+' ? 'add' : 'delete'](JSON.parse(line.slice(1))))
  .on('close', () => {
    for (const pid of listed) if (typeof pid === 'number') try { process.kill(-pid, 'SIGKILL'); } catch {}
    for (const path of listed) if (typeof path === 'string') require('node:fs').rmSync(path, { recursive: true, force: true, maxRetries: 10 });
  });
`;

let input: Socket | undefined;

function startReaper(): Socket {
  const reaper = spawn(process.execPath, ['-e', SCRIPT], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: {},
  });
  reaper.unref();
  return (reaper.stdin as Socket).unref();
}

/** Has a process group killed, or a folder removed, when this process ends. The result calls that off. */
export function reapOnExit(processGroupOrFolder: number | string): () => void {
  const pipe = (input ??= startReaper());
  pipe.write(`+${JSON.stringify(processGroupOrFolder)}\n`);
  return () => void pipe.write(`-${JSON.stringify(processGroupOrFolder)}\n`);
}
