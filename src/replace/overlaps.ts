import { isDeepStrictEqual } from 'node:util';
import type { V1Service } from '@kubernetes/client-node';
import { asksToReplaceFirst, type BudgetState } from '../budget/index.js';
import type { KubeClient } from '../kube/client.js';
import type { Wire } from '../kube/identity.js';
import { DEPLOYMENTS, pathOf, SERVICES } from '../kube/resources.js';
import { matches, type Labels } from '../kube/selector.js';
import { entryOf } from '../runtime/maps.js';
import { naturally } from '../runtime/text.js';
import type { Workload } from '../topology/workload.js';
import { HASH } from './labels.js';

const REMEMBER_MS = 30_000;
// In one namespace, for each costs a read whenever it changes.
const MOST_DEPLOYMENTS = 500;

export type SurgeFinding = (deployment: object) => string | undefined;

/** Finds out why two pods of a Deployment cannot overlap. */
export class Overlaps {
  private readonly templates = new WeakMap<Workload, Promise<object | undefined>>();
  private readonly known = new WeakMap<Workload, { why: string | undefined; until: number }>();

  constructor(
    private readonly state: BudgetState,
    private readonly client: KubeClient,
    private readonly surgeFinding: SurgeFinding | undefined,
  ) {}

  /** `services` lets several questions share one read. */
  async why(
    deployment: Workload,
    services = (): Promise<Wire<V1Service>[]> => this.servicesIn(deployment.namespace),
  ): Promise<string | undefined> {
    if (!deployment.surge?.pods) return 'its strategy allows no surge';
    if (deployment.surge.skewsSpread) return `its hard spread lacks ${HASH} in matchLabelKeys`;
    const { topology } = this.state;
    const labelSets: Labels[] = topology.replicaSetsOf(deployment.uid).map(({ templateLabels }) => templateLabels);
    const byHash = (await services()).find(
      ({ spec }) =>
        spec?.selector?.[HASH] !== undefined &&
        labelSets.some((labels) => matches({ matchLabels: spec.selector }, labels)),
    );
    if (byHash) return `Service ${byHash.metadata?.name} selects by ${HASH}`;
    if (!this.surgeFinding) return undefined;
    const raw = await entryOf(this.templates, deployment, () =>
      this.client.find<object>(pathOf(DEPLOYMENTS, deployment.namespace, deployment.name)).catch((error: unknown) => {
        this.templates.delete(deployment);
        throw error;
      }),
    );
    const rule = raw && this.surgeFinding(raw);
    return rule && `a finding of ${rule}`;
  }

  /** Tells the budgets' status. */
  async report(namespace: string): Promise<void> {
    const { state } = this;
    const budgets = [...state.budgets.in(namespace).values()].filter(asksToReplaceFirst);
    if (budgets.length === 0) return;
    let services: Promise<Wire<V1Service>[]> | undefined;
    const readServices = (): Promise<Wire<V1Service>[]> => (services ??= this.servicesIn(namespace));
    const deployments = [...state.topology.deployments.in(namespace).values()].sort((left, right) =>
      naturally(left.name, right.name),
    );
    for (const { uid, spec } of budgets) {
      const found = new Map<string, string>();
      for (const deployment of deployments.filter(({ templateLabels }) => matches(spec.selector, templateLabels))) {
        let known = this.known.get(deployment);
        if (!known || state.clock.now() > known.until) {
          const why =
            deployments.length > MOST_DEPLOYMENTS
              ? `the namespace is past the limit of ${MOST_DEPLOYMENTS} Deployments`
              : await this.why(deployment, readServices);
          this.known.set(deployment, (known = { why, until: state.clock.now() + REMEMBER_MS }));
        }
        if (known.why) found.set(deployment.name, known.why);
      }
      if (isDeepStrictEqual(found, state.overlaps.get(uid))) continue;
      const current = [...state.budgets.all()].filter(asksToReplaceFirst).flatMap((each) => {
        const value = each.uid === uid ? found : state.overlaps.get(each.uid);
        return value ? [[each.uid, value] as const] : [];
      });
      state.overlaps = new Map(current);
    }
  }

  private servicesIn(namespace: string): Promise<Wire<V1Service>[]> {
    return this.client.list(pathOf(SERVICES, namespace));
  }
}
