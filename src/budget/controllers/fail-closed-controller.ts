// Labels the namespaces where a promise would otherwise lapse in an outage. The chart's webhooks fail closed there.
import { ignoring, type KubeClient } from '../../kube/client.js';
import { NAMESPACES, pathOf } from '../../kube/resources.js';
import { evictionWebhooks, type WebhookEntry } from '../../kube/webhook-configuration.js';
import { forEachSettled } from '../../runtime/concurrency.js';
import { GUARDED, type Namespace } from '../../topology/namespace.js';
import { promisesMore } from '../policy/backstop.js';
import { policiesOver } from '../policy/policies.js';
import type { Budget } from '../schema.js';
import type { BudgetState } from '../state/state.js';

const AT_ONCE = 8;

export function markGuarded(client: KubeClient, namespace: string, isGuarded: boolean): Promise<unknown> {
  const labels = { [GUARDED]: isGuarded ? 'true' : null };
  return client.mergePatch(pathOf(NAMESPACES, '', namespace), { metadata: { labels } }).catch(ignoring(404));
}

/** One that is only being written counts, so that a namespace does not close at every scaling. */
function hasBackstop({ spec, status }: Budget): boolean {
  const condition = status?.conditions?.find(({ type }) => type === 'Backstopped');
  return spec.backstop === true && (condition?.status !== 'False' || condition.reason === 'BackstopPending');
}

export class FailClosedController {
  constructor(
    private readonly state: BudgetState,
    private readonly client: KubeClient,
    private readonly webhooks: () => readonly WebhookEntry[],
    private readonly hasUnusedRelease: (namespace: string) => boolean,
  ) {}

  /** Any replica closes a namespace, so that this needs no Lease. Only the leader opens one. */
  async run(isLeader: boolean): Promise<void> {
    const wrong = [...this.state.topology.namespaces.all()].filter((namespace) =>
      namespace.labels[GUARDED] === 'true' ? isLeader && !this.isAtStake(namespace) : this.isAtStake(namespace),
    );
    await forEachSettled(wrong, AT_ONCE, ({ name, labels }) =>
      markGuarded(this.client, name, labels[GUARDED] !== 'true'),
    );
  }

  private isAtStake({ name, labels }: Namespace): boolean {
    const { state } = this;
    const budgets = [...state.budgets.in(name).values()].filter(({ spec }) => spec.enforcement === 'Enforce');
    const isRuled = policiesOver(state, name).some(
      ({ spec }) =>
        spec.enforcement === 'Enforce' && (spec.frozen || spec.sameZone || spec.onlyZones || spec.windows?.length),
    );
    if ((budgets.length === 0 && !isRuled) || evictionWebhooks(this.webhooks(), labels).length === 0) return false;
    if (isRuled || !budgets.every(hasBackstop) || this.hasUnusedRelease(name)) return true;
    return state
      .recent(name)
      .censuses.some((census) => census.budget.spec.enforcement === 'Enforce' && promisesMore(census));
  }
}
