import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { InvalidArgumentError, Option, type Command } from 'commander';
import type { RawPod } from '../agent/pod.js';
import { DEFAULT_KEYS, DEFAULT_NAMESPACES } from '../checkpoint/marks.js';
import type { ClientConfig } from '../kube/kubeconfig.js';
import { systemClock } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import { httpsHost, namespaceName, wholeNumber } from './flags.js';
import { interruption } from './signals.js';

interface Flags {
  kubeconfig?: string;
  apiServer?: string;
  node?: string;
  namespaces: string[];
  annotationKeys: string[];
  stateDir: string;
  manifestsDir: string;
  procDir: string;
  podLogsDir: string;
  activateSeconds: number;
  graceSeconds: number;
  maxAgeSeconds: number;
  standbyManifest?: string;
  standbyFor?: string;
  runtimeSocket?: string;
  restartsPerMinute: number;
  minDelaySeconds: number;
  metricsPort: number;
  metricsAddress?: string;
  logLevel: string;
}

function listOf(parse: (text: string) => string): (text: string) => string[] {
  return (text) => [...new Set(text.split(',').map(parse))];
}

function matching(pattern: RegExp, what: string): (text: string) => string {
  return (text) => {
    if (pattern.test(text)) return text;
    throw new InvalidArgumentError(`It must be ${what}.`);
  };
}

function httpsUrl(text: string): string {
  httpsHost(text);
  return text;
}

async function credentials({ kubeconfig, apiServer }: Flags): Promise<ClientConfig> {
  const config = (await import('./cluster.js')).daemonConfig(kubeconfig);
  return apiServer ? { ...config, cluster: { ...config.cluster, server: apiServer } } : config;
}

function standbyPod(file: string): RawPod {
  try {
    return JSON.parse(readFileSync(file, 'utf8')) as RawPod;
  } catch (error) {
    throw new Error(`cannot read --standby-manifest ${file}: ${messageOf(error)}`);
  }
}

async function run(flags: Flags, command: Command): Promise<void> {
  const termination = interruption();
  const [{ pino }, { runLiveAgent, runStandby }] = await Promise.all([import('pino'), import('../agent/agent.js')]);
  const formatters = { level: (level: string) => ({ level }) };
  const { runtimeSocket, restartsPerMinute, minDelaySeconds } = flags;
  const options = {
    namespaces: flags.namespaces,
    markKeys: flags.annotationKeys,
    stateFolder: resolve(flags.stateDir),
    manifestsFolder: flags.manifestsDir,
    procFolder: flags.procDir,
    podLogsFolder: flags.podLogsDir,
    restarts: runtimeSocket ? { runtimeSocket, restartsPerMinute, minDelayMs: minDelaySeconds * 1000 } : undefined,
    activateMs: flags.activateSeconds * 1000,
    graceMs: flags.graceSeconds * 1000,
    maxAgeMs: flags.maxAgeSeconds * 1000,
    log: pino({ level: flags.logLevel, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters }),
    termination,
    clock: systemClock,
  };
  if (flags.standbyFor) return runStandby(options, flags.standbyFor);
  await runLiveAgent(options, {
    node: flags.node ?? command.error("error: required option '--node <name>' not specified"),
    config: await credentials(flags),
    standby: flags.standbyManifest ? standbyPod(flags.standbyManifest) : undefined,
    metrics: flags.metricsPort > 0 ? { port: flags.metricsPort, host: flags.metricsAddress } : undefined,
    learnsAddresses: !flags.kubeconfig && !flags.apiServer,
  });
}

export function addAgent(program: Command): void {
  const seconds = wholeNumber(0, 3_153_600_000);
  const keys = listOf(matching(/^[-\w./]+$/, 'a list of annotation keys'));
  program
    .command('agent')
    .description('Keep checkpoints of marked pods on this node. The zonewarden-agent chart runs it.')
    .option('--node <name>', 'the name of this node', matching(/^[a-z0-9][-a-z0-9.]{0,252}$/, "a node's name"))
    .option('--kubeconfig <file>', "how to reach the API (default: the pod's ServiceAccount)")
    .option('--api-server <url>', 'another address for the API', httpsUrl)
    .option('--namespaces <list>', 'the only namespaces to honour', listOf(namespaceName), DEFAULT_NAMESPACES)
    .option('--annotation-keys <list>', 'the annotations that mark a pod', keys, DEFAULT_KEYS)
    .requiredOption('--state-dir <folder>', 'where checkpoints are kept, at the same path as on the host')
    .requiredOption('--manifests-dir <folder>', "the kubelet's staticPodPath")
    .option('--proc-dir <folder>', "the host's /proc", '/proc')
    .option('--pod-logs-dir <folder>', "the kubelet's podLogsDir", '/var/log/pods')
    .option('--activate-seconds <n>', 'how long a pod and the API must both be down', seconds, 15)
    .option('--grace-seconds <n>', 'how long a checkpoint outlives its pod', seconds, 300)
    .option('--max-age-seconds <n>', 'start no checkpoint unconfirmed for longer; 0 for no limit', seconds, 0)
    .option('--standby-manifest <file>', "the agent's own static pod, in JSON")
    .option('--standby-for <namespace>', 'be that static pod, for the DaemonSet in this namespace', namespaceName)
    .option(
      '--runtime-socket <path>',
      "the container runtime's socket, to restart static pods and init containers early",
    )
    .option('--restarts-per-minute <n>', 'the most early restarts on this node', wholeNumber(0, 6000), 30)
    .option('--min-delay-seconds <n>', 'no early restart comes sooner after an exit', wholeNumber(0, 300), 0)
    .option('--metrics-port <port>', 'where to serve metrics; 0 for nowhere', wholeNumber(0, 65_535), 0)
    .option('--metrics-address <address>', 'the address to serve them on (default: all)')
    .addOption(new Option('--log-level <level>').choices(['debug', 'info', 'warn', 'error']).default('info'))
    .action(run);
}
