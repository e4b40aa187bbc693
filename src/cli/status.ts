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
  const [{ userClient }, { Observation, reportBudgets }, { drawBudgets }, { describeRun, runsAmong }] =
    await Promise.all([
      import('./cluster.js'),
      import('../budget/index.js'),
      import('../inspect/status.js'),
      import('../drain/runs.js'),
    ]);
  const screen = standardScreen();
  const { client, namespace } = userClient(flags);
  const observation = await Observation.take(client, {
    clock: systemClock,
    namespace: flags.allNamespaces ? undefined : namespace,
  });
  const where = flags.allNamespaces ? 'any namespace' : `namespace ${namespace}`;

  let shown = '';
  const show = (): void => {
    const budgets = reportBudgets(observation.state).filter((budget) => !name || budget.name === name);
    if (name && budgets.length === 0 && !flags.watch) throw new Error(`there is no budget ${name} in ${where}`);
    const stale = observation.state.isStale();
    const runs = runsAmong(observation.topology.nodes.all(), systemClock.wallTime());
    // A heartbeat is no news.
    const drains = runs.length > 0 ? runs.map((each) => ({ ...each, renewedAt: undefined })) : undefined;
    const json = JSON.stringify({ budgets, stale, drains }, null, flags.watch ? undefined : 2);
    const lines =
      budgets.length > 0
        ? drawBudgets(budgets, screen, systemClock.wallTime())
        : [`No ZoneDisruptionBudget in ${where}.`];
    for (const each of runs) lines.push('', ...describeRun(each));
    if (stale) lines.push('The API server is not answering, so this may be out of date.');
    // Off a terminal, the whole picture is printed again when more than the time has changed.
    if (flags.output === 'text' && flags.watch && screen.isLive) screen.draw(lines);
    else if (json !== shown) screen.say(flags.output === 'json' ? json : `${shown ? '\n' : ''}${lines.join('\n')}`);
    shown = json;
  };
  show();
  if (!flags.watch) return;

  observation.follow();
  for (const signal = interruption(); !signal.aborted; await pause(systemClock, REDRAW_MS, signal)) {
    await observation.refresh();
    show();
  }
}

export function addStatus(program: Command): void {
  withOutputFlag(withNamespaceFlag(withClusterFlags(program.command('status'))))
    .description("Show each budget's zones: what is down, for how long, and what may go next.")
    .argument('[budget]', 'show only the budgets of this name')
    .option('-A, --all-namespaces', 'show the budgets of every namespace')
    .option('-w, --watch', 'keep the picture current until Ctrl-C')
    .action(run);
}
