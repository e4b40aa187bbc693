import { Option, type Command } from 'commander';
import { systemClock } from '../runtime/clock.js';
import { printable } from '../runtime/text.js';
import { withClusterFlags, type ClusterFlags } from './flags.js';
import { standardScreen } from './terminal.js';

async function run(
  flags: ClusterFlags & { webhooks?: boolean; hookJob?: string; keepDrains?: boolean },
): Promise<void> {
  const { userClient } = await import('./cluster.js');
  const { cleanUp, isRunAsHook } = await import('../server/cleanup.js');
  const { client } = userClient(flags);
  const screen = standardScreen();
  if (flags.hookJob && !(await isRunAsHook(client, flags.hookJob))) {
    return screen.say('Neither Helm nor Argo CD created this Job, so this is no uninstall and nothing was changed.');
  }
  await cleanUp(client, { deletesWebhooks: flags.webhooks ?? false, withdrawsStatus: !flags.keepDrains }, screen);
  if (flags.keepDrains) return;
  const { forgetDrains } = await import('../drain/abort.js');
  const { endReplacements } = await import('../replace/cleanup.js');
  const lines = [
    ...(await endReplacements(client, systemClock.wallTime())),
    ...(await forgetDrains(client, systemClock)),
  ];
  for (const line of lines) screen.say(printable(line));
}

export function addCleanup(program: Command): void {
  withClusterFlags(program.command('cleanup'))
    .description(
      "Remove hints and drains' annotations from nodes, take back released pods, withdraw budgets' status, and list the workloads that relied on Zonewarden.",
    )
    .option('--webhooks', 'first leave a budget of one for each enforcing budget, and delete the validating webhooks')
    .option('--keep-drains', "leave unfinished drains, the replacements under way and budgets' status")
    .addOption(
      new Option('--hook-job <namespace/name>', 'do nothing unless Helm or Argo CD created this Job').hideHelp(),
    )
    .action(run);
}
