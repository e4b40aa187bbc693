import { expect, onTestFinished, test } from 'vitest';
import { NODES, pathOf, PODS, STATEFUL_SETS, ZONE_BUDGETS } from '../../../src/kube/resources.js';
import { podTemplate } from '../../../src/sandbox/workloads.js';
import { ZONE_LABEL } from '../../../src/topology/zone.js';
import { ACCEPTED, refused } from '../../support/answers.js';
import { ZONES } from '../../support/cluster.js';
import { reviewer } from '../../support/review.js';
import { cluster } from './cluster.js';

const UNTIL = 'zonewarden.io/allow-eviction-until';
const inMinutes = (minutes: number) => new Date(Date.now() + minutes * 60_000).toISOString();

async function kafka(spec = {}) {
  const ns = await cluster.namespace();
  await ns.statefulSet();
  await ns.budget('kafka', spec);
  return ns;
}

async function changeNode(name: string, patch: object) {
  await cluster.client.mergePatch(pathOf(NODES, '', name), patch);
  onTestFinished(() =>
    cluster.client.mergePatch(pathOf(NODES, '', name), { metadata: { annotations: null }, spec: { taints: null } }),
  );
}

test.each([
  [
    'an annotation on the pod',
    (ns) => ns.patch(PODS, 'kafka-1', { metadata: { annotations: { [UNTIL]: inMinutes(5) } } }),
    /until=.* on pod kafka-1/,
  ],
  [
    'an annotation on its node',
    () => changeNode('b1', { metadata: { annotations: { [UNTIL]: inMinutes(5) } } }),
    /until=.* on node b1/,
  ],
  [
    'a listed taint',
    () => changeNode('b1', { spec: { taints: [{ key: 'example.com/spot', value: 'x', effect: 'NoSchedule' }] } }),
    /taint example.com\/spot on node b1/,
  ],
])(
  '%s passes an eviction, which is still charged and leaves an Event and an audit annotation',
  async (_what, allow, cause) => {
    const ns = await kafka();
    ns.holdReplacements();
    await ns.evict('kafka-0');
    expect(await ns.evict('kafka-1')).toEqual(refused(/zone a is disrupted/));

    await allow(ns);
    const review = await reviewer(ns);
    const passed = { allowed: true, auditAnnotations: { override: expect.stringMatching(cause) } };
    await expect.poll(() => review(cluster.installation.replicas[0], 'kafka-1')).toMatchObject(passed);
    expect(await ns.evict('kafka-3')).toEqual(refused(/zone b is disrupted \(kafka-1 being evicted/));
    await ns.evictEventually('kafka-1');
    await expect.poll(() => ns.events('BudgetOverridden')).toMatchObject([{ message: expect.stringMatching(cause) }]);
  },
);

test('a time that has passed, or is no time, overrides nothing, and nor does another taint', async () => {
  const ns = await kafka({ maxUnavailable: 0 });
  await changeNode('a1', {
    metadata: { annotations: { [UNTIL]: inMinutes(-1) } },
    spec: { taints: [{ key: 'example.com/spot', effect: 'PreferNoSchedule' }] },
  });
  await ns.patch(PODS, 'kafka-0', { metadata: { annotations: { [UNTIL]: '2999' } } });
  await expect
    .poll(() => ns.evict('kafka-0'))
    .toEqual(refused(/maxUnavailable is 0.*on pod kafka-0 is ignored: it must be a time/));
});

test('settleSeconds keeps other zones waiting after a recovery, across a restart', async () => {
  const ns = await kafka({ settleSeconds: 3600 });
  expect(await ns.evict('kafka-0')).toEqual(ACCEPTED);
  const settling = refused(/zone a has recovered and is settling for (59|60)m more, so b must wait/);
  await expect.poll(() => ns.evict('kafka-1')).toEqual(settling);
  expect(await ns.dryRun('kafka-3')).toEqual(ACCEPTED);

  await cluster.restart();
  expect(await ns.evict('kafka-1')).toEqual(settling);
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { settleSeconds: 1 } });
  await expect.poll(() => ns.dryRun('kafka-1')).toEqual(ACCEPTED);

  // A disruption that no eviction caused settles too.
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { settleSeconds: 3600 } });
  await ns.setReady('kafka-2', false);
  await expect.poll(async () => (await ns.ledger()).spec.recoveries).toMatchObject([{ zone: 'c' }]);
  await ns.setReady('kafka-2', true);
  await expect.poll(() => ns.evict('kafka-1')).toEqual(refused(/zone c has recovered and is settling/));
});

test('with partitionKey, one shard moves in one zone while another is down in the next', async () => {
  const ns = await cluster.namespace();
  for (const zone of ZONES) {
    const labels = { app: 'ingester', zone };
    const template = podTemplate(labels, { nodeSelector: { [ZONE_LABEL]: zone } });
    const spec = {
      replicas: 2,
      serviceName: 'ingester',
      podManagementPolicy: 'Parallel',
      selector: { matchLabels: labels },
      template,
    };
    await ns.create(STATEFUL_SETS, `ingester-${zone}`, { spec });
  }
  await ns.untilReady(6);
  await ns.budget('ingester', { maxUnavailable: 1, partitionKey: 'apps.kubernetes.io/pod-index' });
  ns.holdReplacements();

  expect([await ns.evict('ingester-a-0'), await ns.evict('ingester-b-1')]).toEqual([ACCEPTED, ACCEPTED]);
  expect(await ns.evict('ingester-b-0')).toEqual(
    refused(/ingester \(apps.kubernetes.io\/pod-index=0\): zone a is disrupted \(ingester-a-0/),
  );
  expect(await ns.evict('ingester-a-1')).toEqual(refused(/pod-index=1\): zone b is disrupted/));
});
