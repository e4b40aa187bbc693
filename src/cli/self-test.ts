import type { Command } from 'commander';
import { DEFAULT_NAMESPACE } from '../kube/names.js';
import { namespaceName, withClusterFlags, type ClusterFlags } from './flags.js';

async function run(flags: ClusterFlags): Promise<void> {
  const [{ userClient }, { selfTest }] = await Promise.all([import('./cluster.js'), import('../server/self-test.js')]);
  const { client, namespace } = userClient(flags);
  console.log(await selfTest(client, namespace));
}

export function addSelfTest(program: Command): void {
  withClusterFlags(program.command('self-test'))
    .description('Check that the API server can reach the webhooks. `helm test` runs this.')
    .option('-n, --namespace <name>', "the chart's namespace", namespaceName, DEFAULT_NAMESPACE)
    .action(run);
}
