// Runs inside the rig and offers its API server on a Unix socket, which reaches across network namespaces.
import { rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';

const [socket] = process.argv.slice(2);
rmSync(socket, { force: true });
createServer((caller) => {
  pipeline(caller, connect({ host: '127.0.0.1', port: 6443, noDelay: true }), caller, () => caller.destroy());
}).listen(socket);
