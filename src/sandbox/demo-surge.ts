import { DAEMON_SETS } from '../kube/resources.js';
import { waitFor } from '../runtime/clock.js';
import type { Screen } from '../runtime/screen.js';
import type { Sandbox } from './sandbox.js';
import { podTemplate } from './workloads.js';

const labels = { app: 'ingress' };
const container = { name: 'proxy', image: 'example.com/proxy:1', ports: [{ containerPort: 443, hostPort: 443 }] };

const INGRESS = JSON.stringify({
  apiVersion: DAEMON_SETS.apiVersion,
  kind: DAEMON_SETS.kind,
  metadata: { name: 'ingress' },
  spec: {
    selector: { matchLabels: labels },
    updateStrategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
    template: podTemplate(labels, { containers: [container] }),
  },
});

/** Offers the cluster a DaemonSet whose first update would hang. A dry run, so that it leaves nothing behind. */
export async function showSurgeRefusal(sandbox: Sandbox, screen: Screen, namespace: string): Promise<void> {
  screen.say('\nApplying a DaemonSet with a host port and maxSurge: 1, whose first update would hang:');
  // The webhook fails open, so it lets this through until the API server has learnt to trust it.
  const refusal = await waitFor('the DaemonSet to be refused', async () => {
    const { stderr } = await sandbox.tryKubectl(['apply', '-n', namespace, '--dry-run=server', '-f', '-'], INGRESS);
    return /denied the request: .*/.exec(stderr)?.[0];
  });
  screen.say(`  ${refusal}`);
}
