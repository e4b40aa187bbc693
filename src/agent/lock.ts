import { once } from 'node:events';
import fs from 'node:fs';
import { connect, createServer, type Server } from 'node:net';
import { join } from 'node:path';
import type { Clock } from '../runtime/clock.js';
import { hasErrorCode } from './disk.js';

// Longer names are cut short without an error.
const MOST_PATH_BYTES = 103;

/**
 * Lets one agent at a time work on a node. The holder listens on a Unix socket, so the lock dies with it. A live agent
 * that finds it taken says so, and the standby then gives way.
 */
export class Lock {
  private readonly path: string;
  private held?: { server: Server; inode: number };
  private askedAt?: number;

  constructor(
    stateFolder: string,
    private readonly isLiveAgent: boolean,
    private readonly clock: Clock,
  ) {
    this.path = join(stateFolder, 'agent.sock');
    if (Buffer.byteLength(this.path) > MOST_PATH_BYTES) {
      throw new Error(`${this.path} is longer than the ${MOST_PATH_BYTES} bytes that a socket's path may have`);
    }
  }

  /** Two that clear a dead holder's socket together can both listen, but only one has its socket on the disk. */
  get isHeld(): boolean {
    return !!this.held && fs.statSync(this.path, { throwIfNoEntry: false })?.ino === this.held.inode;
  }

  wasAskedForWithin(milliseconds: number): boolean {
    return this.askedAt !== undefined && this.clock.now() - this.askedAt < milliseconds;
  }

  async tryToTake(): Promise<boolean> {
    if (this.isHeld) return true;
    this.release();
    if (await this.isTaken()) return false;
    const server = createServer((caller) => {
      caller.on('error', () => undefined).on('data', () => (this.askedAt = this.clock.now()));
    });
    try {
      await once(server.listen(this.path), 'listening');
    } catch (error) {
      if (hasErrorCode(error, 'EADDRINUSE')) return false;
      throw error;
    }
    this.held = { server, inode: fs.statSync(this.path).ino };
    return true;
  }

  /** Closing a socket removes whatever file has its path, so one that was replaced is only let go of. */
  release(): void {
    if (this.isHeld) this.held?.server.close();
    else this.held?.server.unref();
    this.held = undefined;
  }

  private async isTaken(): Promise<boolean> {
    const socket = connect(this.path).on('error', () => undefined);
    try {
      await once(socket, 'connect');
      socket.end(this.isLiveAgent ? '!' : '');
      return true;
    } catch (error) {
      if (hasErrorCode(error, 'ECONNREFUSED')) fs.rmSync(this.path, { force: true });
      // EAGAIN: the holder is alive, and behind with its callers.
      else if (!hasErrorCode(error, 'ENOENT', 'EAGAIN')) throw error;
      return hasErrorCode(error, 'EAGAIN');
    }
  }
}
