import { expect } from 'vitest';
import { pathOf, PODS, STATEFUL_SETS, ZONE_ROLLOUTS } from '../../src/kube/resources.js';
import type { TestNamespace } from './cluster.js';

export const ON_DELETE = { updateStrategy: { type: 'OnDelete' } };

export const image = (tag: string | number) => `example.com/app:${tag}`;

export function setImage(namespace: TestNamespace, tag: string | number, name = 'kafka') {
  const spec = { template: { spec: { containers: [{ name: 'main', image: image(tag) }] } } };
  return namespace.patch(STATEFUL_SETS, name, { spec });
}

/** A ZoneRollout under test, and an independent record of the pods that leave. */
export class TestRollout {
  /** The pods that have left, in order. Those in one group left before any of them was replaced and Ready. */
  readonly batches: string[][] = [];
  /** When each pod was last seen to leave, and to turn Ready. */
  readonly leftAt = new Map<string, number>();
  readonly readyAt = new Map<string, number>();
  private readonly seen = new Set<string>();
  private readonly down = new Set<string>();

  private constructor(
    private readonly namespace: TestNamespace,
    readonly name: string,
  ) {}

  static async create(namespace: TestNamespace, spec = {}, name = 'kafka') {
    const rollout = new TestRollout(namespace, name);
    await rollout.record();
    const selector = { matchLabels: { app: 'kafka' } };
    await namespace.create(ZONE_ROLLOUTS, name, { spec: { selector, maxUnavailable: '100%', ...spec } });
    await expect.poll(() => rollout.status()).toMatchObject({ observedGeneration: 1 });
    return rollout;
  }

  get left() {
    return this.batches.flat();
  }

  async status() {
    return (await this.namespace.get(ZONE_ROLLOUTS, this.name))?.status;
  }

  async condition(type: string) {
    return (await this.status())?.conditions.find((condition) => condition.type === type);
  }

  change(spec: object) {
    return this.namespace.patch(ZONE_ROLLOUTS, this.name, { spec });
  }

  async until(reason: string, message = '') {
    const expected = { reason, message: expect.stringContaining(message) };
    await expect.poll(() => this.condition('Progressing')).toMatchObject(expected);
  }

  /** Waits until the rollout is Complete with every pod of the namespace Ready at the tag. */
  async untilComplete(tag: string | number) {
    const state = async () => {
      const complete = (await this.condition('Complete'))?.status;
      const pods = await this.namespace.client.list(pathOf(PODS, this.namespace.name));
      return { complete, images: [...new Set(pods.map(({ spec }) => spec.containers[0].image))], down: [...this.down] };
    };
    await expect.poll(state).toEqual({ complete: 'True', images: [image(tag)], down: [] });
  }

  private async record() {
    const { client, name, cluster } = this.namespace;
    const { items, metadata } = await client.get(pathOf(PODS, name));
    for (const pod of items) this.note('ADDED', pod);
    const path = `${pathOf(PODS, name)}?watch=true&resourceVersion=${metadata.resourceVersion}`;
    const onLine = (line: string) => this.note(JSON.parse(line).type, JSON.parse(line).object);
    client.stream(path, 3_600_000, cluster.sandbox.signal, onLine).catch(() => undefined);
  }

  private note(type: string, { metadata: { name, uid, deletionTimestamp }, status }) {
    const isFirst = (what: string) => !this.seen.has(what + uid) && this.seen.add(what + uid);
    if (deletionTimestamp || type === 'DELETED') {
      if (!isFirst('left')) return;
      if (this.down.size === 0) this.batches.push([]);
      this.batches.at(-1).push(name);
      this.down.add(name);
      this.leftAt.set(name, Date.now());
    } else if (status.conditions?.some((condition) => condition.type === 'Ready' && condition.status === 'True')) {
      if (isFirst('ready')) this.readyAt.set(name, Date.now());
      this.down.delete(name);
    }
  }
}

export const kafka = (...ordinals: number[]) => ordinals.map((ordinal) => `kafka-${ordinal}`);

/** Pods of these tags run, but never turn Ready. */
export function breakTags(namespace: TestNamespace, ...tags: string[]) {
  namespace.behave((pod) => ({ startMs: tags.some((tag) => pod.images.includes(image(tag))) ? Infinity : 0 }));
}
