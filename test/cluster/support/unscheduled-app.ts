import { expect } from 'vitest';
import { DEPLOYMENTS, pathOf, PODS } from '../../../src/kube/resources.js';
import { podTemplate } from '../../../src/sandbox/workloads.js';
import { ZONES, type TestNamespace } from '../../support/cluster.js';

const template = podTemplate({ app: 'app' }, { schedulerName: 'none', priority: 0 });
const strategy = { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } };

/** The test is the scheduler, so a new pod has no zone until `start`. */
export class UnscheduledApp {
  constructor(private readonly ns: TestNamespace) {}

  async begin() {
    this.ns.holdReplacements();
    const selector = { matchLabels: { app: 'app' } };
    await this.ns.create(DEPLOYMENTS, 'app', { spec: { replicas: 6, selector, template, strategy } });
    await this.untilPods(6);
    for (const zone of [...ZONES, ...ZONES]) await this.start(zone);
    await this.ns.budget('app');
    const served = async () => (await this.ns.status('app')).roster?.fleets[0]?.served.map(({ pods }) => pods);
    await expect.poll(async () => (await served())?.join(' ').split(' ')).toHaveLength(6);
  }

  /** The ReplicaSet deletes the cheapest pod, once it has seen the cost. */
  async scaleAway(zone: string) {
    const { name } = await this.readyIn(zone);
    const annotations = { 'controller.kubernetes.io/pod-deletion-cost': '-1' };
    await this.ns.patch(PODS, name, { metadata: { annotations } });
    await new Promise((resolve) => setTimeout(resolve, 1000));
    await this.scale(5);
    expect(await this.ns.pod(name)).toBeUndefined();
  }

  async scale(replicas: number) {
    await this.ns.patch(DEPLOYMENTS, 'app', { spec: { replicas } });
    await this.untilPods(replicas);
  }

  /** It takes a waiting pod if there is one, and sticks at its first new pod. */
  async roll() {
    await this.ns.patch(DEPLOYMENTS, 'app', { spec: { template: { metadata: { labels: { revision: '2' } } } } });
    await expect.poll(async () => (await this.ns.pods()).some(({ labels }) => labels.revision)).toBe(true);
  }

  async lose(zone: string) {
    const { length } = await this.ns.pods();
    const { name } = await this.readyIn(zone);
    await this.ns.delete(PODS, name);
    await expect.poll(() => this.ns.pod(name)).toBeUndefined();
    await this.untilPods(length);
  }

  /** The oldest waiting pod turns Ready in this zone. */
  async start(zone: string) {
    const waiting = (await this.ns.pods()).filter(({ node }) => !node);
    const [{ name }] = waiting.toSorted((left, right) => left.createdAt - right.createdAt);
    const binding = { apiVersion: 'v1', kind: 'Binding', metadata: { name }, target: { name: `${zone}1` } };
    await this.ns.client.create(pathOf(PODS, this.ns.name, name, 'binding'), binding);
    await expect.poll(async () => (await this.ns.pod(name)).phase).toBe('Running');
    await this.ns.setReady(name, true);
  }

  /** Starts each pod of a rollout of five. */
  async finishIn(zone: string) {
    for (let left = 5; left > 0; left--) {
      await expect.poll(async () => (await this.ns.pods()).some(({ node }) => !node)).toBe(true);
      await this.start(zone);
    }
  }

  untilVacancies(count: number) {
    return expect.poll(async () => (await this.ns.status('app')).roster.fleets[0].vacancies).toHaveLength(count);
  }

  async openZones() {
    const open = [];
    for (const zone of ZONES) {
      const pod = await this.readyIn(zone);
      if (pod && (await this.ns.dryRun(pod.name)).code === 201) open.push(zone);
    }
    return open;
  }

  private async readyIn(zone: string) {
    return (await this.ns.pods()).find(({ ready, node }) => ready && node === `${zone}1`);
  }

  private untilPods(count: number) {
    return expect.poll(() => this.ns.pods()).toHaveLength(count);
  }
}
