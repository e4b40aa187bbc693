import { afterEach, describe, expect, test } from 'vitest';
import { KubeClient } from '../../../src/kube/client.js';
import { NODES, pathOf, ZONE_BUDGETS } from '../../../src/kube/resources.js';
import { waitFor } from '../../../src/runtime/clock.js';
import { AUTOSCALERS, scaleDown } from '../../support/autoscalers.js';
import { cluster } from './cluster.js';

const CA = AUTOSCALERS['cluster-autoscaler'].keepOff;
const KARPENTER = AUTOSCALERS.karpenter.keepOff;
const OURS = 'zonewarden.io/autoscaler-hints';

const patchNode = (name: string, patch: object) => cluster.client.mergePatch(pathOf(NODES, '', name), patch);

async function annotations() {
  const nodes = await cluster.client.list<Record<string, never>>(pathOf(NODES));
  const ofInterest = ({ annotations: all = {} }) =>
    Object.fromEntries(Object.entries(all).filter(([key]) => [CA, KARPENTER, OURS].includes(key)));
  return Object.fromEntries(nodes.map(({ metadata }) => [metadata.name, ofInterest(metadata)]));
}

async function hinted() {
  return Object.entries(await annotations()).flatMap(([name, keys]) => (keys[OURS] ? name : []));
}

async function kafka(spec = {}) {
  const ns = await cluster.namespace();
  await ns.statefulSet();
  await ns.budget('kafka', spec);
  return ns;
}

afterEach(async () => {
  await cluster.sandbox.kubectl(['delete', 'zdb', '--all', '--all-namespaces']);
  await waitFor('the hints to be lifted', async () => (await hinted()).length === 0);
});

describe.each(Object.entries(AUTOSCALERS))('a replay of %s, with zone a disrupted', (_name, autoscaler) => {
  test('abandons no scale-down with hints', async () => {
    const ns = await kafka();
    await ns.setReady('kafka-0', false);
    await expect.poll(hinted).toEqual(['b1', 'c1']);
    expect(await scaleDown(autoscaler, ns)).toEqual({ a1: 'emptied' });
    await expect.poll(annotations).toEqual({ a1: {}, b1: {}, c1: {} });
  });

  test('abandons some without them', async () => {
    const ns = await kafka({ autoscalerHints: false });
    ns.holdReplacements();
    await ns.evict('kafka-0');
    // The API server spends ten seconds on a UID precondition that a Pending replacement fails.
    await expect.poll(() => ns.pod('kafka-0')).toMatchObject({ phase: 'Running', hasBeenReady: false });
    expect(await scaleDown(autoscaler, ns)).toEqual({ a1: 'emptied', b1: 'abandoned', c1: 'abandoned' });
  });
});

test("a budget of 0 hints all its nodes, but not one that is being removed, and never changes a user's annotation", async () => {
  await patchNode('a1', { metadata: { annotations: { [CA]: 'false' } } });
  await patchNode('b1', { metadata: { annotations: { [KARPENTER]: 'true' } } });
  await patchNode('c1', { spec: { taints: [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'PreferNoSchedule' }] } });
  const ns = await kafka({ maxUnavailable: 0 });
  await expect.poll(annotations).toEqual({
    a1: { [CA]: 'false', [KARPENTER]: 'true', [OURS]: KARPENTER },
    b1: { [CA]: 'true', [KARPENTER]: 'true', [OURS]: CA },
    c1: {},
  });

  await patchNode('b1', { metadata: { annotations: { [CA]: 'false' } } });
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { enforcement: 'Warn' } });
  await expect.poll(annotations).toEqual({ a1: { [CA]: 'false' }, b1: { [CA]: 'false', [KARPENTER]: 'true' }, c1: {} });
  for (const name of ['a1', 'b1', 'c1'])
    await patchNode(name, { metadata: { annotations: { [CA]: null, [KARPENTER]: null } }, spec: { taints: null } });
});

test('switching hints off in the chart lifts them', async () => {
  await kafka({ maxUnavailable: 0 });
  await expect.poll(hinted).toEqual(['a1', 'b1', 'c1']);
  await cluster.installation.upgrade({ autoscalerHints: { enabled: false } });
  await expect.poll(annotations).toEqual({ a1: {}, b1: {}, c1: {} });
  await cluster.installation.upgrade({});
});

test('the ServiceAccount can change nothing on a node but the hints', async () => {
  const client = KubeClient.fromFile(await cluster.installation.accountKubeconfig('probe'));
  const attempt = (patch: object) =>
    client.mergePatch(`${pathOf(NODES, '', 'a1')}?dryRun=All`, patch).then(
      () => 'allowed',
      (error) => error.message,
    );
  await patchNode('a1', { metadata: { annotations: { theirs: 'kept' } } });

  await expect.poll(() => attempt({ metadata: { annotations: { [CA]: 'true', [OURS]: CA } } })).toBe('allowed');
  for (const patch of [
    { metadata: { labels: { added: 'x' } } },
    { metadata: { annotations: { added: 'x' } } },
    { metadata: { annotations: { theirs: 'changed' } } },
    { metadata: { annotations: { theirs: null } } },
    { metadata: { finalizers: ['example.com/held'] } },
    { metadata: { ownerReferences: [{ apiVersion: 'v1', kind: 'Namespace', name: 'gone', uid: 'u' }] } },
    { spec: { unschedulable: true } },
    { spec: { taints: [{ key: 'added', effect: 'NoExecute' }] } },
  ]) {
    expect(await attempt(patch), JSON.stringify(patch)).toContain('nothing on a node but its autoscaler hints');
  }
});

test('hints that a crash left behind are lifted by the next leader, or by zonewarden cleanup', async () => {
  const ns = await kafka({ maxUnavailable: 0 });
  await expect.poll(hinted).toEqual(['a1', 'b1', 'c1']);
  await cluster.installation.killAll();

  const { code, stdout } = await cluster.zonewarden(['cleanup']);
  expect(code).toBe(0);
  expect(stdout).toMatch(new RegExp(`from 3 nodes[^]*ZoneDisruptionBudget ${ns.name}/kafka: app=kafka`));
  expect(await annotations()).toEqual({ a1: {}, b1: {}, c1: {} });

  await patchNode('a1', { metadata: { annotations: { [CA]: 'true', [OURS]: CA } } });
  await ns.delete(ZONE_BUDGETS, 'kafka');
  await cluster.revive(1);
  await expect.poll(annotations).toEqual({ a1: {}, b1: {}, c1: {} });
});
