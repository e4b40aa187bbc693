import { InvalidArgumentError, type Command } from 'commander';
import { isIP } from 'node:net';
import { DEFAULT_NAMESPACE, serviceHost } from '../kube/names.js';
import { printable } from '../runtime/text.js';
import { namespaceName, wholeNumber } from './flags.js';

interface Flags {
  out: string;
  namespace: string;
  host: string[];
  days: number;
}

function anotherHost(text: string, hosts: string[]): string[] {
  if (isIP(text) || /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/i.test(text)) return [...hosts, text];
  throw new InvalidArgumentError('It must be a DNS name or an IP address.');
}

function shellWord(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `'${printable(text).replaceAll("'", `'\\''`)}'`;
}

async function run({ out, namespace, host, days }: Flags): Promise<void> {
  const { writeCertificates } = await import('../tls/files.js');
  const { isNewAuthority } = await writeCertificates(out, [serviceHost(namespace), ...host], days * 86_400);
  const files = ['ca.crt', 'tls.crt', 'tls.key'].map((name) => `--from-file=${shellWord(`${out}/${name}`)}`);
  console.log(`Wrote a serving certificate to ${shellWord(out)}, signed by ${isNewAuthority ? 'a new' : 'the existing'} CA.
Keep ca.key out of the cluster. Store the rest, and install the chart with --set tls.mode=existingSecret:

  kubectl create secret generic zonewarden-tls --namespace ${namespace} --type kubernetes.io/tls \\
    ${files.join(' ')} \\
    --dry-run=client -o yaml | kubectl apply --server-side --force-conflicts -f -`);
}

export function addCerts(program: Command): void {
  program
    .command('certs')
    .description('Write a CA and a serving certificate for tls.mode=existingSecret. Run it again to renew.')
    .option('--out <folder>', 'where to write them', 'certs')
    .option('-n, --namespace <name>', "the chart's namespace", namespaceName, DEFAULT_NAMESPACE)
    .option('--host <name>', "a further name or address, such as webhook.url's (repeatable)", anotherHost, [])
    .option('--days <number>', "the serving certificate's lifetime", wholeNumber(1, 3650), 365)
    .action(run);
}
