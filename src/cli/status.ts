import type { Command } from 'commander';
import { pause, systemClock } from '../runtime/clock.js';
import { withClusterFlags, withNamespaceFlag, withOutputFlag, type ClusterFlags } from './flags.js';
import { interruption } from './signals.js';
import { standardScreen } from './terminal.js';

interface Flags extends ClusterFlags {
  allNamespaces?: boolean;
  watch?: boolean;
  output: 'text' | 'json';
}

const REDRAW_MS = 200;

async function run(name: string | undefined, flags: Flags): Promise<void> {
  const { userClient } = await import('./cluster.js');
  const { StatusView } = await import('../inspect/status-view.js');
  const screen = standardScreen();
  const { client, namespace } = userClient(flags);
  const view = await StatusView.take(client, systemClock, flags.allNamespaces ? undefined : namespace, name);
  const where = flags.allNamespaces ? 'any namespace' : `namespace ${namespace}`;

  let shown = '';
  const show = (): void => {
    const { report, lines } = view.draw(screen, `No ZoneDisruptionBudget in ${where}.`);
    if (name && report.budgets.length === 0 && !flags.watch) throw new Error(`there is no budget ${name} in ${where}`);
    const json = JSON.stringify(report, null, flags.watch ? undefined : 2);
    // Off a terminal, the whole picture is printed again when more than the time has changed.
    if (flags.output === 'text' && flags.watch && screen.isLive) screen.draw(lines);
    else if (json !== shown) screen.say(flags.output === 'json' ? json : `${shown ? '\n' : ''}${lines.join('\n')}`);
    shown = json;
  };
  show();
  if (!flags.watch) return;

  view.follow();
  for (const signal = interruption(); !signal.aborted; await pause(systemClock, REDRAW_MS, signal)) {
    await view.refresh();
    show();
  }
}

export function addStatus(program: Command): void {
  withOutputFlag(withNamespaceFlag(withClusterFlags(program.command('status'))))
    .description(
      "Show each budget's zones: what is down, for how long, what may go next, and past drains. Also rollouts.",
    )
    .argument('[budget]', 'show only the budgets of this name, with their whole history')
    .option('-A, --all-namespaces', 'show the budgets of every namespace')
    .option('-w, --watch', 'keep the picture current until Ctrl-C')
    .action(run);
}
