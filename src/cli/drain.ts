import { setMaxListeners } from 'node:events';
import { InvalidArgumentError, type Command } from 'commander';
import type { DrainOptions } from '../drain/options.js';
import { systemClock } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import { duration, listSome } from '../runtime/text.js';
import { wholeNumber, withClusterFlags, withOutputFlag, type ClusterFlags } from './flags.js';
import { exitCodeFor, interruption } from './signals.js';
import { standardScreen } from './terminal.js';

// An API server that has just restarted, as when its own node is drained, refuses everyone for a moment.
const FORBIDDEN_PATIENCE_MS = 15_000;

interface Flags extends ClusterFlags, Omit<DrainOptions, 'environment'> {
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

function stopSignal(interrupted: AbortSignal, timeoutMs: number | undefined): AbortSignal {
  const stopper = new AbortController();
  setMaxListeners(0, stopper.signal);
  interrupted.addEventListener('abort', () => stopper.abort(new Error('interrupted')));
  if (timeoutMs) setTimeout(() => stopper.abort(new Error(`timed out after ${duration(timeoutMs)}`)), timeoutMs);
  return stopper.signal;
}

async function run(flags: Flags): Promise<void> {
  const [{ userClient }, { drain, refuseObjectors, requireRightToEvict }, { planOf }, { Reporter }, { DrainView }] =
    await Promise.all([
      import('./cluster.js'),
      import('../drain/drain.js'),
      import('../drain/plan.js'),
      import('../drain/report.js'),
      import('../drain/view.js'),
    ]);
  const { client } = userClient(flags);
  const options: DrainOptions = {
    ...flags,
    gracePeriod: flags.gracePeriod === -1 ? undefined : flags.gracePeriod,
    environment: process.env,
  };
  const view = await DrainView.take(client, options, systemClock);
  const reporter = new Reporter(standardScreen(), flags.output, options, () => view.state.isStale());
  reporter.plan(planOf(view), flags.dryRun ?? false);
  refuseObjectors(view, view.nodes());
  if (flags.dryRun) return;
  await requireRightToEvict(client, view);
  client.forbiddenPatienceMs = FORBIDDEN_PATIENCE_MS;

  const interrupted = interruption();
  const signal = stopSignal(interrupted, flags.timeout);
  try {
    await drain(client, view, reporter, signal);
  } catch (error) {
    reporter.erase();
    if (interrupted.aborted) process.exitCode = exitCodeFor(interrupted.reason);
    const cordoned = view.nodes().flatMap(({ name, isCordoned }) => (isCordoned ? name : []));
    const lines = [messageOf(error), ...(signal.aborted ? reporter.lastStatus() : [])];
    if (cordoned.length > 0) lines.push(`Still cordoned: ${listSome(cordoned, 20)}. Run the same command to carry on.`);
    throw new Error(lines.join('\n'));
  } finally {
    view.stop();
  }
}

export function addDrain(program: Command): void {
  withOutputFlag(withClusterFlags(program.command('drain')))
    .description('Drain many nodes a zone at a time, the nodes of each zone in parallel.')
    .requiredOption('-l, --selector <selector>', 'the nodes to drain, as a label selector', notBlank)
    .option(
      '--topology-key <label>',
      'the node label whose values are the zones',
      notBlank,
      'topology.kubernetes.io/zone',
    )
    .option('--dry-run', 'print the plan and change nothing')
    .option('--exec <command>', 'a shell command to run for each emptied node, whose name is in $NODE', notBlank)
    .option('--uncordon', 'uncordon each node afterwards, once it is Ready, unless it was cordoned before')
    .option('--restart', 'start afresh, instead of carrying on from an unfinished run')
    .option('--ignore-daemonsets', "go ahead although there are DaemonSets' pods, and leave them running")
    .option('--delete-emptydir-data', 'evict pods with emptyDir volumes, whose data is lost')
    .option('--force', 'evict pods that no controller would replace')
    .option('--grace-period <seconds>', "how long each pod gets to stop (default: the pod's own)", gracePeriod)
    .option('--timeout <duration>', 'give up after this long in all, such as 30m (default: never)', parseDuration)
    .action(run);
}
