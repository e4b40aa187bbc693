import { liftAllHints } from '../autoscaler/lift-all.js';
import { leaveBackstops } from '../budget/backstop/leave.js';
import { takeBackAll } from '../budget/backstop/take-back.js';
import { markGuarded } from '../budget/controllers/fail-closed-controller.js';
import { withdrawStatuses } from '../budget/controllers/withdraw.js';
import { ignoring, type KubeClient } from '../kube/client.js';
import type { KubeObject } from '../kube/identity.js';
import { OBJECT_NAME } from '../kube/names.js';
import { BUILT_IN_BUDGETS, JOBS, NAMESPACES, pathOf, VALIDATING_WEBHOOKS, ZONE_LEDGERS } from '../kube/resources.js';
import { describeSelector, type LabelSelector } from '../kube/selector.js';
import type { Screen } from '../runtime/screen.js';
import { plural, printable } from '../runtime/text.js';
import { BACKSTOP_LABEL } from '../topology/built-in-budget.js';
import { GUARDED } from '../topology/namespace.js';
import { DEFINITIONS } from './definitions.js';

async function listDependants(client: KubeClient, screen: Screen): Promise<void> {
  const lines: string[] = [];
  type Selecting = KubeObject & { spec: { selector?: LabelSelector; namespaceSelector?: LabelSelector } };
  for (const { resource, isClusterScoped } of DEFINITIONS.filter((each) => each.resource !== ZONE_LEDGERS)) {
    const absent = ignoring(404, ...(isClusterScoped ? [403] : []));
    for (const { metadata, spec } of (await client.list<Selecting>(pathOf(resource)).catch(absent)) ?? []) {
      const name = [metadata?.namespace, metadata?.name].filter(Boolean).join('/');
      lines.push(`  ${resource.kind} ${name}: ${describeSelector(spec.selector ?? spec.namespaceSelector ?? {})}`);
    }
  }
  if (lines.length === 0) return screen.say('No workload relied on Zonewarden.');
  screen.say('These workloads relied on Zonewarden. Their objects are kept, and have no effect without it:');
  for (const line of lines) screen.say(line);
}

async function reportBackstops(client: KubeClient, screen: Screen): Promise<void> {
  // With the chart's budgets.backstops off, its Job has no right to these.
  const kept = await client
    .list<KubeObject>(pathOf(BUILT_IN_BUDGETS), { labelSelector: BACKSTOP_LABEL })
    .catch(ignoring(403));
  if (!kept)
    return screen.say('Backstops and their released pods were left alone, for want of the right to list them.');
  if (kept.length === 0) return;
  screen.say(`Took back the release of ${plural((await takeBackAll(client).catch(ignoring(403))) ?? 0, 'pod')}.`);
  screen.say(
    'These backstops are kept, and let one pod go at a time. One with minAvailable no longer follows scaling:',
  );
  for (const { metadata } of kept) screen.say(`  PodDisruptionBudget ${metadata?.namespace}/${metadata?.name}`);
}

/** `helm template | kubectl apply` creates a hook's Job too, and does so at install. Helm and Argo CD wait for an uninstall. */
export async function isRunAsHook(client: KubeClient, namespacedJob: string): Promise<boolean> {
  const [namespace, name] = namespacedJob.split('/');
  const { metadata } = await client.get<KubeObject>(pathOf(JOBS, namespace, name));
  return metadata?.managedFields?.some(({ manager }) => /helm|argocd/.test(manager ?? '')) ?? false;
}

export async function cleanUp(
  client: KubeClient,
  options: { deletesWebhooks: boolean; withdrawsStatus: boolean },
  screen: Screen,
): Promise<void> {
  if (options.deletesWebhooks) {
    // First, so that no moment is unguarded.
    for (const line of await leaveBackstops(client)) screen.say(printable(line));
    // Helm would delete the Service before the webhooks that point at it.
    if (await client.delete(pathOf(VALIDATING_WEBHOOKS, '', OBJECT_NAME)).catch(ignoring(404)))
      screen.say(`Deleted ValidatingWebhookConfiguration ${OBJECT_NAME}.`);
    for (const { metadata } of await client.list<KubeObject>(pathOf(NAMESPACES), { labelSelector: GUARDED }))
      await markGuarded(client, metadata?.name ?? '', false);
  }
  screen.say(`Removed the autoscaler hints from ${plural(await liftAllHints(client), 'node')}.`);
  await reportBackstops(client, screen);
  if (options.withdrawsStatus) {
    const count = await withdrawStatuses(client, new Date()).catch(ignoring(403));
    if (count === undefined) screen.say("Budgets' status was left as it is, for want of the right to update it.");
    else if (count > 0) screen.say(`Withdrew the status of ${plural(count, 'budget')}.`);
  }
  await listDependants(client, screen);
}
