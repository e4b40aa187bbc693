import { InvalidArgumentError, Option, type Command } from 'commander';

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    const value = /^\d+$/.test(text) ? Number(text) : Number.NaN;
    if (value >= least && value <= most) return value;
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };
}

export function namespaceName(text: string): string {
  if (/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(text)) return text;
  throw new InvalidArgumentError('It must be up to 63 lower-case letters, digits and hyphens.');
}

export interface ClusterFlags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
}

/** Adds kubectl's flags for choosing a cluster. */
export function withClusterFlags(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'the kubeconfig (default: $KUBECONFIG, or ~/.kube/config)')
    .option('--context <name>', 'the kubeconfig context');
}

export function withNamespaceFlag(command: Command): Command {
  return command.option('-n, --namespace <name>', "the namespace (default: the context's)", namespaceName);
}

/** The host of an https URL, as a certificate names it. */
export function httpsHost(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'https:') throw new InvalidArgumentError('It must be a URL that starts with https://.');
  return url.hostname.replace(/^\[|\]$/g, '');
}

export function withOutputFlag(command: Command): Command {
  return command.addOption(
    new Option('-o, --output <format>', 'the output format').choices(['text', 'json']).default('text'),
  );
}
