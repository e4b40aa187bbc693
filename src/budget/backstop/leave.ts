import { hasCode, ignoring, type KubeClient } from '../../kube/client.js';
import { BUILT_IN_BUDGETS, pathOf, ZONE_BUDGETS } from '../../kube/resources.js';
import { systemClock } from '../../runtime/clock.js';
import { messageOf } from '../../runtime/errors.js';
import { listSome } from '../../runtime/text.js';
import { BACKSTOP_LABEL } from '../../topology/built-in-budget.js';
import { planBackstops } from '../policy/backstop.js';
import { Observation } from '../state/observation.js';

/**
 * For an uninstall: puts a budget of one over each enforcing budget's pods. It has no owner, and so outlives the CRDs.
 * Gives a line for each budget that gets none.
 */
export async function leaveBackstops(client: KubeClient): Promise<string[]> {
  if (!(await client.list(pathOf(ZONE_BUDGETS)).catch(ignoring(404)))?.length) return [];
  const observation = await Observation.take(client, { clock: systemClock });
  observation.stop();
  const { state, topology } = observation;
  const lines: string[] = [];
  for (const namespace of state.budgets.namespaces()) {
    const snapshot = state.snapshot(namespace);
    if (snapshot.excess) lines.push(`The budgets of ${namespace} get no backstop: ${snapshot.excess}`);
    if (snapshot.excess) continue;
    const wanted = planBackstops(topology, snapshot, ({ spec }) => spec.backstop || spec.enforcement === 'Enforce');
    const stored = [...topology.builtInBudgets.in(namespace).values()].filter(({ backstop }) => backstop);
    // A wider one takes their place, and no pod may have two.
    for (const { name } of stored.filter(
      (each) => !wanted.some((plan) => plan.kind === 'own' && plan.name === each.name),
    ))
      await client.delete(pathOf(BUILT_IN_BUDGETS, namespace, name)).catch(ignoring(404));
    for (const plan of wanted) {
      const without = (why: string): number =>
        lines.push(`Budget ${namespace}/${plan.budget.name} gets no backstop: ${why}`);
      if (plan.kind === 'builtIn')
        without(`PodDisruptionBudget ${listSome(plan.others)} selects some of its pods. Any others are now unguarded`);
      if (plan.kind === 'overlapped') without(`only some of its pods are under that of budget ${plan.other.name}`);
      if (plan.kind === 'nameTaken') without(`PodDisruptionBudget ${plan.name} is not Zonewarden's`);
      if (plan.kind !== 'own') continue;
      const metadata = { name: plan.name, labels: { [BACKSTOP_LABEL]: 'true' } };
      await client
        .create(pathOf(BUILT_IN_BUDGETS, namespace), { metadata, spec: plan.spec })
        .catch((error: unknown) => hasCode(error, 409) || without(messageOf(error)));
    }
  }
  return lines;
}
