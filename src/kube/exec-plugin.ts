// A kubeconfig's credential plugin. The client library's runner hides its prompts, and tells it nothing.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';

export interface Plugin {
  command?: string;
  args?: string[];
  env?: { name: string; value: string }[];
  apiVersion?: string;
  interactiveMode?: string;
  installHint?: string;
  provideClusterInfo?: boolean;
  cluster: object | undefined;
  environment: NodeJS.ProcessEnv;
}

export interface PluginCredential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

function credentialIn(output: string): PluginCredential | undefined {
  try {
    const { status } = JSON.parse(output) as { status: PluginCredential };
    return status.token || status.clientCertificateData ? status : undefined;
  } catch {
    // The parser's message would quote the token.
    return undefined;
  }
}

export async function runPlugin(plugin: Plugin): Promise<PluginCredential> {
  const { command = '', apiVersion, interactiveMode, installHint, cluster } = plugin;
  const fail = (problem: string): Error => new Error(`the kubeconfig's plugin ${command} ${problem}`);
  const interactive = interactiveMode !== 'Never' && isatty(0);
  if (interactiveMode === 'Always' && !interactive) throw fail('needs a terminal');
  const env = {
    ...plugin.environment,
    ...Object.fromEntries((plugin.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec: { interactive, cluster } }),
  };
  const child = spawn(command, plugin.args ?? [], {
    env,
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
  });
  const [output] = await Promise.all([text(child.stdout), once(child, 'exit')]).catch(
    (error: NodeJS.ErrnoException) => {
      throw fail(`cannot be run (${error.code})${installHint ? `. ${installHint}` : ''}`);
    },
  );
  if (child.exitCode !== 0) throw fail(`failed with ${child.signalCode ?? `exit code ${child.exitCode}`}`);
  const credential = credentialIn(output);
  if (!credential) throw fail('printed no ExecCredential with a token or a certificate');
  return credential;
}
