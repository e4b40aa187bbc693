#!/usr/bin/env node
import { basename } from 'node:path';
import { Command, CommanderError } from 'commander';
import { messageOf } from '../runtime/errors.js';
import { VERSION } from '../runtime/package.js';
import { printable } from '../runtime/text.js';
import { addAdopt } from './adopt.js';
import { addAgent } from './agent.js';
import { addCerts } from './certs.js';
import { addCheck } from './check.js';
import { addCleanup } from './cleanup.js';
import { addDemo } from './demo.js';
import { addDrain } from './drain.js';
import { addExplain } from './explain.js';
import { addSelfTest } from './self-test.js';
import { addServe } from './serve.js';
import { addStatus } from './status.js';

const USAGE_ERROR = 2;

const isPlugin = basename(process.argv[1] ?? '').startsWith('kubectl-');
const program = new Command(isPlugin ? 'kubectl zonewarden' : 'zonewarden')
  .description('Keeps workloads available while a Kubernetes cluster changes.')
  .version(VERSION)
  .exitOverride();
addDemo(program);
addAdopt(program);
addStatus(program);
addExplain(program);
addCheck(program);
addDrain(program);
addServe(program);
addAgent(program);
addCerts(program);
addCleanup(program);
addSelfTest(program);

// A reader such as `head` may leave early, and a terminal may be closed.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE' && error.code !== 'EIO') throw error;
});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : USAGE_ERROR;
  else {
    process.stderr.write(`zonewarden: ${messageOf(error).split('\n').map(printable).join('\n')}\n`);
    process.exitCode ||= 1;
  }
}
// Idle connections and timers would keep the process alive, so exit once the output is out.
process.stdout.write('', () => process.exit());
