import { setMaxListeners } from 'node:events';
import { InvalidArgumentError, type Command, Option } from 'commander';
import type { DrainOptions } from '../drain/options.js';
import { systemClock } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import { duration, listSome } from '../runtime/text.js';
import { wholeNumber, withClusterFlags, withOutputFlag, type ClusterFlags, namespaceName } from './flags.js';
import { exitCodeFor, interruption } from './signals.js';
import { standardScreen } from './terminal.js';

interface Flags extends ClusterFlags, Omit<DrainOptions, 'environment' | 'leaseNamespace'> {
  leaseNamespace?: string;
  dryRun?: boolean;
  /** In milliseconds. */
  timeout?: number;
  output: 'text' | 'json';
}

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
// A timer holds 32 bits of milliseconds.
const MOST_HOURS = 500;

/** A duration as kubectl takes it, in milliseconds. */
export function parseDuration(text: string): number {
  const parts = [...text.matchAll(/(\d+(?:\.\d+)?)(ms|s|m|h)/gy)];
  const total = parts.reduce((sum, [, count, unit = '']) => sum + Number(count) * (UNIT_MS[unit] ?? 0), 0);
  const isWhole = text === '0' || (parts.length > 0 && parts.map(([part]) => part).join('') === text);
  if (isWhole && total <= MOST_HOURS * 3_600_000) return Math.ceil(total);
  throw new InvalidArgumentError(`It must be a duration such as 90s, 10m or 1h30m, of ${MOST_HOURS}h at most.`);
}

function notBlank(text: string): string {
  if (text.trim()) return text;
  throw new InvalidArgumentError('It must not be empty.');
}

function gracePeriod(text: string): number {
  return /^-\d+$/.test(text) ? -1 : wholeNumber(0, 2 ** 31 - 1)(text);
}

function zoneList(text: string): string[] {
  const zones = text.split(',').map((zone) => zone.trim());
  if (!zones.includes('') && new Set(zones).size === zones.length) return zones;
  throw new InvalidArgumentError('It must be zones with commas between them, each named once.');
}

function leaseDuration(text: string): number {
  const milliseconds = parseDuration(text);
  if (milliseconds >= 3000 && milliseconds <= 600_000) return milliseconds;
  throw new InvalidArgumentError('It must be from 3s to 10m.');
}

function stopperFor(interrupted: AbortSignal, timeoutMs: number | undefined): AbortController {
  const stopper = new AbortController();
  setMaxListeners(0, stopper.signal);
  interrupted.addEventListener('abort', () => stopper.abort(new Error('interrupted')));
  if (timeoutMs) setTimeout(() => stopper.abort(new Error(`timed out after ${duration(timeoutMs)}`)), timeoutMs);
  return stopper;
}

/** The sub-commands take the flags of `drain` itself. */
function flagsOf(names: readonly string[], command: Command): Flags {
  const flags = command.optsWithGlobals<Flags>();
  if (names.length > 0 && flags.selector !== undefined) command.error('error: name nodes or give --selector, not both');
  return { ...flags, names: names.map((name) => name.replace(/^(nodes?|no)\//, '')) };
}

async function run(names: string[], _flags: unknown, command: Command): Promise<void> {
  const flags = flagsOf(names, command);
  if (names.length === 0 && flags.selector === undefined)
    command.error("error: no node is named, and option '-l, --selector <selector>' not specified");
  if (flags.reboots && flags.exec === undefined) command.error('error: --reboots needs --exec');
  const { client, namespace } = (await import('./cluster.js')).userClient(flags);
  const { drain, requireRightToEvict } = await import('../drain/drain.js');
  const { planOf, refuseObjectors } = await import('../drain/plan.js');
  const { Reporter } = await import('../drain/report.js');
  const { DrainView } = await import('../drain/view.js');
  const { HeldError } = await import('../drain/claim.js');
  const options: DrainOptions = {
    ...flags,
    gracePeriod: flags.gracePeriod === -1 ? undefined : flags.gracePeriod,
    leaseNamespace: flags.leaseNamespace ?? namespace,
    environment: process.env,
  };
  const view = await DrainView.take(client, options, systemClock);
  const reporter = new Reporter(standardScreen(), flags.output, options, () => view.state.isStale());
  if (flags.dryRun) return (await import('../drain/dry-run.js')).dryRun(view, reporter);
  const server = new (await import('../inspect/admission-setup.js')).ServerWatch(client, view.state);
  reporter.outage = () => {
    void server.refresh();
    return server.liveness.state === 'notRunning' ? server.liveness.message : undefined;
  };
  reporter.plan(planOf(view), false);
  refuseObjectors(view, view.nodes());
  await requireRightToEvict(view);

  const interrupted = interruption();
  const stopper = stopperFor(interrupted, flags.timeout);
  try {
    await drain(view, reporter, stopper);
  } catch (error) {
    reporter.erase();
    if (error instanceof HeldError) throw error;
    if (interrupted.aborted) process.exitCode = exitCodeFor(interrupted.reason);
    const cordoned = view.nodes().flatMap(({ name, isCordoned }) => (isCordoned ? name : []));
    const lines = [messageOf(error), ...(stopper.signal.aborted ? reporter.lastStatus() : [])];
    if (cordoned.length > 0) lines.push(`Still cordoned: ${listSome(cordoned, 20)}. Run the same command to carry on.`);
    throw new Error(lines.join('\n'));
  } finally {
    view.stop();
  }
}

async function status(names: string[], _flags: unknown, command: Command): Promise<void> {
  const flags = flagsOf(names, command);
  const { client } = (await import('./cluster.js')).userClient(flags);
  const { describeRun, runsAmong } = await import('../drain/runs.js');
  const { all, selected } = await (await import('../drain/selection.js')).readSelection(client, flags);
  const isWanted = ({ name }: { name: string }): boolean => selected.some((node) => node.name === name);
  const drains = runsAmong(all, systemClock.wallTime()).filter(({ nodes }) => nodes.some(isWanted));
  const text = drains.flatMap(describeRun).join('\n') || 'No drain is under way or unfinished.';
  standardScreen().say(flags.output === 'json' ? JSON.stringify({ drains }, null, 2) : text);
}

async function abort(names: string[], _flags: unknown, command: Command): Promise<void> {
  const flags = flagsOf(names, command);
  if (flags.dryRun) command.error('error: abort has no --dry-run; drain status shows what it would find');
  const { client } = (await import('./cluster.js')).userClient(flags);
  const { abortDrains, describeAborted } = await import('../drain/abort.js');
  const aborted = await abortDrains(client, flags, systemClock);
  standardScreen().say(flags.output === 'json' ? JSON.stringify(aborted, null, 2) : describeAborted(aborted));
}

export function addDrain(program: Command): void {
  const count = wholeNumber(1, 100_000);
  const command = withOutputFlag(withClusterFlags(program.command('drain')))
    .description('Drain many nodes a zone at a time, the nodes of each zone in parallel.')
    .argument('[nodes...]', 'the nodes to drain, by name')
    .option('-l, --selector <selector>', 'the nodes to drain, as a label selector', notBlank)
    .option(
      '--topology-key <label>',
      'the node label whose values are the zones',
      notBlank,
      'topology.kubernetes.io/zone',
    )
    .option('--dry-run', 'print a forecast and change nothing; exit 1 if something would block for good')
    .option('--exec <command>', 'a shell command to run for each emptied node, whose name is in $NODE', notBlank)
    .option('--uncordon', 'uncordon each node afterwards, once it is back, unless it was cordoned before')
    .option('--reboots', 'after the command, wait until the node has a new boot ID')
    .option('--canary <nodes>', 'finish this many nodes first, and wait for their pods to recover', count)
    .option('--max-parallel <nodes>', "how many of a zone's nodes may be out at once (default: all)", count)
    .option('--zone-order <zones>', 'the zones to take first, such as b,a', zoneList)
    .option('--restart', 'start afresh, instead of carrying on from an unfinished run')
    .option('--ignore-daemonsets', "go ahead although there are DaemonSets' pods, and leave them running")
    .option('--delete-emptydir-data', 'evict pods with emptyDir volumes, whose data is lost')
    .option('--force', 'evict pods that no controller would replace')
    .option('--grace-period <seconds>', "how long each pod gets to stop (default: the pod's own)", gracePeriod)
    .option(
      '--skip-wait-for-delete-timeout <seconds>',
      'stop waiting for a pod this long after it should have gone',
      wholeNumber(0, 2 ** 31 - 1),
    )
    .option('--timeout <duration>', 'give up after this long in all, such as 30m (default: never)', parseDuration)
    .addOption(
      new Option('--lease-duration <duration>', 'how long a silent run keeps its nodes')
        .argParser(leaseDuration)
        .default(15_000, '15s'),
    )
    .option(
      '--lease-namespace <name>',
      "where the run's Lease is kept (default: the context's namespace)",
      namespaceName,
    )
    .action(run);
  command
    .command('status')
    .description('Show the drains that are under way or unfinished.')
    .argument('[nodes...]')
    .action(status);
  command
    .command('abort')
    .description('Give up an unfinished drain: uncordon the nodes that it cordoned and no command has touched.')
    .argument('[nodes...]')
    .action(abort);
}
