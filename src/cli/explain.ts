import type { Command } from 'commander';
import { systemClock } from '../runtime/clock.js';
import { withClusterFlags, withNamespaceFlag, withOutputFlag, type ClusterFlags } from './flags.js';
import { standardScreen } from './terminal.js';

async function run(words: string[], flags: ClusterFlags & { output: string }, command: Command): Promise<void> {
  const [, type = '', name] = /^(pods?|po|nodes?|no)\/([-a-z0-9.]+)$/i.exec(words.join('/')) ?? [];
  if (!name) command.error('error: name a pod or a node, as pod/NAME or node/NAME');
  const { userClient } = await import('./cluster.js');
  const { drawExplanation, explainTarget } = await import('../inspect/explain.js');
  const { client, namespace } = userClient(flags);
  const explanation = await explainTarget(
    client,
    /^p/i.test(type) ? { kind: 'pod', namespace, name } : { kind: 'node', name },
    systemClock,
  );
  const screen = standardScreen();
  screen.say(
    flags.output === 'json' ? JSON.stringify(explanation, null, 2) : drawExplanation(explanation, screen).join('\n'),
  );
}

export function addExplain(program: Command): void {
  withOutputFlag(withNamespaceFlag(withClusterFlags(program.command('explain'))))
    .description('Say whether a pod could be evicted or a node drained now, and if not, why. It changes nothing.')
    .argument('<target...>', 'pod/NAME or node/NAME')
    .action(run);
}
