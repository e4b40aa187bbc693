import type { Outcome } from '../feature/admission.js';
import { ApiError, type KubeClient } from '../kube/client.js';
import { pathOf } from '../kube/resources.js';
import { waitFor } from '../runtime/clock.js';

const POD_TEMPLATES = { apiVersion: 'v1', kind: 'PodTemplate', plural: 'podtemplates' };
const ANSWER = 'the API server can reach Zonewarden';
const PATIENCE_MS = 20_000;

/** The self-test webhook fails open, so only a refusal proves that it was called. */
export const REACHED: Outcome = {
  verdict: 'refused',
  reason: 'Reached',
  status: { code: 403, reason: 'Forbidden', message: ANSWER },
};

/** Has the API server call the self-test webhook, by a dry run. Gives the webhook's answer. */
export async function selfTest(client: KubeClient, namespace: string): Promise<string> {
  const probe = {
    metadata: { name: 'zonewarden-self-test', labels: { 'zonewarden.io/self-test': 'true' } },
    template: { spec: { containers: [{ name: 'none', image: 'none' }] } },
  };
  const isAnswered = (): Promise<boolean> =>
    client.create(`${pathOf(POD_TEMPLATES, namespace)}?dryRun=All`, probe).then(
      () => false,
      (error: unknown) => {
        if (error instanceof ApiError && error.message.endsWith(ANSWER)) return true;
        throw error;
      },
    );
  const advice = 'Check that the pods are Ready, and that no firewall or NetworkPolicy closes the webhook port';
  await waitFor(`the API server to reach Zonewarden. ${advice}`, isAnswered, PATIENCE_MS);
  return ANSWER;
}
