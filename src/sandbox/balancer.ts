import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { LOOPBACK } from './ports.js';

/** Stands in for a Service: hands each new connection to the next port that accepts it. */
export class Balancer {
  private readonly server = createServer({ noDelay: true }, (socket) => this.accept(socket));
  private readonly sockets = new Set<Socket>();
  private turn = 0;

  constructor(private readonly targets: () => readonly number[]) {}

  async listen(port: number): Promise<void> {
    await once(this.server.listen({ port, host: LOOPBACK, backlog: 4096 }), 'listening');
  }

  close(): void {
    this.server.close();
    for (const socket of this.sockets) socket.destroy();
  }

  private accept(caller: Socket): void {
    this.sockets.add(caller.on('error', () => undefined).on('close', () => this.sockets.delete(caller)));
    const targets = this.targets();
    const first = this.turn++ % Math.max(1, targets.length);
    this.forward(caller, [...targets.slice(first), ...targets.slice(0, first)]);
  }

  private forward(caller: Socket, [port, ...others]: readonly number[]): void {
    if (port === undefined) return void caller.destroy();
    const tryNext = (): void => this.forward(caller, others);
    const target = connect({ port, host: LOOPBACK, noDelay: true }).once('error', tryNext);
    target.once('connect', () => {
      target.off('error', tryNext).on('error', () => caller.destroy());
      caller.on('close', () => target.destroy());
      caller.pipe(target).pipe(caller);
    });
  }
}
