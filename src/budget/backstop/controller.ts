import { isDeepStrictEqual } from 'node:util';
import { hasCode, ignoring, type KubeClient } from '../../kube/client.js';
import { BUILT_IN_BUDGETS, pathOf } from '../../kube/resources.js';
import { ownIteration, Passes } from '../../runtime/concurrency.js';
import { messageOf } from '../../runtime/errors.js';
import { BACKSTOP_LABEL, type BuiltInBudget } from '../../topology/built-in-budget.js';
import { isLeaving, isReleased } from '../../topology/pod.js';
import type { Snapshot } from '../count/snapshot.js';
import { planBackstops, type BackstopPlan, type BackstopSpec } from '../policy/backstop.js';
import { referenceTo, type Budget } from '../schema.js';
import type { BudgetState } from '../state/state.js';
import { endHold } from './calls.js';

const RETRY_MS = 2000;

/** Keeps each backstop as planned. */
export class BackstopController {
  private readonly passes: Passes;
  private readonly done = new WeakSet<Snapshot>();
  /** By namespace: the writes that failed in the last pass, by the budget's UID. */
  private readonly failures = new Map<string, { at: number; causes: Map<string, string> }>();
  /** The UIDs of those that an earlier uninstall left. Any that come later belong to one that is under way. */
  private leftovers?: Set<string>;

  constructor(
    private readonly state: BudgetState,
    private readonly client: KubeClient,
    private readonly isInstalled: () => boolean,
  ) {
    this.passes = new Passes(state.clock);
  }

  failureOf({ namespace, uid }: Budget): string | undefined {
    return this.failures.get(namespace)?.causes.get(uid);
  }

  async run(): Promise<void> {
    const { budgets, topology } = this.state;
    const wanting = [...budgets.all()].filter(({ spec }) => spec.backstop);
    const having = [...topology.builtInBudgets.all()].filter(({ backstop }) => backstop);
    this.leftovers = this.isInstalled() ? (this.leftovers ?? new Set(having.map(({ uid }) => uid))) : undefined;
    if (!this.leftovers) return;
    const namespaces = new Set([...wanting, ...having].map(({ namespace }) => namespace));
    for (const namespace of this.failures.keys()) if (!namespaces.has(namespace)) this.failures.delete(namespace);
    await this.passes.over(namespaces, async (namespace) => {
      await ownIteration();
      await this.state.inBackground(namespace, () => this.reconcile(namespace));
    });
  }

  private async reconcile(namespace: string): Promise<void> {
    const { topology, clock } = this.state;
    const before = this.failures.get(namespace);
    if (before && clock.now() - before.at < RETRY_MS) return;
    const snapshot = this.state.snapshot(namespace);
    if (this.done.has(snapshot) || snapshot.excess) return;
    const plans = planBackstops(topology, snapshot).filter((plan) => plan.kind === 'own');
    const stored = new Map([...topology.builtInBudgets.in(namespace)].filter(([, { backstop }]) => backstop));

    // A namespace whose policies refuse our writes gets a condition, and slows no other.
    const causes = new Map<string, string>();
    const attempt = (key: string, write: Promise<unknown>): Promise<unknown> =>
      write.catch((error: unknown) => hasCode(error, 404, 409) || causes.set(key, messageOf(error)));
    // Deletes come first, so that no pod has two.
    for (const backstop of stored.values()) {
      const isWanted = plans.some(({ name }) => name === backstop.name);
      const isSpared = !backstop.backstop?.ownerUid && !this.leftovers?.has(backstop.uid);
      await attempt(
        backstop.uid,
        isWanted || isSpared ? this.endSpentHolds(backstop, snapshot) : this.remove(backstop),
      );
    }
    for (const plan of plans) await attempt(plan.budget.uid, this.write(plan, stored.get(plan.name)));

    if (causes.size > 0) this.failures.set(namespace, { at: clock.now(), causes });
    else {
      this.failures.delete(namespace);
      this.done.add(snapshot);
    }
    if (!isDeepStrictEqual(causes, before?.causes ?? new Map())) topology.touch(namespace);
  }

  private async write(
    { budget, name, spec }: BackstopPlan & { spec: BackstopSpec },
    stored?: BuiltInBudget,
  ): Promise<void> {
    if (isDeepStrictEqual(stored?.backstop, { ownerUid: budget.uid, spec })) return;
    const { namespace, ...owner } = referenceTo(budget);
    const ownerReferences = [{ ...owner, controller: true }];
    if (stored) {
      // A patch needs no version, so the disruption controller's writes cannot make it conflict.
      await this.client.jsonPatch(pathOf(BUILT_IN_BUDGETS, namespace, name), [
        { op: 'test', path: '/metadata/uid', value: stored.uid },
        { op: 'add', path: '/metadata/ownerReferences', value: ownerReferences },
        { op: 'add', path: '/spec', value: spec },
      ]);
    } else {
      const metadata = { name, labels: { [BACKSTOP_LABEL]: 'true' }, ownerReferences };
      await this.client.create(pathOf(BUILT_IN_BUDGETS, namespace), { metadata, spec });
    }
  }

  private remove({ namespace, name, uid }: BuiltInBudget): Promise<unknown> {
    return this.client
      .delete(pathOf(BUILT_IN_BUDGETS, namespace, name), { preconditions: { uid } })
      .catch(ignoring(404));
  }

  /** Otherwise a quick replacement of the same name would be taken for the pod that was held. */
  private async endSpentHolds(backstop: BuiltInBudget, { entries }: Snapshot): Promise<void> {
    const spent = backstop.disruptedPods.filter((name) => {
      if (entries.some(({ vacancy, phase }) => vacancy.name === name && (phase === 'unseen' || phase === 'inFlight')))
        return false;
      const pod = this.state.topology.pods.get(backstop.namespace, name);
      return !pod || !pod.hasBeenReady || (isReleased(pod) && isLeaving(pod));
    });
    if (spent.length > 0) await endHold(this.client, backstop, spent);
  }
}
