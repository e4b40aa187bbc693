import { InvalidArgumentError, Option, type Command } from 'commander';
import { printable } from '../runtime/text.js';
import { describePlace } from '../surge/check/input-error.js';
import type { Inventory } from '../surge/check/inventory.js';
import { MODES, RULE_IDS } from '../surge/names.js';
import type { Policy } from '../surge/settings.js';
import { namespaceName, withClusterFlags, type ClusterFlags } from './flags.js';

const UNREADABLE = 2;
const FORMATS = ['text', 'json', 'sarif'] as const;

interface CheckFlags extends ClusterFlags {
  cluster?: boolean;
  output: (typeof FORMATS)[number];
  format?: CheckFlags['output'];
  rule?: Policy['rules'];
  autoscaling?: boolean;
  strict?: boolean;
}

function ruleMode(text: string, earlier: Policy['rules'] = {}): Policy['rules'] {
  for (const id of RULE_IDS) for (const mode of MODES) if (text === `${id}=${mode}`) return { ...earlier, [id]: mode };
  throw new InvalidArgumentError(`The rules are ${RULE_IDS.join(', ')}, and the modes ${MODES.join(', ')}.`);
}

async function gather(paths: readonly string[], flags: CheckFlags): Promise<Inventory> {
  const { Inventory } = await import('../surge/check/inventory.js');
  const inventory = new Inventory(flags.cluster === true);
  let namespace = flags.namespace ?? 'default';
  if (flags.cluster) {
    const cluster = (await import('./cluster.js')).userClient(flags);
    namespace = cluster.namespace;
    await inventory.addSurroundings(cluster.client);
    if (paths.length === 0) await inventory.addRunningWorkloads(cluster.client, flags.namespace);
  }
  await inventory.addFiles(paths, namespace, process.stdin);
  return inventory;
}

async function run(paths: string[], flags: CheckFlags): Promise<void> {
  // Until there is a report, a failure must not pass for a finding.
  process.exitCode = UNREADABLE;
  if (!flags.cluster && paths.length === 0) throw new Error('give files, folders, - for standard input, or --cluster');
  if (!flags.cluster && (flags.kubeconfig ?? flags.context))
    throw new Error('--kubeconfig and --context need --cluster');
  const { asText, exitCodeOf, reportOn } = await import('../surge/check/report.js');
  const { asSarif } = await import('../surge/check/sarif.js');
  const policy: Policy = { mode: 'enforce', rules: flags.rule ?? {}, autoscaling: flags.autoscaling === true };
  const report = reportOn(await gather(paths, flags), policy);

  for (const error of report.errors) console.error(printable(`${describePlace(error)}: ${error.message}`));
  const format = flags.format ?? flags.output;
  console.log(
    format === 'text' ? asText(report) : JSON.stringify(format === 'json' ? report : asSarif(report), null, 2),
  );
  process.exitCode = exitCodeOf(report, flags.strict === true);
}

export function addCheck(program: Command): void {
  withClusterFlags(program.command('check'))
    .description('Find Deployments, DaemonSets and Argo Rollouts whose updates will hang.')
    .argument('[paths...]', 'manifests: files, folders, or - for standard input')
    .option('--cluster', "audit the cluster's workloads, or judge the given manifests against its nodes and claims")
    .option('-n, --namespace <name>', 'the namespace of manifests that name none, or the one to audit', namespaceName)
    .addOption(new Option('-o, --output <format>', 'the format of the report').choices(FORMATS).default('text'))
    .addOption(new Option('--format <format>', 'the same as --output').choices(FORMATS))
    .option('--rule <id=mode>', 'set a rule to enforce, repair, warn or off; may be repeated', ruleMode)
    .option('--autoscaling', "only warn where the verdict rests on today's node count")
    .option('--strict', 'also exit 1 for warnings, and for what could not be judged')
    .addHelpText('after', '\nExit status: 0 if nothing would be refused, 1 if something would, 2 for unreadable input.')
    .action(run);
}
