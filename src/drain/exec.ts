import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { within, type Clock } from '../runtime/clock.js';
import type { Watchdog } from './watchdog.js';

const KILL_AFTER_MS = 5000;
// Something that the command left running may hold its output open.
const LAST_OUTPUT_MS = 500;
const LONGEST_LINE = 16_384;

export interface NodeCommand {
  watchdog?: Watchdog;
  /** Asked last, when the watchdog knows of the command. */
  mayStart?: () => boolean;
  command: string;
  node: string;
  environment: NodeJS.ProcessEnv;
  signal: AbortSignal;
  clock: Clock;
  onLine: (line: string) => void;
}

/** The process groups of the commands under way. None may outlive us, or the next run would start a second copy. */
const running = new Set<number>();
process.on('exit', () => running.forEach((group) => signalGroup(group, 'SIGKILL')));

export function signalGroup(group: number, name: NodeJS.Signals): void {
  try {
    process.kill(-group, name);
  } catch {
    // It has just ended.
  }
}

function readLines(stream: Readable, onLine: (line: string) => void): void {
  let partial = '';
  stream.setEncoding('utf8').on('data', (text: string) => {
    const lines = (partial + text).split(/[\r\n]/);
    partial = (lines.at(-1)?.length ?? 0) > LONGEST_LINE ? '' : (lines.pop() ?? '');
    for (const line of lines) if (line) onLine(line);
  });
  stream.on('end', () => partial && onLine(partial));
}

/** Runs the user's command through the shell, and throws unless it succeeds. The node's name is never part of it. */
export async function runCommand(wanted: NodeCommand): Promise<void> {
  const { command, node, environment, signal, clock, onLine, watchdog, mayStart } = wanted;
  signal.throwIfAborted();
  // In a group of its own, so that stopping it also stops what it has started. It begins at our word.
  const child = spawn('/bin/sh', ['-c', 'read -r _ && exec /bin/sh -c "$0" </dev/null', command], {
    detached: true,
    stdio: ['pipe', 'pipe', 'pipe'],
    env: { ...environment, NODE: node, ZONEWARDEN_NODE: node },
  });
  const group = child.pid;
  if (group === undefined) throw (await once(child, 'error'))[0];
  for (const stream of [child.stdout, child.stderr]) readLines(stream, onLine);
  const closed = new Promise<void>((resolve) => child.on('close', () => resolve()));

  running.add(group);
  watchdog?.watch(group);
  const isAllowed = mayStart?.() ?? true;
  child.stdin.on('error', () => undefined).end(isAllowed ? '\n' : '');
  const kill = (name: NodeJS.Signals): void => signalGroup(group, name);
  let spare: (() => void) | undefined;
  const stop = (): void => {
    kill('SIGTERM');
    spare = clock.after(KILL_AFTER_MS, () => kill('SIGKILL'));
  };
  signal.addEventListener('abort', stop);
  try {
    const [code, killedBy] = (await once(child, 'exit')) as [number | null, string | null];
    const wasPaused = watchdog?.forget(group) || !isAllowed;
    const wasStopped = signal.aborted || wasPaused;
    await within(clock, wasStopped ? KILL_AFTER_MS : LAST_OUTPUT_MS, closed, () =>
      wasStopped ? kill('SIGKILL') : undefined,
    );
    // A script that traps the signal may exit with 0, its work half done.
    if (wasStopped) throw new Error(`the command was stopped${wasPaused ? ', since this run had stalled' : ''}`);
    if (code !== 0) throw new Error(`the command ${killedBy ? `was ended by ${killedBy}` : `exited with ${code}`}`);
  } finally {
    running.delete(group);
    spare?.();
    signal.removeEventListener('abort', stop);
  }
}
