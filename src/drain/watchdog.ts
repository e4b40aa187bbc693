import { spawn } from 'node:child_process';
import type { Writable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import type { Clock } from '../runtime/clock.js';

// Together less than the part of a Lease that is left after a heartbeat.
const SILENCE_SHARE = 0.45;
const GRACE_SHARE = 0.3;
const TICKS = 10;

/** Keeps telling `watchdog-main` which commands run, and that we do. */
export class Watchdog {
  private readonly input: Writable;
  private readonly silenceMs: number;
  /** For each process group, whether we fell silent for so long that it may have been stopped. */
  private readonly groups = new Map<number, boolean>();
  private until = Infinity;
  private callOff?: () => void;

  constructor(
    private readonly clock: Clock,
    leaseMs: number,
  ) {
    this.silenceMs = leaseMs * SILENCE_SHARE;
    const program = fileURLToPath(new URL('watchdog-main.js', import.meta.url));
    const child = spawn(process.execPath, [program, `${leaseMs * GRACE_SHARE}`], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    this.input = child.stdin.on('error', () => undefined);
  }

  watch(group: number): void {
    this.tick();
    this.groups.set(group, false);
    this.tick();
  }

  /** Gives whether it may have stopped the group. */
  forget(group: number): boolean {
    this.tick();
    const wasStopped = this.groups.get(group) === true;
    this.groups.delete(group);
    this.tick();
    return wasStopped;
  }

  close(): void {
    this.callOff?.();
    this.input.end();
  }

  private tick(): void {
    const [deadline, groups] = [this.until, [...this.groups.keys()]];
    this.until = this.clock.wallTime() + this.silenceMs;
    this.input.write(`${JSON.stringify({ until: this.until, groups })}\n`);
    if (this.clock.wallTime() > deadline - this.silenceMs / TICKS)
      for (const group of groups) this.groups.set(group, true);
    this.callOff?.();
    this.callOff = this.clock.after(this.silenceMs / TICKS, () => this.tick());
  }
}
