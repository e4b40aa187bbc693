import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { waitFor } from '../runtime/clock.js';
import { reapOnExit } from './reaper.js';

export interface Result {
  code: number;
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  input?: string | Buffer;
}

/** In a group of its own, so that Ctrl-C reaches only us and we choose the order of stopping. */
function spawnReaped(program: string, args: readonly string[], options: SpawnOptions): ChildProcess {
  const child = spawn(program, args, { ...options, detached: true });
  if (child.pid !== undefined) child.once('exit', reapOnExit(child.pid));
  return child;
}

export function run(program: string, args: readonly string[], { input, ...options }: RunOptions = {}): Promise<Result> {
  return new Promise((resolve, reject) => {
    const child = spawnReaped(program, args, options);
    const output = { stdout: '', stderr: '' };
    child.stdout?.setEncoding('utf8').on('data', (text: string) => (output.stdout += text));
    child.stderr?.setEncoding('utf8').on('data', (text: string) => (output.stderr += text));
    // A program may exit without reading its input.
    child.stdin?.on('error', () => undefined).end(input);
    child.on('error', reject).on('close', (code) => resolve({ code: code ?? -1, ...output }));
  });
}

/** The program's standard output. */
export async function runOrThrow(program: string, args: readonly string[], options?: RunOptions): Promise<string> {
  const { code, stdout, stderr } = await run(program, args, options);
  if (code !== 0) throw new Error(`${basename(program)} ${args.join(' ')} failed: ${(stderr || stdout).trim()}`);
  return stdout;
}

/** A long-running program, with its output in a log file. */
export class Daemon {
  /** The exit code, or -1 after a signal. */
  readonly exited: Promise<number>;
  private readonly child: ChildProcess;
  private hasExited = false;

  constructor(
    private readonly program: string,
    args: readonly string[],
    env: NodeJS.ProcessEnv,
    private readonly logFile: string,
  ) {
    const log = openSync(logFile, 'a');
    this.child = spawnReaped(program, args, { env, stdio: ['ignore', log, log] });
    closeSync(log);
    this.exited = new Promise<number>((resolve) => {
      this.child.on('exit', (code) => resolve(code ?? -1)).on('error', () => resolve(-1));
    }).finally(() => (this.hasExited = true));
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  log(): string {
    return readFileSync(this.logFile, 'utf8');
  }

  signal(signal: NodeJS.Signals): void {
    this.child.kill(signal);
  }

  async kill(): Promise<void> {
    this.signal('SIGKILL');
    await this.exited;
  }

  /** Waits for a check to pass. If the program exits first or time runs out, the error has the end of its log. */
  async until(what: string, check: () => Promise<unknown>, timeoutMs?: number): Promise<void> {
    const passes = (): Promise<unknown> => {
      if (this.hasExited) throw new Error(`${basename(this.program)} exited while waiting for ${what}`);
      return check().catch(() => false);
    };
    await waitFor(what, passes, timeoutMs).catch((error: Error) => {
      throw new Error(`${error.message}:\n${this.log().split('\n').slice(-12).join('\n')}`);
    });
  }
}
