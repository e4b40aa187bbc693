import { Option, type Command } from 'commander';
import { withClusterFlags, withNamespaceFlag, type ClusterFlags } from './flags.js';
import { standardScreen } from './terminal.js';

async function run(
  flags: ClusterFlags & { allNamespaces?: boolean; output: string; zoneAware?: string[] },
): Promise<void> {
  const { userClient } = await import('./cluster.js');
  const { survey } = await import('../adopt/survey.js');
  const { findingsOf } = await import('../adopt/findings.js');
  const { drawTable, drawYaml } = await import('../adopt/draw.js');
  const { client, namespace } = userClient(flags);
  const found = await survey(client, flags.allNamespaces ? undefined : namespace);
  const [findings, { notes }, screen] = [findingsOf(found, flags.zoneAware), found, standardScreen()];
  if (flags.output === 'json') return screen.say(JSON.stringify({ findings, notes }, null, 2));
  if (flags.output === 'yaml') return screen.say(drawYaml(findings, notes).join('\n'));
  const where = flags.allNamespaces ? 'any namespace' : `namespace ${namespace}. -A looks in all of them`;
  screen.say(
    findings.length > 0
      ? drawTable(findings, notes).join('\n')
      : `No replicated workload or PodDisruptionBudget in ${where}.`,
  );
}

export function addAdopt(program: Command): void {
  withNamespaceFlag(withClusterFlags(program.command('adopt')))
    .description(
      'Show which workloads would gain from a zone budget, and print those budgets. It needs no install, and changes nothing.',
    )
    .option('-A, --all-namespaces', 'look in every namespace')
    .option('--zone-aware <namespace/name...>', 'vouch that this workload keeps its copies in different zones')
    .addOption(
      new Option('-o, --output <format>', 'the output format; yaml prints the budgets')
        .choices(['text', 'yaml', 'json'])
        .default('text'),
    )
    .action(run);
}
