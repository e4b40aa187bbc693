// A history on the real controllers.
import { expect } from 'vitest';
import { DEPLOYMENTS, pathOf, PODS, REPLICA_SETS, STATEFUL_SETS } from '../../../src/kube/resources.js';
import { podTemplate } from '../../../src/sandbox/workloads.js';
import type { TestNamespace } from '../../support/cluster.js';
import { nextSizes } from '../../support/deployment-controller.js';
import type { SeenPod } from '../../support/history-oracle.js';
import type { History, Stage } from '../../support/history.js';
import { referenceTo } from '../../support/owners.js';
import { reviewer } from '../../support/review.js';

const template = (revision: number) =>
  podTemplate({ app: 'app' }, { schedulerName: 'history', priority: 0, terminationGracePeriodSeconds: 30 + revision });

export class ClusterStage implements Stage {
  private resource;
  private owner;
  private review;

  constructor(
    private readonly ns: TestNamespace,
    private readonly resources,
  ) {}

  async begin(kind: string, rollingUpdate: object) {
    const selector = { matchLabels: { app: 'app' } };
    const more = { Deployment: { strategy: { rollingUpdate } }, StatefulSet: { podManagementPolicy: 'Parallel' } }[
      kind
    ];
    this.resource = this.resources[kind];
    this.ns.holdReplacements();
    this.owner = await this.ns.create(this.resource, 'app', {
      spec: { replicas: 6, selector, template: template(0), ...more },
    });
  }

  async addBudget(spec: object) {
    await this.ns.budget('app', spec);
    this.review = await reviewer(this.ns);
  }

  resize(replicas: number) {
    return this.ns.patch(this.resource, 'app', { spec: { replicas } });
  }

  roll(revision: number) {
    return this.ns.patch(this.resource, 'app', { spec: { template: template(revision) } });
  }

  create(name: string) {
    const { metadata, spec } = template(0);
    return this.ns.create(PODS, name, { spec }, { ...metadata, ownerReferences: [referenceTo(this.owner)] });
  }

  remove(name: string) {
    return this.ns.delete(PODS, name);
  }

  // A rollout may have deleted the pod meanwhile.
  bind(name: string, zone: string) {
    const binding = { apiVersion: 'v1', kind: 'Binding', metadata: { name }, target: { name: `${zone}1` } };
    return this.ns.client.create(pathOf(PODS, this.ns.name, name, 'binding'), binding).catch(() => undefined);
  }

  async setReady(name: string, isReady: boolean) {
    await expect.poll(async () => (await this.ns.pod(name))?.phase).not.toBe('Pending');
    await this.ns.setReady(name, isReady).catch(() => undefined);
  }

  fail(pod: SeenPod, exitCode: number) {
    return this.ns.cluster.sandbox.kubelets.exit({ ...pod, namespace: this.ns.name }, exitCode);
  }

  evict(names: string[]) {
    this.ns.behave(() => ({ startMs: Infinity, stopMs: Infinity }));
    return Promise.all(names.map(async (name) => (await this.ns.evict(name)).code === 201));
  }

  async shutDown([first]: string[], exitCode: number, meanwhile: () => Promise<void>) {
    this.ns.behave(() => ({ startMs: Infinity, removeMs: Infinity, exitCode }));
    await expect.poll(async () => (await this.ns.pod(first))?.ready).toBeFalsy();
    await meanwhile();
    this.ns.holdReplacements();
  }

  async settle(operate: (pods: SeenPod[]) => Promise<boolean>, describe: () => string) {
    let pods: SeenPod[] = [];
    const isAtRest = async () => {
      const last = JSON.stringify(pods);
      const raw = await this.ns.client.list(pathOf(PODS, this.ns.name));
      pods = raw.map(({ metadata, spec, status }) => ({
        name: metadata.name,
        uid: metadata.uid,
        controller: metadata.ownerReferences[0].uid,
        zone: spec.nodeName?.[0],
        isReady: status.conditions?.some(({ type, status: holds }) => type === 'Ready' && holds === 'True') ?? false,
        isLeaving: Boolean(metadata.deletionTimestamp) || ['Succeeded', 'Failed'].includes(status.phase),
      }));
      if (raw.some(({ metadata }) => metadata.deletionTimestamp)) return false;
      return (await this.isReconciled(pods)) && (await operate(pods)) && last === JSON.stringify(pods);
    };
    await expect.poll(isAtRest, { message: describe(), interval: 150 }).toBe(true);
    return pods;
  }

  refusals(name: string) {
    const { replicas } = this.ns.cluster.installation;
    return Promise.all(
      replicas.map(async (replica) => {
        const { allowed, status } = await this.review(replica, name, { dryRun: true });
        return allowed ? undefined : status.message;
      }),
    );
  }

  async expectNone(faults: () => Promise<string[]>, describe: () => string) {
    await expect.poll(faults, { message: describe(), timeout: 30_000, interval: 250 }).toEqual([]);
  }

  /** A process that is killed within a second or two of a change may not have stored it. */
  async untilStored(history: History) {
    const { isNamed, pods, truth, oracle } = history;
    if (isNamed) return;
    const sorted = (names: string[]) => names.toSorted((left, right) => left.localeCompare(right));
    const stored = async () => {
      const { roster } = await this.ns.status('app');
      const live = pods.filter(({ isLeaving }) => !isLeaving);
      const served = roster?.fleets.flatMap((fleet) => fleet.served.flatMap((group) => group.pods.split(' ')));
      const isListed = live.every(({ name }) => JSON.stringify(roster ?? name).includes(name));
      // A vacancy that a scale-down has ended may still be stored as a loss.
      const vacancies = roster?.fleets.flatMap((fleet) => fleet.vacancies) ?? [];
      const isStale = vacancies.some(
        ({ zone, replacement, isUnscheduled }) =>
          (!truth.lost.has(zone) && !truth.doubtful.has(zone)) ||
          (isUnscheduled && live.some((pod) => pod.name === replacement && pod.zone)),
      );
      const isServed =
        !roster || sorted(served).join() === sorted([...oracle.served.values()].map(({ name }) => name)).join();
      return isListed && !isStale && isServed ? 'stored' : JSON.stringify(roster);
    };
    await expect.poll(stored, { message: history.describe() }).toBe('stored');
  }

  private async isReconciled(pods: SeenPod[]) {
    if (![DEPLOYMENTS, STATEFUL_SETS].includes(this.resource)) return true;
    const { metadata, spec, status } = await this.ns.get(this.resource, 'app');
    const live = pods.filter(({ isLeaving }) => !isLeaving);
    const ready = live.filter(({ isReady }) => isReady);
    const isCounted = status.replicas === live.length && (status.readyReplicas ?? 0) === ready.length;
    if (!isCounted || status.observedGeneration !== metadata.generation) return false;
    if (this.resource === STATEFUL_SETS) return live.length === spec.replicas;

    const sets = (await this.ns.client.list(pathOf(REPLICA_SETS, this.ns.name)))
      .map(({ metadata: { uid, annotations }, spec: { replicas } }) => ({
        revision: Number(annotations['deployment.kubernetes.io/revision']),
        size: replicas,
        pods: live.filter(({ controller }) => controller === uid).length,
        available: ready.filter(({ controller }) => controller === uid).length,
      }))
      .sort((left, right) => left.revision - right.revision);
    // Where the real controller rests, so must the model that the histories in memory use.
    const modelled = sets.length > 0 && nextSizes(sets, spec.replicas, spec.strategy.rollingUpdate);
    return modelled && sets.every(({ size, pods: count }, index) => size === count && size === modelled[index]);
  }
}
