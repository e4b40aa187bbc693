import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Command } from 'commander';
import { packagePath } from '../runtime/package.js';
import { exitCodeFor, interruption } from './signals.js';
import { standardScreen } from './terminal.js';
import { toolchainFromEnvironment } from './toolchain.js';

async function run({ keep }: { keep?: boolean }): Promise<void> {
  if (!existsSync(packagePath('dist/sandbox')))
    throw new Error('the image has no demo. Run `npm run demo` in a checkout');
  const signal = interruption();
  const interrupted = once(signal, 'abort').then(() => undefined);
  const screen = standardScreen();
  const { findPrograms } = await import('../sandbox/programs.js');
  const { Sandbox } = await import('../sandbox/sandbox.js');
  const { runDemo } = await import('../sandbox/demo.js');
  try {
    const programs = await Promise.race([findPrograms(toolchainFromEnvironment()), interrupted]);
    if (!programs) throw new Error('interrupted');
    screen.say('Starting etcd, the API server, the controller manager and the scheduler...');
    const sandbox = await Sandbox.start(programs, signal);
    try {
      const mostZonesDown = await Promise.race([runDemo(sandbox, screen), interrupted]);
      if (mostZonesDown === undefined) throw new Error('interrupted');
      process.exitCode = mostZonesDown > 1 ? 1 : 0;
      if (!keep) return;
      screen.say(`\nThe cluster stays up until Ctrl-C. In another terminal:\n`);
      screen.say(
        `  export KUBECONFIG=${sandbox.controlPlane.kubeconfig}\n  export PATH=${dirname(programs.kubectl)}:$PATH\n  kubectl get zdb -A`,
      );
      screen.say('\ndocs/tutorial.md goes on from here.');
      await interrupted;
    } finally {
      await sandbox.stop();
    }
  } catch (error) {
    if (!signal.aborted) throw error;
    process.exitCode = exitCodeFor(signal.reason);
  }
}

export function addDemo(program: Command): void {
  program
    .command('demo')
    .description('Drain every node of a three-zone cluster at once, on a throwaway control plane on this machine.')
    .option('--keep', 'leave the cluster up until Ctrl-C, and print its kubeconfig')
    .action(run);
}
