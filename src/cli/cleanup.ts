import type { Command } from 'commander';
import { withClusterFlags, type ClusterFlags } from './flags.js';
import { standardScreen } from './terminal.js';

async function run(flags: ClusterFlags & { webhooks?: boolean }): Promise<void> {
  const [{ userClient }, { cleanUp }] = await Promise.all([import('./cluster.js'), import('../server/cleanup.js')]);
  await cleanUp(userClient(flags).client, { deletesWebhooks: flags.webhooks ?? false }, standardScreen());
}

export function addCleanup(program: Command): void {
  withClusterFlags(program.command('cleanup'))
    .description('Prepare for an uninstall, and list the workloads that relied on Zonewarden.')
    .option('--webhooks', 'first delete the validating webhooks, so that no eviction meets a dead one')
    .action(run);
}
