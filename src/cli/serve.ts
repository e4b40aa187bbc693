import { isIP } from 'node:net';
import { setFlagsFromString } from 'node:v8';
import { InvalidArgumentError, type Command } from 'commander';
import { DEFAULT_NAMESPACE, serviceHost } from '../kube/names.js';
import { httpsHost, namespaceName, wholeNumber } from './flags.js';
import { interruption } from './signals.js';

interface Flags {
  kubeconfig?: string;
  namespace: string;
  url?: string;
  bindAddress?: string;
  port: number;
  healthPort: number;
}

function address(text: string): string {
  if (isIP(text) || text === 'localhost') return text;
  throw new InvalidArgumentError('It must be an IP address.');
}

async function run(flags: Flags): Promise<void> {
  // V8 would let the heap grow to four times what is live before it collects.
  setFlagsFromString('--heap-growing-percent=25');
  // Each command loads its own code, so that the others start quickly.
  const { pino } = await import('pino');
  const { serve } = await import('../server/serve.js');
  const { serverClient } = await import('./cluster.js');
  await serve({
    ...flags,
    client: serverClient(flags.kubeconfig),
    log: pino({ base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } }),
    host: flags.url ?? serviceHost(flags.namespace),
    bindAddress: flags.bindAddress,
    termination: interruption(),
  });
}

export function addServe(program: Command): void {
  const port = wholeNumber(1, 65_535);
  program
    .command('serve')
    .description("Run the webhooks and controllers. Settings come from the chart's ConfigMap.")
    .option('--kubeconfig <file>', "how to reach the API (default: $KUBECONFIG, or the pod's ServiceAccount)")
    .option('--namespace <name>', "the chart's namespace", namespaceName, DEFAULT_NAMESPACE)
    .option('--url <url>', "the chart's webhook.url, when running outside the cluster", httpsHost)
    .option('--bind-address <address>', 'the address to listen on (default: all)', address)
    .option('--port <number>', 'the HTTPS port of the webhooks', port, 10_250)
    .option('--health-port <number>', 'the HTTP port of /healthz, /readyz and /metrics', port, 8080)
    .action(run);
}
