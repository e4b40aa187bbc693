import { ignoring, type KubeClient } from '../../kube/client.js';
import { pathOf, ZONE_BUDGETS } from '../../kube/resources.js';
import { writeStatus } from '../../kube/status.js';
import { forEachSettled } from '../../runtime/concurrency.js';
import { NOT_RUNNING, withdrawnStatus } from '../report/health.js';
import { trimBudget } from '../schema.js';

const WRITES_AT_ONCE = 8;

/** Takes the counts out of every budget's status, since nothing will keep them true. Gives how many it changed. */
export async function withdrawStatuses(client: KubeClient, now: Date): Promise<number> {
  const listed = await client.list<Parameters<typeof trimBudget>[0]>(pathOf(ZONE_BUDGETS)).catch(ignoring(404));
  let withdrawn = 0;
  // A conflict means that the server is still there, and it withdraws them itself once its webhooks are gone.
  await forEachSettled(
    (listed ?? []).map((raw) => trimBudget(raw)),
    WRITES_AT_ONCE,
    async (budget) => {
      if (await writeStatus(client, ZONE_BUDGETS, budget, withdrawnStatus(budget, NOT_RUNNING, now))) withdrawn += 1;
    },
  );
  return withdrawn;
}
